"""Filtered top 100 and the whole strip, beside Faiss, on one thread.

Faiss has a flat index for each market and is handed each trip's bitmap ready made. coview's times
include working out that bitmap from the calendar, the party and the price.
"""

from typing import NamedTuple

import faiss
import numpy as np

from benchmarks.support.nearest import nearest
from benchmarks.support.reference import open_reference, reference_store, requests_for
from benchmarks.support.report import median_times, report
from coview.core.filters.fused import eligible
from coview.core.strip.recommender import Recommender
from coview.core.strip.request import read_request
from coview.core.strip.settings import StripSettings

TOP = 100


class Case(NamedTuple):
    request: object
    columns: object
    filters: object
    query: np.ndarray
    flat: object
    parameters: object
    bitmap: np.ndarray


def cases_for(index, recommender, requests):
    flats, cases = {}, []
    for request in requests:
        plan = recommender.plan(index, read_request(index, request, None))
        market, first = plan.request.market, plan.request.market.profile.first
        if market.name not in flats:
            flats[market.name] = faiss.IndexFlatIP(32)
            vectors = index.snapshot.vectors[first : first + market.size]
            flats[market.name].add(vectors.astype(np.float32))
        bitmap = eligible(market.columns, plan.home.filters).view(np.uint8)
        parameters = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap))
        query = index.snapshot.vectors[first + plan.query.anchor].astype(np.float32)
        flat = flats[market.name]
        cases.append(
            Case(request, market.columns, plan.home.filters, query, flat, parameters, bitmap)
        )
    return cases


def beside_faiss(index, requests_for=requests_for):
    faiss.omp_set_num_threads(1)
    recommender = Recommender(StripSettings())
    calls = {
        "faiss": lambda case: case.flat.search(case.query[None], TOP, params=case.parameters),
        "search": lambda case: nearest(case.columns, case.filters, case.query, TOP),
        "strip": lambda case: recommender.strip(index, case.request),
    }
    rows = []
    for size, count in (15_000, 3000), (380_000, 210):
        cases = cases_for(index, recommender, requests_for(index, size, count))
        shared = [
            len(np.intersect1d(calls["faiss"](case)[1], calls["search"](case).rows))
            for case in cases
        ]
        share = np.mean([calls["strip"](case).eligible_count for case in cases]) / size
        times = median_times(calls, cases)
        rows.append(
            [
                f"{size:,}",
                f"{share:.1%}",
                f"{times['faiss']:.0f} µs",
                *(
                    f"{times[name]:.1f} µs, {times['faiss'] / times[name]:.1f}x"
                    for name in ("search", "strip")
                ),
                f"{np.mean(shared) / TOP:.1%}",
            ]
        )
    headers = ["Market", "Eligible", "Faiss", "coview top 100", "Whole strip", "Same top 100"]
    report(f"Median time, {len(index):,} made-up listings resident", headers, rows)


if __name__ == "__main__":
    beside_faiss(open_reference(reference_store()))
