"""Small made-up exports, snapshots, indexes and stores, with no files to read and no training."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from coview.core.catalogue.attributes import BUILT_IN, Attribute
from coview.core.catalogue.export import BLOCKS, Export, StayRules
from coview.core.catalogue.listing import Listing, listings_table
from coview.core.catalogue.twins import founders
from coview.core.days import Clock
from coview.core.index.index import Index
from coview.core.model.snapshot import Coviews, Snapshot
from coview.storage.releases import Store
from coview.v1.similar_pb2 import GetSimilarListingsRequest

TODAY = date(2027, 7, 1)
# An export has each of these that one of its listings has a value for.
DECLARED = {
    "plan": Attribute("plan", "category"),
    "margin": Attribute("margin", "number", public=False),
}


def home(listing_id, market="Lisbon", **fields):
    return Listing(str(listing_id), market, **fields)


def homes(count, market="Lisbon", prefix="", **fields):
    return [home(f"{prefix}{number}", market, **fields) for number in range(count)]


def export_of(listings, blocks=(), **fields):
    """`blocks` are (listing_id, block_id, check_in, check_out[, other columns]), or None."""
    listings = sorted(listings, key=lambda x: (x.market, x.price or np.inf, x.listing_id))
    given = {name for listing in listings for name in listing.attributes}
    known = BUILT_IN | {name: each for name, each in DECLARED.items() if name in given}
    table = listings_table(listings, fields.setdefault("attributes", known))
    if blocks is not None:
        rows = {listing.listing_id: row for row, listing in enumerate(listings)}
        records = [
            {"row": rows[str(listing_id)], "block_id": block_id, "kind": "booking"}
            | {"check_in": check_in, "check_out": check_out, "cancelled": False}
            | (more[0] if more else {})
            for listing_id, block_id, check_in, check_out, *more in blocks
        ]
        blocks = pa.Table.from_pylist(sorted(records, key=lambda x: x["row"]), schema=BLOCKS)
    fields = {"calendar": None, "rules": StayRules.none(len(listings))} | fields
    return Export(listings=table, founders=founders(table), blocks=blocks, **fields)


def snapshot_of(export, angles=None, cold=(), seed=0, width=32, **fields):
    """Random vectors, or ones that lie `angles[listing_id]` radians along one circle."""
    ids = export.listings["listing_id"].to_pylist()
    vectors = np.random.default_rng(seed).normal(size=(len(ids), width))
    if angles is not None:
        turn = np.array([angles[listing_id] for listing_id in ids])[:, None]
        plane = np.linalg.qr(np.random.default_rng(seed).normal(size=(width, 2)))[0].T
        vectors = np.cos(turn) * plane[0] + np.sin(turn) * plane[1]
    cold = set(cold)
    fields = {"terms": np.zeros(len(ids), np.float32), "coviews": Coviews.none(len(ids))} | fields
    return Snapshot(
        listings=export.listings.select(["listing_id", "market"]),
        vectors=(vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16),
        sessions=np.array([0 if x in cold else 100 for x in ids], np.int32),
        **fields,
    )


def index_of(listings, blocks=(), clock=None, **snapshot):
    export = export_of(listings, blocks)
    return Index.of(export, snapshot_of(export, **snapshot), clock or Clock(TODAY))


def store_of(folder, export, snapshot=None):
    store = Store(folder)
    store.publish_export(export)
    store.snapshots.point_to(store.snapshots.write((snapshot or snapshot_of(export)).to_bundle()))
    return store


def july(day):
    """A date counted from TODAY's month, running on past its end."""
    return TODAY + timedelta(days=day - 1)


def request(anchor_id, check_in=None, check_out=None, **fields):
    """A request from the fields of both the request and its trip."""
    own = GetSimilarListingsRequest.DESCRIPTOR.fields_by_name
    trip = {name: fields.pop(name) for name in list(fields) if name not in own}
    if check_in:
        trip |= {"check_in": str(check_in), "check_out": str(check_out or "")}
    return GetSimilarListingsRequest(anchor_id=str(anchor_id), trip=trip, **fields)


def ids_of(response):
    return [listing.listing_id for listing in response.listings]


def ranked(listings, blocks=(), **snapshot):
    """An index in which the listings come in order of similarity to the first."""
    turns = np.linspace(0.3, 2.8, len(listings))
    angles = {x.listing_id: turn for x, turn in zip(listings, turns, strict=True)}
    return index_of(listings, blocks, angles=angles | {listings[0].listing_id: 0}, **snapshot)


def north(listing_id, metres, longitude=-9.0, **fields):
    return home(listing_id, latitude=38 + metres / 111_194.9, longitude=longitude, **fields)
