"""The cluster of twins for a listing that an event brings."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from coview.core.catalogue.export import Export
from coview.core.catalogue.listing import Listing, listing_at
from coview.core.catalogue.twin_search import FEWEST_AMENITIES
from coview.core.catalogue.twins import first_twin
from coview.core.index.market import Profile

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
# Wider than the twins' own reach. It only narrows down the founders to try.
_DEGREES = 0.003


class TwinClusters:
    """An exported cluster is numbered by its founder's row, and a later one below zero."""

    def __init__(self, export: Export) -> None:
        self._export = export
        # The founders that events have brought, under each of their clues.
        self._founded: dict[Hashable, dict[int, Listing]] = defaultdict(dict)
        self._count = 0

    def choose(self, listing: Listing, market: Profile, was: tuple[Listing, int] | None) -> int:
        """`was` is the listing as it stood before this change, with its cluster."""
        if was and _same_home(listing, was[0]):
            return was[1]
        clues = _clues(listing, (-1, 0, 1))
        founders = self._exported_founders(listing, market) if clues else {}
        for clue in clues:
            founded = self._founded.get(clue, {})
            founders |= {key: other for key, other in founded.items() if _may_match(listing, other)}
        match = first_twin(listing, list(founders.values())) if founders else None
        if match is not None:
            return list(founders)[match]
        self._count += 1
        for clue in _clues(listing, (0,)):
            self._founded[clue][-self._count] = listing
        return -self._count

    def _exported_founders(self, listing: Listing, market: Profile) -> dict[int, Listing]:
        table = self._export.listings.slice(market.first, market.exported)
        rows = np.arange(market.first, market.first + market.exported)
        possible = np.zeros(market.exported, bool)
        if listing.latitude is not None and listing.longitude is not None:
            possible = np.abs(np.asarray(table["latitude"]) - listing.latitude) < _DEGREES
            possible[possible] = _is_level(listing, np.asarray(table["longitude"])[possible])
            possible &= np.asarray(table["capacity"].fill_null(0)) == listing.capacity
        if listing.unit_id is not None:
            possible |= np.asarray(pc.equal(table["unit_id"], listing.unit_id).fill_null(False))
        founders = np.unique(self._export.founders[rows[possible]]).tolist()
        found = {row: listing_at(self._export.listings, row) for row in founders}
        return dict(sorted(found.items(), key=lambda entry: entry[1].listing_id))


def _same_home(listing: Listing, before: Listing) -> bool:
    # Events carry no local photo to hash, so a missing hash is no change.
    listing = dataclasses.replace(listing, photo_hash=listing.photo_hash or before.photo_hash)
    same = all(getattr(listing, name) == getattr(before, name) for name in _EVIDENCE)
    return same and set(listing.amenities or ()) == set(before.amenities or ())


def _clues(listing: Listing, bands: Sequence[int]) -> list[Hashable]:
    """Twins share one of these. `bands` are steps north from the listing's own latitude."""
    clues: list[Hashable] = [(listing.market, listing.unit_id)] if listing.unit_id else []
    shape = listing.market, listing.capacity, listing.bedrooms, listing.room_type
    if listing.latitude is None or listing.capacity is None or listing.room_type is None:
        return clues
    band = listing.latitude // _DEGREES
    # The fewest are counted over both twins, and one may lack one of them.
    is_well_equipped = len(listing.amenities or ()) >= FEWEST_AMENITIES - 1
    marks = listing.photo_hash, listing.description, is_well_equipped
    return clues + [(shape, band + step, mark) for step in bands for mark in marks if mark]


def _may_match(listing: Listing, other: Listing) -> bool:
    if listing.unit_id is not None and listing.unit_id == other.unit_id:
        return True
    return bool(_is_level(listing, other.longitude))


def _is_level(listing: Listing, longitudes: Any) -> Any:
    """Whether places at about a listing's latitude are near it from east to west too."""
    east = (longitudes - listing.longitude + 180) % 360 - 180
    return abs(east) * math.cos(math.radians(listing.latitude or 0)) < _DEGREES
