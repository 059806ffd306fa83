"""A whole feed for six interests over gRPC, against only its retrieval in PostgreSQL with pgvector.

python -m benchmarks.feed_speed [--reference]

coview reads the visitor, filters, scans, deals 20 cards with reasons, and logs them. It keeps a
history's interests until the history changes, so it is timed both ways.
PostgreSQL is handed the six centroids, their markets and the ids to leave out, and returns each
one's nearest 600 within the ceiling, in one prepared statement. The fastest of two plans counts,
with a narrow index or one that holds all that the statement reads.
--reference instead times coview alone, on 5 million listings in 1,400 markets.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from datetime import date
from pathlib import Path
from typing import NamedTuple

import grpc
import numpy as np

from benchmarks.support.load import Server
from benchmarks.support.postgres import Postgres, load_listings, night_masks, open_for
from benchmarks.support.reference import TODAY, open_reference, reference_store, requests_for
from benchmarks.support.report import median_times, report
from coview.core.days import day_of
from coview.core.feed.cache import FeedCache
from coview.core.feed.candidates import NEAREST, gather
from coview.core.feed.generation import Generation
from coview.core.feed.interests import MAX_INTERESTS
from coview.core.feed.state import merge
from coview.core.feed.updates import impressions_update, interactions_update
from coview.core.filters.money import Rates
from coview.core.filters.rules import Rules
from coview.core.index.stays import SOON_NIGHTS
from coview.lab.simulator.markets import market_sizes
from coview.v1 import feed_pb2
from coview.v1.feed_pb2_grpc import FeedStub

MARKET, CARDS, VISITORS = 15_000, 20, 20
_INTERESTS = "unnest(%(centroids)b::vector[], %(scans)s::text[]) AS interest (centroid, scans)"
_NEAREST = f"""
    SELECT (SELECT array_agg(id) FROM (
        SELECT id FROM {{source}} AND embedding <#> centroid <= %(ceiling)s - 1
        ORDER BY embedding <#> centroid LIMIT {2 * NEAREST}) AS nearest)
    FROM {_INTERESTS}
"""
_COVERING_INDEX = """CREATE INDEX ON listings (market, capacity, price)
    INCLUDE (id, minimum_nights, soonest, embedding, {masks})"""
_OWN_MARKETS = "market = ANY(scans::int4[])"
PLANS = {
    "filter once": "WITH eligible AS MATERIALIZED (SELECT id, market, embedding FROM listings "
    "WHERE market = ANY(%(markets)s::int4[]) AND {filters})"
    + _NEAREST.format(source="eligible WHERE {own}"),
    "filter for each": _NEAREST.format(source=f"listings WHERE {_OWN_MARKETS} AND {{filters}}"),
}


class Case(NamedTuple):
    request: feed_pb2.GetFeedRequest
    statements: dict
    parameters: dict
    # The ids that coview's interests offer.
    offered: set


def enrol(feed, cache, number, rng):
    """A visitor with six interests, from 10 saves and 20 views, who has seen 40 cards."""
    index, now, visitor_id = cache.index, time.time_ns() // 10**6, f"visitor-{number}"
    ids = index.export.listings["listing_id"]
    named = [ids[row].as_py() for row in rng.integers(len(ids), size=70).tolist()]
    did = feed_pb2.RecordInteractionsRequest(visitor_id=visitor_id)
    for place, listing_id in enumerate(named[:30]):
        moment = {"seconds": now // 1000 - 3600 * (30 - place)}
        did.interactions.add(
            listing_id=listing_id, kind="save" if place < 10 else "view", occurred_at=moment
        )
    saw = feed_pb2.RecordImpressionsRequest(
        visitor_id=visitor_id, generation="earlier", listing_ids=named[30:]
    )
    feed.RecordInteractions(did)
    feed.RecordImpressions(saw)
    return visitor_id, merge(interactions_update(did, now), impressions_update(saw, now))


def case_of(cache, request, state):
    index, now = cache.index, time.time_ns() // 10**6
    visitors = {request.visitor_id: state}
    generation = Generation(cache, Rates({}), Rules(), request, "feed", visitors, now)
    (interests,), scope = generation.interests(), generation.scope
    assert len(interests.weights) == MAX_INTERESTS
    wanted = {scope.market: range(6)} if scope.market else cache.markets_for(interests)
    numbers = {market: index.market_names().index(market.name) for market in wanted}
    scans = [[numbers[x] for x in wanted if interest in wanted[x]] for interest in range(6)]
    out = [int(market.listing_id(row)) for market in wanted for row in scope.out.rows_in(market)]
    parameters = {
        "centroids": list(interests.centroids),
        "scans": ["{" + ",".join(map(str, own)) + "}" for own in scans],
        "markets": list(numbers.values()),
        "ceiling": cache.space.ceiling,
        "out": out,
    }
    filters, trip = f"soonest <= {SOON_NIGHTS}", request.trip
    if trip.check_in:
        days = map(date.fromisoformat, (trip.check_in, trip.check_out))
        check_in, check_out = map(day_of, days)
        filters, masks = open_for(index, check_in, check_out - check_in)
        filters += " AND price BETWEEN %(low)s AND %(high)s"
        filters += " AND capacity >= %(guests)s AND minimum_nights <= %(nights)s"
        parameters |= masks | {"low": float(trip.min_price), "high": float(trip.max_price)}
        parameters |= {"guests": trip.guests, "nights": check_out - check_in}
    filters += " AND id <> ALL(%(out)s::int8[])"
    own = "true" if scope.market else _OWN_MARKETS
    statements = {name: plan.format(filters=filters, own=own) for name, plan in PLANS.items()}

    candidates, markets, _ = gather(scope, interests)
    offered = set()
    for interest in range(MAX_INTERESTS):
        some = candidates[candidates["interest"] == interest]
        nearest = some[np.argsort(-some["cosine"])[: 2 * NEAREST]]
        offered |= {int(markets[one["market"]].listing_id(one["row"])) for one in nearest}
    return Case(request, statements, parameters, offered)


def requests_by_kind(index, size, visitor_ids):
    strips = requests_for(index, size, len(visitor_ids))
    for dated, in_market in (True, True), (False, True), (True, False), (False, False):
        kind = ("Dated" if dated else "No dates") + (", one market" if in_market else ", no market")
        yield (
            kind,
            [
                feed_pb2.GetFeedRequest(
                    visitor_id=visitor_id,
                    count=CARDS,
                    market=index.find(strip.anchor_id)[0].name if in_market else "",
                    trip=strip.trip if dated else None,
                )
                for visitor_id, strip in zip(visitor_ids, strips, strict=True)
            ],
        )


def time_after_a_view(feed, request):
    """The view is of an unknown listing, so the history is replayed again to the same interests."""
    view = {"listing_id": f"unknown-{time.time_ns()}"}
    feed.RecordInteractions(
        feed_pb2.RecordInteractionsRequest(visitor_id=request.visitor_id, interactions=[view])
    )
    start = time.perf_counter()
    feed.GetFeed(request)
    return 1e6 * (time.perf_counter() - start)


def race(feed, connection, cases):
    """Median microseconds: pgvector's faster plan, coview, and coview after a change of history."""

    def retrieve(plan):
        return lambda case: connection.execute(
            case.statements[plan], case.parameters, binary=True
        ).fetchall()

    calls = {plan: retrieve(plan) for plan in PLANS}
    for case in cases:
        assert len(feed.GetFeed(case.request).listings) == CARDS
        for call in calls.values():
            found = {one for (ids,) in call(case) for one in ids}
            assert len(found ^ case.offered) < 0.01 * len(found), "retrievals differ"
    times = median_times(calls | {"coview": lambda case: feed.GetFeed(case.request)}, cases)
    ours = times.pop("coview")
    anew = np.median([time_after_a_view(feed, case.request) for case in cases * 3])
    return min(times.values()), ours, anew


def against_pgvector(feed, cache, states):
    index, races, rows = cache.index, defaultdict(list), []
    kinds = {
        kind: [case_of(cache, one, states[one.visitor_id]) for one in requests]
        for kind, requests in requests_by_kind(index, MARKET, list(states))
    }
    with Postgres() as postgres, postgres.connect() as connection:
        load_listings(connection, index)
        for covered in False, True:
            if covered:
                masks = ", ".join(night_masks(index, index.horizon.first_day, 1))
                connection.execute(_COVERING_INDEX.format(masks=masks))
                connection.execute("DROP INDEX listings_market_price_capacity_idx")
            for kind, cases in kinds.items():
                races[kind].append(race(feed, connection, cases))
    for kind, own in races.items():
        theirs, *ours = min(own)
        rows.append((kind, f"{theirs:,.0f}", *(f"{x:,.0f} ({theirs / x:.1f}x)" for x in ours)))
    title = f"A feed of {CARDS} for six interests, in markets of {MARKET:,}: median microseconds"
    report(title, ("Request", "pgvector, retrieval", "coview", "coview, history changed"), rows)


def alone(feed, index, visitor_ids):
    sizes = sorted(index.market(name).size for name in index.market_names())
    typical, rows = min(sizes, key=lambda size: abs(size - MARKET)), []
    for kind, requests in requests_by_kind(index, typical, visitor_ids):

        def group(one):
            fields = {"count": CARDS, "market": one.market, "trip": one.trip}
            members = [one.visitor_id, *visitor_ids[:2]]
            return feed.GetGroupFeed(feed_pb2.GetGroupFeedRequest(visitor_ids=members, **fields))

        def popular(one):
            fields = {"count": CARDS, "market": one.market, "trip": one.trip}
            return feed.GetPopular(feed_pb2.GetPopularRequest(**fields))

        times = median_times({"feed": feed.GetFeed, "popular": popular, "group": group}, requests)
        rows.append((kind, *(f"{taken:,.0f}" for taken in times.values())))
    title = f"{sum(sizes):,} listings in {len(sizes):,} markets: median microseconds over gRPC"
    report(title, ("Request", "Six interests", "Popular", "Group of three"), rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--reference", action="store_true")
    reference = parser.parse_args().reference
    store = reference_store(market_sizes(5_000_000).tolist() if reference else (MARKET,) * 20)
    cache, rng = FeedCache(open_reference(store)), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--store", store.url, "--port", "{port}", "--today", TODAY]
        flags += ["--strip-log", f"{folder}/strips", "--ledger-folder", folder]
        with (
            Server(Path(folder), "coview.cli", "serve", *flags) as server,
            grpc.insecure_channel(f"127.0.0.1:{server.port}") as channel,
        ):
            feed = FeedStub(channel)
            states = dict(enrol(feed, cache, number, rng) for number in range(VISITORS))
            if reference:
                alone(feed, cache.index, list(states))
            else:
                against_pgvector(feed, cache, states)


if __name__ == "__main__":
    main()
