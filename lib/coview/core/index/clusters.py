"""The clusters of twins for the listings that events bring, many at a time."""

import dataclasses
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.export import Export
from coview.core.catalogue.listing import LISTINGS, Listing
from coview.core.catalogue.twin_search import FEWEST_AMENITIES, REACH, points_of
from coview.core.catalogue.twins import join_clusters
from coview.core.chunked import take_rows
from coview.core.index.market import Profile
from coview.core.parts import Array
from coview.core.pauses import pause

# What makes a home the same home. It stays in its cluster when only its price or rules change.
_EVIDENCE = (
    "market",
    "latitude",
    "longitude",
    "capacity",
    "bedrooms",
    "room_type",
    "description",
    "photo_hash",
    "unit_id",
)
_COMPARED = pa.schema(
    [LISTINGS.field(name) for name in ("listing_id", *_EVIDENCE, "price", "currency", "amenities")]
)
# A cell is a cube as wide as the ball within reach, so these find each cell that it touches.
_CORNERS = np.array(list(product((-REACH, REACH), repeat=3)))
_MIX = np.array([73_856_093, 19_349_663, 83_492_791, 2_654_435_761, 40_503])


class _Founders(NamedTuple):
    """Those of an exported market, in the order of their cells."""

    cells: Array
    rows: Array


class TwinClusters:
    """An exported cluster is numbered by its founder's row, and a later one below zero."""

    def __init__(self, export: Export) -> None:
        self._export = export
        self._exported: dict[str, _Founders] = {}
        # The founders that events have brought, under each of their clues.
        self._founded: dict[Hashable, dict[int, Listing]] = defaultdict(dict)
        self._count = 0

    def choose(self, listings: Sequence[Listing], market: Profile) -> list[int]:
        """The cluster of each, as if they came one after another."""
        newcomers = _table(listings)
        cells, near = _cells(newcomers).tolist(), _cells(newcomers, _CORNERS).T.tolist()
        clues = [_clues(listing, set(own)) for listing, own in zip(listings, near, strict=True)]
        founded: dict[int, Listing] = {}
        for clue in {clue for own in clues for clue in own}:
            founded |= self._founded.get(clue, {})
        rows = self._exported_founders(newcomers, market) if any(clues) else np.zeros(0, int)
        pause()
        exported = pa.table({x: take_rows(self._export.listings[x], rows) for x in _COMPARED.names})
        founders = pa.concat_tables([exported.cast(_COMPARED), _table(list(founded.values()))])
        clusters = [*rows.tolist(), *founded]
        for place, founder in enumerate(join_clusters(founders, newcomers).tolist()):
            if founder == len(clusters):
                self._count += 1
                for clue in _clues(listings[place], {cells[place]}):
                    self._founded[clue][-self._count] = listings[place]
            clusters.append(clusters[founder] if founder < len(clusters) else -self._count)
        return clusters[len(founders) :]

    def _exported_founders(self, newcomers: pa.Table, market: Profile) -> Array:
        """The rows of those that some newcomer may be a twin of."""
        table = self._export.listings.slice(market.first, market.exported)
        founders = self._export.founders[market.first : market.first + market.exported]
        if market.name not in self._exported:
            is_founder = founders == np.arange(market.first, market.first + market.exported)
            rows = np.flatnonzero(is_founder & np.asarray(table["latitude"].is_valid()))
            cells = _cells(table)[rows]
            order = np.argsort(cells)
            self._exported[market.name] = _Founders(cells[order], founders[rows[order]])
        cells, rows = self._exported[market.name]
        near = np.unique(_cells(newcomers, _CORNERS))
        spans = zip(*(cells.searchsorted(near, side) for side in ("left", "right")), strict=True)
        found = [rows[start:stop] for start, stop in spans]
        if len(units := newcomers["unit_id"].drop_null()):
            found.append(founders[np.asarray(pc.is_in(table["unit_id"], units))])
        return np.unique(np.concatenate(found))


def is_same_home(listing: Listing, before: Listing) -> bool:
    # Events carry no local photo to hash, so a missing hash is no change.
    listing = dataclasses.replace(listing, photo_hash=listing.photo_hash or before.photo_hash)
    same = all(getattr(listing, name) == getattr(before, name) for name in _EVIDENCE)
    return same and set(listing.amenities or ()) == set(before.amenities or ())


def _table(listings: Sequence[Listing]) -> pa.Table:
    return pa.Table.from_pylist([vars(listing) for listing in listings], _COMPARED)


def _cells(listings: pa.Table, shifts: Array = np.zeros(3)) -> Array:  # noqa: B008
    """One number for the place and size of each listing, after each of some shifts in metres."""
    latitude, longitude, capacity, bedrooms = (
        np.asarray(listings[name].fill_null(0))
        for name in ("latitude", "longitude", "capacity", "bedrooms")
    )
    cubes = (points_of(latitude, longitude) + shifts[..., None, :]) // (2 * REACH)
    sizes = np.column_stack([capacity, 2 * bedrooms])
    cells: Array = cubes.astype(np.int64) @ _MIX[:3] + sizes.astype(np.int64) @ _MIX[3:]
    return cells


def _clues(listing: Listing, cells: set[int]) -> list[Hashable]:
    """Twins share one of these."""
    clues: list[Hashable] = [(listing.market, listing.unit_id)] if listing.unit_id else []
    if listing.latitude is None or listing.capacity is None or listing.room_type is None:
        return clues
    # The fewest are counted over both twins, and one may lack one of them.
    is_well_equipped = len(listing.amenities or ()) >= FEWEST_AMENITIES - 1
    marks = listing.photo_hash, listing.description, is_well_equipped
    shape = listing.market, listing.room_type
    return clues + [(shape, cell, mark) for cell in cells for mark in marks if mark]
