"""The session as the query on standard next-item benchmarks, from default builds.

    python -m benchmarks.sessions DATA_FOLDER [--only NAME ...] [--reuse-stores]

The papers' protocol on Diginetica (with categories as markets, and as one market), Tmall and
Nowplaying. Then, within Diginetica's categories, hit rate at 10 through gRPC beside counting from
the anchor. The folder holds {diginetica,tmall,nowplaying}/{listings,train,test}.csv.gz.
"""

import argparse
import tempfile
from pathlib import Path

import duckdb
import grpc
import numpy as np

from benchmarks.quality import built, print_hits, read
from benchmarks.support.load import Server
from benchmarks.support.report import report
from coview.core.model.snapshot import market_starts
from coview.indexer.evaluation.baselines import by_counts, count_near
from coview.indexer.evaluation.holdout import Evaluation
from coview.indexer.evaluation.next_item import evaluate_next_item, next_item_report
from coview.indexer.evaluation.replay import COVIEW
from coview.indexer.evaluation.settings import EvaluationSettings
from coview.indexer.inputs.read import read_interactions
from coview.indexer.inputs.settings import ReadingSettings
from coview.indexer.sessions.cases import Cases
from coview.v1.similar_pb2 import BatchGetSimilarListingsRequest, GetSimilarListingsRequest
from coview.v1.similar_pb2_grpc import SimilarListingsStub

# The best published figures that we found, taken from secondary summaries of the papers.
PUBLISHED = {
    "diginetica": [("SR-PredictAO", "57.9", "20.5")],
    "tmall": [("RESTC", "42.5", "18.5")],
    "nowplaying": [("DHCN", "23.5", ""), ("CM-GNN", "", "8.4")],
}
RUNS = {
    "categories": "diginetica",
    "one-market": "diginetica",
    "tmall": "tmall",
    "nowplaying": "nowplaying",
}


def next_item(title, data, export, snapshot):
    for name, stage in snapshot.facts["session"].items():
        print(f"{name}: {stage}")
    ids = export.listings["listing_id"]
    with read_interactions([data / "test.csv.gz"], ids, ReadingSettings()) as log:
        results = evaluate_next_item(Evaluation(export, snapshot, log), EvaluationSettings())
    table = next_item_report(results).sections[0].table
    rows = [*table.rows, *PUBLISHED[data.name]]
    report(f"Next item, {title}, {results.cases:,} cases", table.headers, rows)


def in_market(data, work, export):
    """Every case of a test session from one item to another of its category."""
    training, test = (read(data / f"{name}.csv.gz", export) for name in ("train", "test"))
    ids, starts = export.listings["listing_id"].to_pylist(), market_starts(export.listings)
    markets = np.arange(len(starts) - 1).repeat(np.diff(starts))
    cases = Cases.every_prefix(test, np.arange(len(ids), dtype=np.int32))
    cases = cases.within_markets(starts)
    hits = {}
    for name, flags, own in (
        (COVIEW, [], cases),
        ("coview, no ranker", ["--no-ranker"], cases),
        ("coview, anchor alone", [], cases.from_anchor_alone()),
    ):
        strips = served(work, [[ids[row] for row in own.views(i)] for i in range(len(own))], flags)
        hits[name] = np.array(
            [ids[x] in strip for x, strip in zip(own.targets, strips, strict=True)]
        )

    counting = by_counts(count_near(training, cases.anchors, len(ids)), training.tally(len(ids)))
    hits["counting"] = np.zeros(len(cases), bool)
    for case, (anchor, target) in enumerate(zip(cases.anchors, cases.targets, strict=True)):
        rows = np.setdiff1d(np.arange(*starts[markets[anchor] :][:2]), anchor, True)
        hits["counting"][case] = target in rows[np.argsort(-counting(anchor, rows))[:10]]
    print_hits("In-market hit rate at 10 with the session, through gRPC", hits, cases.sessions)


def served(work, sessions, flags):
    """The ids of each session's strip. Its last view is the anchor."""
    requests = [
        GetSimilarListingsRequest(anchor_id=views[-1], recent_listing_ids=views[:-1])
        for views in sessions
    ]
    serve = ["serve", "--store", work / "store", "--port", "{port}", "--explore-slots", 0, *flags]
    with (
        Server(work, "coview.cli", *serve) as server,
        grpc.insecure_channel(f"127.0.0.1:{server.port}") as channel,
    ):
        ask = SimilarListingsStub(channel).BatchGetSimilarListings
        return [
            [slot.listing_id for slot in response.listings]
            for first in range(0, len(requests), 500)
            for response in ask(
                BatchGetSimilarListingsRequest(requests=requests[first : first + 500])
            ).responses
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=RUNS, default=RUNS)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "coview-sessions"))
    parser.add_argument("--reuse-stores", action="store_true", help="Keep the last run's builds.")
    options = parser.parse_args()
    for name in options.only:
        data = options.data / RUNS[name]
        work, listings = options.work / name, data / "listings.csv.gz"
        work.mkdir(parents=True, exist_ok=True)
        if name == "one-market":
            table, listings = duckdb.read_csv(str(listings), all_varchar=True), work / "all.csv"
            table.select("listing_id, 'all' AS market").write_csv(str(listings))
        export, snapshot = built(listings, data / "train.csv.gz", work, options)
        next_item(name, data, export, snapshot)
        if name == "categories":
            in_market(data, work, export)


if __name__ == "__main__":
    main()
