"""One seeded run."""

import time
from typing import NamedTuple

from tests.faults.history import History


class Outcome(NamedTuple):
    history: History
    # For each fault, the seconds from each repair until every replica was whole again.
    recoveries: dict[str, list[float]]


def run(deployment, rounds):
    """Each round does every fault once, in a new order, and reconciles."""
    recoveries = {}
    with deployment:
        deployment.start()
        time.sleep(deployment.outage_seconds)
        for _ in range(rounds):
            for fault in deployment.rng.sample(deployment.faults, len(deployment.faults)):
                fault()
                recoveries.setdefault(fault.__name__, []).append(deployment.recover())
                time.sleep(deployment.outage_seconds / 2)
            deployment.reconcile()
        return Outcome(deployment.finish(), recoveries)
