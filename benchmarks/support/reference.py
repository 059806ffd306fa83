"""A made-up store of a chosen size, for timing. Its vectors are random and mean nothing.

About 7.5% of a market passes each of its trips: a quarter is free on the four nights, 60% has
room for the party, and half is within the price.
"""

import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.export import Calendar, Export, StayRules
from coview.core.catalogue.listing import LISTINGS
from coview.core.days import Horizon, day_of
from coview.core.model.snapshot import Coviews, Snapshot
from coview.storage.indexes import open_index
from coview.storage.releases import Store
from coview.storage.settings import IndexSettings
from coview.v1.similar_pb2 import GetSimilarListingsRequest

TODAY = date(2027, 1, 1)
# 5.2 million listings, half in markets of the median request's size and half in the largest.
REFERENCE_MARKETS = (15_000,) * 167 + (380_000,) * 7
_COVIEWS = 20
_NIGHTS = 368


def reference_store(markets=REFERENCE_MARKETS, seed=0, change=None):
    """Made once, and kept in the temporary folder for the next run.

    `change(export, rng)` gives the same listings more columns.
    """
    name = f"coview-benchmark-{len(markets)}-{sum(markets)}-{seed}"
    name += f"-{change.__name__}" if change else ""
    store = Store(Path(tempfile.gettempdir()) / name)
    if store.snapshots.current() is None:
        rng = np.random.default_rng(seed)
        export = _export(np.array(markets), rng)
        store.publish_export(change(export, np.random.default_rng(seed + 1)) if change else export)
        snapshot = _snapshot(export, np.array(markets), rng)
        store.snapshots.point_to(store.snapshots.write(snapshot.to_bundle()))
    return store


def open_reference(store):
    settings = IndexSettings(store=store.url, today=TODAY)
    horizon = settings.clock.horizon(settings.horizon_nights)
    return open_index(store, *store.current(), settings.clock, horizon)


def index_bytes(store):
    """The size of the arrays that a replica maps, once the store has been opened."""
    join = max((store.cache / "joins").glob("[!.]*"), key=lambda path: path.stat().st_mtime)
    return sum(file.stat().st_size for file in join.iterdir())


def with_columns(listings, columns):
    """A table of listings with some columns replaced or added."""
    for name, values in columns.items():
        if name in listings.column_names:
            place, field = listings.column_names.index(name), listings.schema.field(name)
            listings = listings.set_column(place, field, pa.array(values).cast(field.type))
        else:
            listings = listings.append_column(name, pa.array(values))
    return listings


def requests_for(index, size, count, seed=1, **fields):
    """Dated requests, each in another market of that size than the one before."""
    rng = np.random.default_rng(seed)
    markets = [index.market(name) for name in index.market_names()]
    markets = [market for market in markets if market.size == size]
    requests = []
    for number in range(count):
        market = markets[number % len(markets)]
        check_in = TODAY + timedelta(days=int(rng.integers(1, 300)))
        low = int(rng.integers(60, 100))
        trip = {
            "check_in": str(check_in),
            "check_out": str(check_in + timedelta(days=4)),
            "guests": 3,
            "min_price": str(low),
            "max_price": str(int(low * 2.42)),
        }
        anchor_id = market.listing_id(int(rng.integers(size)))
        requests.append(GetSimilarListingsRequest(anchor_id=anchor_id, trip=trip, **fields))
    return requests


def _export(sizes, rng):
    count = int(sizes.sum())
    market = np.repeat(np.arange(len(sizes)), sizes)
    prices = np.concatenate([np.sort(rng.lognormal(4.8, 0.62, size).round()) for size in sizes])
    spread = 0.03 * np.sqrt(sizes / 15_000)[market]
    columns = {
        "listing_id": pa.array(10**11 + rng.permutation(count)).cast(pa.string()),
        "market": pa.array([f"market-{number:04}" for number in range(len(sizes))]).take(market),
        "latitude": rng.uniform(-50, 60, len(sizes))[market] + rng.normal(size=count) * spread,
        "longitude": rng.uniform(-170, 170, len(sizes))[market] + rng.normal(size=count) * spread,
        "price": prices,
        "currency": pa.repeat("EUR", count),
        "capacity": rng.choice([2, 3, 4, 6, 8], count, p=[0.4, 0.1, 0.25, 0.17, 0.08]),
        "host_id": pc.cast(market * 10**6 + rng.integers(sizes[market] // 2 + 1), pa.string()),
        "minimum_nights": rng.choice([1, 2, 3], count),
        "active": pa.repeat(True, count),
    }
    listings = pa.table(
        [columns.get(field.name, pa.nulls(count, field.type)) for field in LISTINGS],
        schema=LISTINGS,
    )
    # Each listing is open or booked four nights at a time.
    patterns = np.array([0x00, 0x0F, 0xF0, 0xFF], np.uint8)
    odds = np.outer([0.56, 0.44], [0.56, 0.44]).ravel()
    draws = np.repeat(patterns, np.diff(np.rint(np.cumsum([0, *odds]) * 256)).astype(int))
    calendar = draws[rng.integers(256, size=(count, _NIGHTS // 8), dtype=np.uint8)]
    return Export(
        listings=listings,
        founders=np.arange(count, dtype=np.int32),
        calendar=Calendar(Horizon(day_of(TODAY), _NIGHTS), calendar),
        rules=StayRules.none(count),
        blocks=None,
    )


def _snapshot(export, sizes, rng):
    count = int(sizes.sum())
    vectors = rng.standard_normal((count, 32), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    first = np.repeat((np.cumsum(sizes) - sizes).astype(np.int32), sizes)[:, None]
    size = np.repeat(sizes.astype(np.int32), sizes)[:, None]
    seen_with = first + rng.integers(2**30, size=(count, _COVIEWS), dtype=np.int32) % size
    return Snapshot(
        listings=export.listings.select(["listing_id", "market"]),
        vectors=vectors.astype(np.float16),
        terms=0.05 * rng.standard_normal(count, np.float32),
        sessions=np.where(rng.random(count) < 0.08, 0, 100).astype(np.int32),
        coviews=Coviews(
            np.arange(count + 1) * _COVIEWS,
            seen_with.ravel(),
            0.3 * rng.random(count * _COVIEWS, np.float32),
        ),
        price_weight=0.1,
        party_weight=0.1,
    )
