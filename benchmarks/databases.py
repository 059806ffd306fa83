"""Whole strips for each server core, against a vector database's bare filtered search.

python -m benchmarks.databases

All answer the same dated requests, in markets of 15,000, and their eligible sets are checked to be
the same. coview reads the ledger, filters, scores, diversifies, explores and logs, over gRPC on one
core, and is timed by the clock. A database is handed the anchor's vector and returns the nearest
ten. It is charged only for its own processor time, and the fastest of its set-ups counts.

Qdrant Edge is Qdrant's engine as a library. It has no socket, and holds one market that stays in
the processor's cache, so a Qdrant server would do worse than its row.
"""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import qdrant_edge as qdrant

from benchmarks.support.load import compare, coview_server
from benchmarks.support.postgres import Postgres, load_listings, night_masks, open_for
from benchmarks.support.reference import open_reference, reference_store, requests_for
from benchmarks.support.report import report
from coview.core.feed.interests import vectors_of
from coview.core.index.layout import NIGHTS
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.v1.similar_pb2 import BatchGetSimilarListingsRequest

MARKET, MARKETS, REQUESTS, NEAREST, STAY = 15_000, 20, 500, 10, 4
BATCH = "/coview.v1.SimilarListings/BatchGetSimilarListings"
_SECONDS = 2
_ELIGIBLE = """FROM listings WHERE listings.market = {market} AND price BETWEEN {low} AND {high}
    AND capacity >= {guests} AND minimum_nights <= {nights} AND id <> {anchor} AND {open}"""
_TYPES = {
    **dict.fromkeys(("market", "guests", "nights"), "int4"),
    **dict.fromkeys(("low", "high"), "float8"),
    "anchor": "int8",
    "vector": "vector",
}
# Each is tried in turn. The second holds all that a search reads, and skips the small homes.
_INDEXES = (
    "(market, price, capacity)",
    "(market, capacity, price) INCLUDE (id, minimum_nights, embedding, {masks})",
)


class Case(NamedTuple):
    request: object
    row: int
    check_in: int
    # By the names of _TYPES.
    values: dict
    eligible: set


def cases_for(index):
    recommender, cases = Recommender(StripSettings()), []
    for request in requests_for(index, MARKET, REQUESTS):
        (market, row), trip = index.find(request.anchor_id), request.trip
        values = {
            "market": index.market_names().index(market.name),
            "guests": trip.guests,
            "nights": STAY,
            "low": float(trip.min_price),
            "high": float(trip.max_price),
            "anchor": int(request.anchor_id),
            "vector": vectors_of(market, np.array([row], np.int32))[0],
        }
        check_in = int(np.datetime64(trip.check_in).astype(int))
        eligible = set(map(int, recommender.eligible(index, request)))
        cases.append(Case(request, row, check_in, values, eligible))
    return cases


def rate(answer, count, spent):
    """Answers for each second that `spent` counts. `answer` gives `count` of them."""
    answer()
    began, rounds = spent(), 0
    while spent() - began < _SECONDS:
        answer()
        rounds += 1
    return rounds * count / (spent() - began)


def coview_rates(store, cases):
    requests = [case.request for case in cases]
    with (
        tempfile.TemporaryDirectory() as folder,
        coview_server(Path(folder), store, requests) as server,
    ):
        batch = BatchGetSimilarListingsRequest(requests=requests)
        single = compare({"": server}, requests[0], seconds=_SECONDS)[""]
        batched = compare({"": server}, batch, seconds=_SECONDS, path=BATCH, streams=1)[""]
    return single.rate, batched.rate * len(requests)


def pgvector_rates(index, cases):
    """Single statements are pipelined, as h2load's calls are. A batch may be one statement too."""
    named = {name: f"%({name})b::{kind}" for name, kind in _TYPES.items()}
    statements = []
    for case in cases:
        open_nights, masks = open_for(index, case.check_in, STAY)
        statements.append((_ELIGIBLE.format(open=open_nights, **named), case.values | masks))
    rows = [case.values | night_masks(index, case.check_in, STAY) for case in cases]
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    arrays = ", ".join(f"%({name})b::{_TYPES.get(name, 'int8')}[]" for name in columns)
    masks = [name for name in columns if name not in _TYPES]
    open_nights = " AND ".join(f"(t.{x} = 0 OR listings.{x} & t.{x} = t.{x})" for x in masks)
    eligible = _ELIGIBLE.format(open=open_nights, **{name: f"t.{name}" for name in _TYPES})
    lateral = f"""SELECT array(SELECT id {eligible}
        ORDER BY embedding <#> t.vector LIMIT {NEAREST})
        FROM unnest({arrays}) AS t ({", ".join(columns)})"""

    with Postgres() as postgres, postgres.connect() as connection:
        load_listings(connection, index)
        for case, (source, values) in zip(cases, statements, strict=True):
            found = connection.execute(f"SELECT id {source}", values).fetchall()
            assert {one for (one,) in found} == case.eligible, "the eligible sets differ"
        connection.execute("SET plan_cache_mode = force_generic_plan")
        backend = psutil.Process(connection.info.backend_pid)

        def singly():
            order = f"ORDER BY embedding <#> {named['vector']} LIMIT {NEAREST}"
            with connection.pipeline():
                sent = [
                    connection.execute(f"SELECT id {source} {order}", values, binary=True)
                    for source, values in statements
                ]
            return [[one for (one,) in cursor] for cursor in sent]

        def together():
            return [ids for (ids,) in connection.execute(lateral, columns, binary=True)]

        assert singly() == together(), "the batch finds other listings"
        rates = []
        connection.execute("DROP INDEX listings_market_price_capacity_idx")
        for keys in _INDEXES:
            keys = keys.format(masks=", ".join(masks))
            connection.execute(f"CREATE INDEX tried ON listings {keys}")
            rates.append(
                [
                    rate(answer, len(cases), lambda: sum(backend.cpu_times()[:2]))
                    for answer in (singly, together)
                ]
            )
            connection.execute("DROP INDEX tried")
    return np.max(rates, axis=0)[0], np.max(rates)


def qdrant_rates(index, cases):
    """Exact search with indexed payloads, asking for open nights or against closed ones."""
    market = index.find(cases[0].request.anchor_id)[0]
    cases = [case for case in cases if case.values["market"] == cases[0].values["market"]]
    with tempfile.TemporaryDirectory() as folder:
        shard, rates = _qdrant_shard(folder, market), []
        for by_open in True, False:
            filters = [_qdrant_filter(index, case, by_open) for case in cases]
            for case, own in zip(cases, filters, strict=True):
                found = shard.query(qdrant.QueryRequest(MARKET, filter=own))
                ids = {int(market.listing_id(point.id)) for point in found}
                assert ids == case.eligible, "the eligible sets differ"
            queries = [
                qdrant.QueryRequest(
                    NEAREST,
                    query=qdrant.Query.Nearest(case.values["vector"].tolist()),
                    filter=own,
                    params=qdrant.SearchParams(exact=True),
                    with_payload=False,
                )
                for case, own in zip(cases, filters, strict=True)
            ]
            batch = qdrant.QueryBatchRequest(queries)
            answers = (
                lambda queries=queries: [shard.query(query) for query in queries],
                lambda batch=batch: shard.query_batch(batch),
            )
            rates.append([rate(answer, len(cases), time.process_time) for answer in answers])
        shard.close()
    return np.max(rates, axis=0)[0], np.max(rates)


def _qdrant_shard(folder, market):
    vectors = vectors_of(market, np.arange(MARKET, dtype=np.int32))
    config = qdrant.EdgeConfig(
        qdrant.EdgeVectorParams(vectors.shape[1], qdrant.Distance.Dot),
        on_disk_payload=False,
        optimizers=qdrant.EdgeOptimizersConfig(default_segment_number=1, indexing_threshold=1),
        max_search_threads=1,
    )
    shard, arrays = qdrant.EdgeShard.create(folder, config), market.arrays
    nights = np.unpackbits(arrays.bits[NIGHTS:].view(np.uint8), axis=1, bitorder="little").T
    points = [
        qdrant.Point(
            row,
            vectors[row].tolist(),
            {
                "price": float(arrays.prices[row]),
                "capacity": int(market.facts["capacity"][row]),
                "minimum_nights": int(arrays.stays["minimum"][row]),
                "open": np.flatnonzero(nights[row]).tolist(),
                "closed": np.flatnonzero(nights[row] == 0).tolist(),
            },
        )
        for row in range(MARKET)
    ]
    shard.update(qdrant.UpdateOperation.upsert_points(points))
    ranged, listed = (qdrant.IntegerIndexParams(lookup=x, range=not x) for x in (False, True))
    schemas = {"price": qdrant.PayloadSchemaType.Float, "capacity": ranged}
    schemas |= {"minimum_nights": ranged, "open": listed, "closed": listed}
    for name, schema in schemas.items():
        shard.update(qdrant.UpdateOperation.create_field_index(name, schema))
    shard.optimize()
    return shard


def _qdrant_filter(index, case, by_open):
    values, first = case.values, case.check_in - index.horizon.first_day
    ranges = {
        "price": {"gte": values["low"], "lte": values["high"]},
        "capacity": {"gte": values["guests"]},
        "minimum_nights": {"lte": STAY},
    }
    must = [qdrant.FieldCondition(x, range=qdrant.RangeFloat(**ranges[x])) for x in ranges]
    must_not, nights = [qdrant.HasIdCondition({case.row})], list(range(first, first + STAY))
    if by_open:
        must += [qdrant.FieldCondition("open", qdrant.MatchValue(night)) for night in nights]
    else:
        must_not.append(qdrant.FieldCondition("closed", qdrant.MatchAny(nights)))
    return qdrant.Filter(must=must, must_not=must_not)


def main():
    store = reference_store((MARKET,) * MARKETS)
    index = open_reference(store)
    cases = cases_for(index)
    ours = coview_rates(store, cases)
    rows = [["coview, whole strips over gRPC", *(f"{one:,.0f}" for one in ours)]]
    for name, rates in (
        ("pgvector, over its Unix socket", pgvector_rates(index, cases)),
        ("Qdrant Edge, with no socket", qdrant_rates(index, cases)),
    ):
        pairs = zip(rates, ours, strict=True)
        rows.append([name, *(f"{one:,.0f} (coview {our / one:.1f}x)" for one, our in pairs)])
    share = np.mean([len(case.eligible) for case in cases]) / MARKET
    report(
        f"Answers a second for each server core, {share:.1%} eligible (4x and 10x pgvector's)",
        ["", "One at a time", "In batches"],
        rows,
    )


if __name__ == "__main__":
    main()
