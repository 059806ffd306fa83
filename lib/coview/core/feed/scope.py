"""What one page may draw on: the strip's own filters, in any market, less what must stay out."""

from collections.abc import Collection, Sequence
from itertools import filterfalse

import numpy as np

from coview.core.errors import CoviewError, InputError
from coview.core.feed.cache import FeedCache
from coview.core.filters.currency import TripCurrency, trip_currency
from coview.core.filters.filter import Search, Trip
from coview.core.filters.fused import REFUSALS, Filters, prepare
from coview.core.filters.money import Rates
from coview.core.filters.price import PriceFilter
from coview.core.index.index import Index
from coview.core.index.market import Market
from coview.core.index.masks import NO_ROWS
from coview.core.parts import Array


class HomeSet:
    """Some listings. A home is a cluster of twins, whichever of them was named."""

    def __init__(self, index: Index, listing_ids: Sequence[str]) -> None:
        # int32, sorted, with one for each listing named.
        self.clusters = self._exported = NO_ROWS
        self._changed: dict[Market, tuple[Array, Array]] = {}
        if not listing_ids:
            return
        if changed := list(filter(index.changed_listing, listing_ids)):
            self._changed = index.locate(changed)
            listing_ids = list(filterfalse(index.changed_listing, listing_ids))
        rows = index.export_rows(listing_ids)
        rows.sort()
        self._exported = rows[rows.searchsorted(0) :]
        self.clusters = index.export.founders.take(self._exported)
        for market, (_, rows) in self._changed.items():
            self.clusters = np.append(self.clusters, market.facts["cluster"][rows])
        self.clusters.sort()

    def rows_in(self, market: Market) -> Array:
        first = market.profile.first
        start, stop = self._exported.searchsorted((first, first + market.profile.exported)).tolist()
        rows = self._exported[start:stop] - first if stop > start else NO_ROWS
        return np.append(rows, self._changed[market][1]) if market in self._changed else rows


class Scope:
    def __init__(
        self,
        cache: FeedCache,
        rates: Rates,
        market: str,
        trip: Trip,
        out: HomeSet,
        blocked_tags: Collection[str],
    ) -> None:
        self.cache, self.trip, self.out = cache, trip, out
        self.blocked_tags = frozenset(map(cache.tags.canonical, blocked_tags))
        self.market = cache.index.market(market) if market else None
        self._rates = rates
        self._filters: dict[Market, Filters | None] = {}
        self._refusal: CoviewError | None = None
        named = trip.find(TripCurrency)
        self.currency = named.code if named else None
        if PriceFilter in trip and not (market or named):
            if len(cache.currencies) > 1:
                raise InputError("the markets use several currencies, so name the trip's currency")
            self.currency = next(iter(cache.currencies), None)

    def filters(self, market: Market) -> Filters | None:
        """None for a market that cannot answer the trip, since what is unknown fails a filter."""
        if market not in self._filters:
            try:
                self._filters[market] = self._filters_for(market)
            except REFUSALS as refusal:
                self._filters[market] = None
                # Its traceback would make a cycle, and keep the markets in memory after a swap.
                self._refusal = self._refusal or refusal.with_traceback(None)
        return self._filters[market]

    def check_answered(self) -> None:
        """A trip that every market refused is a fault, and no empty feed."""
        if self._refusal and not any(self._filters.values()):
            raise self._refusal

    def _filters_for(self, market: Market) -> Filters:
        currency = self.currency or trip_currency(market, self.trip, None)
        search = prepare(Search(self.cache.index, market, self.trip, currency, self._rates), ())
        filters = search.filters._replace(excluded=self.out.rows_in(market))
        if not self.blocked_tags:
            return filters
        allowed = self.cache.tags.without(market, self.blocked_tags)
        if words := len(filters.within):
            allowed = allowed[:words] & filters.within
        return filters._replace(within=allowed)
