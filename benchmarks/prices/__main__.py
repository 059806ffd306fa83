"""Strips with nightly prices and fees, in made-up markets of 15,000.

    python -m benchmarks.prices [--only strips|postgres]

`strips` sets them beside strips of the same listings with one base price each, and counts the
bytes that prices add to the index. `postgres` sets whole strips over gRPC, timed by the clock on
one core, beside PostgreSQL, which is charged only for its own processor time.
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.databases import BATCH
from benchmarks.prices.catalogue import bound_on_total, with_prices
from benchmarks.prices.postgres import postgres_rate
from benchmarks.support.load import compare, coview_server
from benchmarks.support.reference import index_bytes, open_reference, reference_store, requests_for
from benchmarks.support.report import median_times, report, run_parts
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.v1.similar_pb2 import BatchGetSimilarListingsRequest

MARKET = 15_000


def strips():
    markets, recommender = (MARKET,) * 40, Recommender(StripSettings())
    stores = [reference_store(markets, change=change) for change in (None, with_prices)]
    plain, priced = map(open_reference, stores)
    requests = requests_for(plain, MARKET, 2000)
    kinds = {
        "Bounds on a base price": (plain, requests),
        "Bounds on the nightly price": (priced, requests),
        "Bounds on the total": (priced, [bound_on_total(x) for x in requests]),
        "The same, 3 flexible days": (
            priced,
            [bound_on_total(x, flexible_days=3) for x in requests],
        ),
    }
    calls = {
        name: lambda number, index=index, asked=asked: recommender.strip(index, asked[number])
        for name, (index, asked) in kinds.items()
    }
    times = median_times(calls, range(len(requests)))
    base = next(iter(times.values()))
    shares = {x: np.mean([calls[x](n).eligible_count for n in range(200)]) / MARKET for x in calls}
    rows = [[x, f"{shares[x]:.1%}", f"{times[x]:.1f} µs", f"{times[x] / base:.2f}x"] for x in calls]
    report("A whole strip, median", ["Trip", "Eligible", "Time", "Cost"], rows)
    varying = np.count_nonzero(np.diff(priced.export.prices.starts))
    added = (index_bytes(stores[1]) - index_bytes(stores[0])) / varying
    print(
        f"Prices and fees add {added:.0f} bytes to the index for each listing whose price varies."
    )


def postgres():
    store, recommender = (
        reference_store((MARKET,) * 8, change=with_prices),
        Recommender(StripSettings()),
    )
    index = open_reference(store)
    requests = [bound_on_total(request) for request in requests_for(index, MARKET, 300)]
    theirs = postgres_rate(index, requests, [recommender.eligible(index, x) for x in requests])
    with (
        tempfile.TemporaryDirectory() as folder,
        coview_server(Path(folder), store, requests) as server,
    ):
        batch = BatchGetSimilarListingsRequest(requests=requests)
        single = compare({"": server}, requests[0], seconds=2)[""].rate
        batched = compare({"": server}, batch, seconds=2, path=BATCH, streams=1)[""].rate
    rates = {
        "PostgreSQL with pgvector, pipelined": theirs,
        "coview, one strip a call": single,
        "coview, in batches": batched * len(requests),
    }
    rows = [[name, f"{rate:,.0f}", f"{rate / theirs:.1f}x"] for name, rate in rates.items()]
    report("Answers a second for each server core", ["", "Rate", "Against PostgreSQL"], rows)


if __name__ == "__main__":
    run_parts(__doc__, strips, postgres)
