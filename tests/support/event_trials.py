"""Trials after events in any order, after a restart, and after a reconcile."""

import random
from datetime import UTC, datetime

from coview.cli.main import main as coview
from coview.server.replica.replica import Replica
from coview.server.replica.settings import ReplicaSettings
from coview.v1.inventory_pb2 import Event
from tests.support.region import swapped
from tests.support.trials import run_trials


def trials_through_events(oracle, store, events, ask, reconcile_flags):
    """For each stage, its name and what `run_trials` found. `ask(seed)` gives the questions.

    The oracle gets the events in order. The product gets them shuffled, and a fifth of them twice.
    `reconcile_flags` must give the files that the store was built from.
    """
    rng, settings = random.Random(0), ReplicaSettings(store=str(store), today=oracle.today)
    sent = [Event(**event) for event in events + rng.sample(events, len(events) // 5)]
    rng.shuffle(sent)
    began = datetime.now(UTC).isoformat()
    with Replica(settings) as replica:
        swapped(replica)
        yield "files", *run_trials(oracle, replica.view().index, ask(1))
        for start in range(0, len(sent), 40):
            replica.apply(sent[start : start + 40])
            replica.view()
        for event in events:
            oracle.apply(event)
        yield "events", *run_trials(oracle, replica.view().index, ask(2))
    with Replica(settings) as replica:
        swapped(replica)
        yield "restart", *run_trials(oracle, replica.view().index, ask(3))
        before = replica.store.current()
        assert coview(["reconcile", *reconcile_flags, f"--store={store}", f"--as-of={began}"]) == 0
        assert replica.store.current() != before
        swapped(replica)
        yield "reconcile", *run_trials(oracle, replica.view().index, ask(4))
