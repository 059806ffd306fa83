"""One seeded run."""

import time
from typing import NamedTuple

from tests.faults.cluster import REPLICAS, Cluster
from tests.faults.history import History


class Outcome(NamedTuple):
    history: History
    # For each fault, the seconds from each repair until the region was whole again.
    recoveries: dict[str, list[float]]


def run(folder, seed, rounds, outage_seconds, reads_head=True):
    """Each round does every fault once, in a new order, and reconciles."""
    recoveries = {}
    with Cluster(folder, seed, outage_seconds, reads_head) as cluster:
        cluster.start()
        time.sleep(outage_seconds)
        for _ in range(rounds):
            for fault in cluster.shuffled_faults():
                fault()
                recoveries.setdefault(fault.__name__, []).append(cluster.recover())
                time.sleep(outage_seconds / 2)
            cluster.reconcile()
        cluster.traffic.stop()
        # With the writers still, these strips settle every home's last acknowledged event.
        cluster.recover()
        for replica in range(REPLICAS):
            assert cluster.traffic.read(replica) is not None
        return Outcome(cluster.traffic.history, recoveries)
