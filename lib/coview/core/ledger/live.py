"""An index that is kept equal to the catalogue, by flipping the listings that change."""

import heapq
import math
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from coview.core.index.index import Index, PlacedListings
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.catalogue import Catalogue
from coview.core.ledger.changes import Part
from coview.core.ledger.entry import Entry
from coview.core.ledger.kinds import kind_of_key
from coview.core.pauses import pause


class LiveIndex:
    """For one writer at a time. Readers use `index`, and need no lock."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self.baseline = Baseline(index.export, index.horizon, index.export_row)
        self.catalogue = Catalogue(self.baseline)
        # Listings that wait to be flipped, and the parts of each that changed.
        self._pending: dict[str, set[Part]] = {}
        # The columns of events that the index has.
        self._columns: dict[str, Mapping[str, Any] | None] = {}
        # The join closes the nights of every hold, expired or not.
        self._expiries = self.baseline.holds()
        heapq.heapify(self._expiries)
        self._scheduled: dict[str, float] = {}

    @property
    def next_expiry(self) -> float:
        """No night opens by itself before this time."""
        return self._expiries[0][0] if self._expiries else math.inf

    def note(self, entries: Sequence[Entry]) -> None:
        """Take in what the ledger now holds under one key. Nothing shows until `flip`."""
        self.catalogue.note(entries)
        part = kind_of_key(entries[0].key).part
        self._pending.setdefault(entries[0].event.listing_id, set()).add(part)

    def note_expired_holds(self, now: float) -> list[str]:
        """Returns their listings."""
        listing_ids = []
        while self.next_expiry <= now:
            listing_ids.append(listing_id := heapq.heappop(self._expiries)[1])
            self._scheduled.pop(listing_id, None)
            self._pending.setdefault(listing_id, set()).add(Part.CALENDAR)
        return listing_ids

    def flip_all(self, now: float) -> None:
        self.note_expired_holds(now)
        listing_ids = list(self._pending)
        self.flip(listing_ids, self.place(listing_ids), now)

    def place(self, listing_ids: Iterable[str]) -> PlacedListings | None:
        """Prepare those whose columns changed. Other listings may be flipped meanwhile."""
        catalogue, listings = self.catalogue, []
        for listing_id in listing_ids:
            if catalogue.columns(listing_id) != self._columns.get(listing_id) and (
                listing := catalogue.listing(listing_id)
            ):
                listings.append(replace(listing, active=catalogue.is_offered(listing_id)))
            pause()
        return self.index.place_listings(listings) if listings else None

    def flip(self, listing_ids: Sequence[str], placed: PlacedListings | None, now: float) -> None:
        """Show what was noted of some listings. `placed` is what `place` made of them."""
        index, catalogue = self.index, self.catalogue
        # Dates first, so that a home that comes back never shows those that it had when it left.
        for listing_id in listing_ids:
            self._set_dates(listing_id, self._pending.get(listing_id, ()), now)
        if placed:
            index.write_listings(placed)
            for listing, before in zip(placed.listings, placed.before, strict=True):
                if before is None:
                    self._set_dates(listing.listing_id, set(Part), now)
        for listing_id in listing_ids:
            if Part.COLUMNS in self._pending.pop(listing_id, ()) and listing_id in index:
                index.set_offered(listing_id, catalogue.is_offered(listing_id))
                self._columns[listing_id] = catalogue.columns(listing_id)

    def _set_dates(self, listing_id: str, parts: Container[Part], now: float) -> None:
        index, catalogue = self.index, self.catalogue
        if listing_id not in index:
            return
        if Part.PRICES in parts:
            index.set_prices(listing_id, *catalogue.prices(listing_id))
        # Columns decide how blocks count.
        if Part.CALENDAR in parts or Part.COLUMNS in parts:
            found = catalogue.availability(listing_id, now)
            closed = found.closed_to_arrival, found.closed_to_departure
            index.set_calendar(listing_id, found.open_nights, found.rules, *closed)
            if found.until < self._scheduled.get(listing_id, math.inf):
                self._scheduled[listing_id] = found.until
                heapq.heappush(self._expiries, (found.until, listing_id))
        pause()
