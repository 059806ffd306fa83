"""Twins: listings of one physical unit or of its copies, whoever the host.

A listing with a `unit_id` is a twin of those with the same id in its market. Each of the others
joins the first cluster whose founder it matches, or founds one. Matching any member instead would
chain whole districts together.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.parts import Array

# Markets are taken in batches of about this many listings, which bounds the memory.
_BATCH = 200_000
_SHAPE = ("market", "capacity", "bedrooms", "room_type")
# Two listings that both lack this may still be twins.
_OPTIONAL = "bedrooms"


class TwinEvidence(NamedTuple):
    """What the rule looks at, by row. Equal codes are equal values, and -1 is missing."""

    shape: Array  # One code for market, capacity, bedrooms and room type together.
    latitude: Array
    longitude: Array
    photo: Array
    description: Array
    price: Array
    currency: Array
    amenity_starts: Array
    amenities: Array


def founders(listings: pa.Table) -> Array:
    """The row of each listing's founder, as int32. Each market's rows must lie together.

    Listings are taken in order of id, so neither their rows nor a file's order matters.
    """
    found = np.empty(listings.num_rows, np.int32)
    ends = np.flatnonzero(np.diff(_codes(listings["market"]), append=-2)) + 1
    start = 0
    while start < len(found):
        stop = ends[np.searchsorted(ends, min(start + _BATCH, len(found)))]
        batch = listings.slice(start, stop - start)
        order = pc.sort_indices(batch["listing_id"]).to_numpy().astype(np.int32)
        found[start:stop] = start + _cluster(batch, order, settled=0)
        start = stop
    return found


def comparable_share(listings: pa.Table) -> float:
    """The share of the listings that are well enough known to be found a twin."""
    known = [listings[name].is_valid() for name in ("latitude", *_SHAPE) if name != _OPTIONAL]
    return float(pc.mean(pc.or_(reduce(pc.and_, known), listings["unit_id"].is_valid())).as_py())


def join_clusters(founders: pa.Table, newcomers: pa.Table) -> Array:
    """Each newcomer's founder, as a row of the two tables end to end. They come in this order."""
    table = pa.concat_tables([founders, newcomers])
    order = np.arange(len(table), dtype=np.int32)
    order[: len(founders)] = pc.sort_indices(founders["listing_id"])
    return _cluster(table, order, settled=len(founders))[len(founders) :]


def _cluster(listings: pa.Table, order: Array, settled: int) -> Array:
    """The first `settled` rows of `order` are founders already."""
    found = np.arange(listings.num_rows, dtype=np.int32)
    unit = _joint_codes(listings, ("market", "unit_id"))
    named = order[unit[order] >= 0]
    _, first, cluster = np.unique(unit[named], return_index=True, return_inverse=True)
    found[named] = named[first][cluster]

    shape = _joint_codes(listings, _SHAPE)
    comparable = (shape >= 0) & listings["latitude"].is_valid().to_numpy()
    fixed = np.concatenate([named[np.sort(first)], order[:settled][unit[order[:settled]] < 0]])
    free = order[settled:][unit[order[settled:]] < 0]
    fixed, free = fixed[comparable[fixed]], free[comparable[free]]
    if len(free) and len(fixed) + len(free) > 1:
        # Only here, since numba takes longer to load than a small catalogue takes to read.
        from coview.core.catalogue.twin_search import join_founders

        join_founders(_evidence(listings, shape), np.concatenate([fixed, free]), len(fixed), found)
    return found


def _evidence(listings: pa.Table, shape: Array) -> TwinEvidence:
    def numbers(name: str) -> Array:
        return np.array(listings[name].to_numpy(), np.float64)

    sizes = pc.list_value_length(listings["amenities"]).fill_null(0).to_numpy()
    return TwinEvidence(
        shape=shape,
        latitude=numbers("latitude"),
        longitude=numbers("longitude"),
        photo=_codes(listings["photo_hash"]),
        description=_codes(listings["description"]),
        price=numbers("price"),
        currency=_codes(listings["currency"]),
        amenity_starts=np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)]),
        amenities=_codes(pc.list_flatten(listings["amenities"])),
    )


def _codes(column: pa.ChunkedArray) -> Array:
    indices = [chunk.indices for chunk in column.dictionary_encode().chunks]
    return np.array(pa.chunked_array(indices, pa.int32()).fill_null(-1).to_numpy(), np.int32)


def _joint_codes(listings: pa.Table, names: Sequence[str]) -> Array:
    """One code for several columns, which is missing if any but _OPTIONAL is."""
    joint = np.zeros(listings.num_rows, np.int64)
    missing = np.zeros(listings.num_rows, np.bool_)
    for name in names:
        codes = _codes(listings[name])
        missing |= (codes < 0) & (name != _OPTIONAL)
        joint = np.unique(joint << 32 | codes + 1, return_inverse=True)[1]
    return np.where(missing, -1, joint)
