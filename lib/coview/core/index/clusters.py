"""The cluster of twins for a listing that an event brings."""

import dataclasses
from collections import defaultdict

import numpy as np
import pyarrow.compute as pc

from coview.core.catalogue.export import Export
from coview.core.catalogue.listing import Listing, listing_at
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


class Clusters:
    """An exported cluster is numbered by its founder's row, and a later one below zero."""

    def __init__(self, export: Export) -> None:
        self._export = export
        self._founded: dict[str, dict[int, Listing]] = defaultdict(dict)
        self._count = 0

    def choose(self, listing: Listing, market: Profile, was: tuple[Listing, int] | None) -> int:
        """`was` is the listing as it stood before this change, with its cluster."""
        if was and _same_home(listing, was[0]):
            return was[1]
        founded = self._founded[market.name]
        founders = self._exported_founders(listing, market)
        founders |= {key: other for key, other in founded.items() if _may_match(listing, other)}
        match = first_twin(listing, list(founders.values())) if founders else None
        if match is not None:
            return list(founders)[match]
        self._count += 1
        founded[-self._count] = listing
        return -self._count

    def _exported_founders(self, listing: Listing, market: Profile) -> dict[int, Listing]:
        table = self._export.listings.slice(market.first, market.exported)
        rows = np.arange(market.first, market.first + market.exported)
        possible = np.zeros(market.exported, bool)
        if listing.latitude is not None and listing.longitude is not None:
            possible = np.abs(np.asarray(table["latitude"]) - listing.latitude) < _DEGREES
            east = (np.asarray(table["longitude"])[possible] - listing.longitude + 180) % 360 - 180
            possible[possible] = np.abs(east) * np.cos(np.radians(listing.latitude)) < _DEGREES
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


def _may_match(listing: Listing, other: Listing) -> bool:
    if listing.unit_id is not None and listing.unit_id == other.unit_id:
        return True
    if listing.latitude is None or other.latitude is None:
        return False
    return abs(listing.latitude - other.latitude) < _DEGREES and listing.capacity == other.capacity
