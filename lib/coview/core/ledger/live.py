"""An index that is kept equal to the catalogue, by flipping the listings that change."""

import heapq
import math
from dataclasses import replace

from coview.core.catalogue.listing import Listing
from coview.core.index.index import Index
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.catalogue import Catalogue
from coview.core.ledger.entry import Entry
from coview.core.ledger.kinds.listing import LISTING
from coview.core.ledger.kinds.withholding import WITHHOLDING


class LiveIndex:
    """For one writer at a time. Readers use `index`, and need no lock."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self.baseline = Baseline(index.export, index.horizon, index.export_row)
        self._catalogue = Catalogue(self.baseline)
        # Listings that wait to be flipped, and whether more than their nights changed.
        self._pending: dict[str, bool] = {}
        self._replacements: dict[str, Listing] = {}
        # The join closes the nights of every hold, expired or not.
        self._expiries = self.baseline.holds()
        heapq.heapify(self._expiries)
        self._scheduled: dict[str, float] = {}
        # No night opens by itself before this time.
        self.next_expiry = -math.inf

    def note(self, entries: list[Entry]) -> None:
        """Take in what the ledger now holds under one key. Nothing shows until `flip`."""
        self._catalogue.note(entries)
        listing_id = entries[0].event.listing_id
        whole = entries[0].key[0] in (LISTING.letter, WITHHOLDING.letter)
        self._pending[listing_id] = whole or self._pending.get(listing_id, False)

    def flip(self, now: float, at_most: float = math.inf) -> bool:
        """Flip the listings that were noted, and those whose holds expired. True if all are."""
        if not self._pending and now < self.next_expiry:
            return True
        while self._expiries and self._expiries[0][0] <= now and len(self._pending) < at_most:
            listing_id = heapq.heappop(self._expiries)[1]
            self._scheduled.pop(listing_id, None)
            self._pending.setdefault(listing_id, False)
        batch = dict(self._pending.popitem() for _ in range(int(min(len(self._pending), at_most))))
        try:
            self._flip(batch, now)
        except BaseException:
            self._pending |= batch
            raise
        self.next_expiry = self._expiries[0][0] if self._expiries else math.inf
        return not self._pending and self.next_expiry > now

    def _flip(self, batch: dict[str, bool], now: float) -> None:
        catalogue, index = self._catalogue, self.index
        whole = [listing_id for listing_id, is_whole in batch.items() if is_whole]
        offered = {listing_id: catalogue.is_offered(listing_id) for listing_id in whole}
        # Nights first, so that a home that comes back never shows those that it had when it left.
        for listing_id in batch:
            self._set_calendar(listing_id, now)
        replaced = [i for i in whole if catalogue.replacement(i) != self._replacements.get(i)]
        listings = [listing for i in replaced if (listing := catalogue.listing(i))]
        if listings:
            index.set_listings([replace(one, active=offered[one.listing_id]) for one in listings])
        for listing_id in replaced:
            self._set_calendar(listing_id, now)
            if replacement := catalogue.replacement(listing_id):
                self._replacements[listing_id] = replacement
            else:
                del self._replacements[listing_id]
        for listing_id in whole:
            if listing_id in index:
                index.set_offered(listing_id, offered[listing_id])

    def _set_calendar(self, listing_id: str, now: float) -> None:
        if listing_id not in self.index:
            return
        open_nights, rules, until = self._catalogue.availability(listing_id, now)
        self.index.set_calendar(listing_id, open_nights, rules)
        if until < self._scheduled.get(listing_id, math.inf):
            self._scheduled[listing_id] = until
            heapq.heappush(self._expiries, (until, listing_id))
