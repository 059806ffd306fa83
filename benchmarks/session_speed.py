"""What a session costs: single gRPC requests with 20 recent views, beside anchor-only ones.

Made-up markets of 15,000, dated trips, logging on. The tower is switched on, every listing has
the most co-views that a build keeps, and the ranker has the most trees and leaves.
"""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.support.load import compare, coview_server
from benchmarks.support.reference import open_reference, reference_store, requests_for
from benchmarks.support.report import median_times, report
from coview.core.model.session.model import MODEL, SessionModels
from coview.core.model.snapshot import Coviews
from coview.core.parts import Bundle
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.indexer.score.coviews import MAX_PER_ANCHOR
from coview.indexer.stages.ranker import MOST_TREES
from tests.support.session_models import made_up_model

SIZE, MARKETS, VIEWS = 15_000, 20, 20


def store_with_sessions():
    store = reference_store((SIZE,) * MARKETS, seed=6)
    snapshot, rng = open_reference(store).snapshot, np.random.default_rng(0)
    if MODEL not in snapshot.models:
        count = SIZE * MARKETS
        firsts = np.arange(count).repeat(MAX_PER_ANCHOR) // SIZE * SIZE
        rows = (firsts + rng.integers(SIZE, size=len(firsts))).astype(np.int32)
        terms = 0.3 * rng.random(len(rows), np.float32)
        models = {
            MODEL: SessionModels(made_up_model(snapshot, MOST_TREES)).to_bundle(),
            "counts": Bundle({"near": (10 * terms).astype(np.float16)}, {}),
        }
        coviews = Coviews(np.arange(count + 1) * MAX_PER_ANCHOR, rows, terms)
        snapshot = replace(snapshot, coviews=coviews, models=models, facts={})
        store.snapshots.point_to(store.snapshots.write(snapshot.to_bundle()))
    return store


def main():
    store, rng = store_with_sessions(), np.random.default_rng(1)
    index = open_reference(store)
    alone, sessions = (requests_for(index, SIZE, 5000) for _ in range(2))
    for request in sessions:
        market, _ = index.find(request.anchor_id)
        request.recent_listing_ids.extend(map(market.listing_id, rng.integers(SIZE, size=VIEWS)))
    ways = {
        "Anchor alone": (alone, True),
        f"{VIEWS} views, the tower": (sessions, False),
        f"{VIEWS} views, the tower and the ranker": (sessions, True),
    }

    def in_process(requests, ranker):
        recommender = Recommender(StripSettings(ranker=ranker))
        return lambda number: recommender.strip(index, requests[number])

    times = median_times({name: in_process(*way) for name, way in ways.items()}, range(1000))
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        servers = {
            name: running.enter_context(
                coview_server(Path(scratch), store, requests, "--ranker" if on else "--no-ranker")
            )
            for name, (requests, on) in ways.items()
        }
        loads = compare(servers, alone[0], seconds=2)
    plain = loads["Anchor alone"].rate
    rows = [
        [name, f"{times[name]:.0f} µs", f"{load.rate:,.0f}", f"{plain / load.rate:.2f}x"]
        for name, load in loads.items()
    ]
    report("One server core", ["Request", "In process", "gRPC requests a second", "Cost"], rows)


if __name__ == "__main__":
    main()
