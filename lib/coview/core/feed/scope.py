"""What one page may draw on: the strip's own filters, in any market, less what must stay out."""

from collections.abc import Collection, Sequence
from copy import copy
from functools import reduce
from itertools import filterfalse, islice

import numpy as np

from coview.core.errors import CoviewError, InputError
from coview.core.feed.cache import FeedCache
from coview.core.filters.bookable_soon import widen
from coview.core.filters.currency import TripCurrency, trip_currency
from coview.core.filters.filter import Filter, Search, Trip, unmatched
from coview.core.filters.fused import REFUSALS, Filters, prepare
from coview.core.filters.money import Rates
from coview.core.filters.price import PriceFilter
from coview.core.filters.rules import BoundRule
from coview.core.filters.total import TotalFilter
from coview.core.index.index import Index
from coview.core.index.market import Market
from coview.core.index.masks import NO_ROWS, both
from coview.core.parts import Array

# A shortfall looks at so many markets.
_NAMED_MARKETS = 20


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
        others: Sequence[Filter],
    ) -> None:
        self.cache, self.trip, self.out = cache, trip, out
        self.blocked_tags = frozenset(map(cache.tags.canonical, blocked_tags))
        self.market = cache.index.market(market) if market else None
        self._rates, self._others = rates, others
        self._pin: BoundRule | None = None
        self._any_season = False
        self._searches: dict[Market, Search | None] = {}
        self._refusal: CoviewError | None = None
        named = trip.find(TripCurrency)
        self.currency = named.code if named else None
        if (PriceFilter in trip or TotalFilter in trip) and not (market or named):
            if len(cache.currencies) > 1:
                raise InputError("the markets use several currencies, so name the trip's currency")
            self.currency = next(iter(cache.currencies), None)

    def filters(self, market: Market) -> Filters | None:
        """None for a market that cannot answer the trip, since what is unknown fails a filter."""
        if market not in self._searches:
            try:
                self._searches[market] = self._search(market)
            except REFUSALS as refusal:
                self._searches[market] = None
                # Its traceback would make a cycle, and keep the markets in memory after a swap.
                self._refusal = self._refusal or refusal.with_traceback(None)
        search = self._searches[market]
        return search.filters if search else None

    def pinned_by(self, rule: BoundRule) -> "Scope":
        """Only the homes that a rule could pin."""
        narrower = copy(self)
        narrower._pin, narrower._searches = rule, {}
        return narrower

    def widen(self) -> bool:
        """Admit the homes that are out of season too. False if that changes nothing."""
        self._any_season = True
        return sum(map(widen, filter(None, self._searches.values()))) > 0

    def boosts(self, market: Market, rows: Array) -> Array:
        """What the rules add to each row's score."""
        total, filters = np.zeros(len(rows)), self.filters(market)
        for mask, effect in zip(filters.favoured, filters.effects, strict=True) if filters else ():
            flags = np.unpackbits(mask.view(np.uint8), bitorder="little")
            total += effect["boost"] * flags.take(rows, mode="clip")
        return total

    def unmatched(self) -> str:
        """The values that the trip asks for, and that none of the markets searched has."""
        texts = list(map(unmatched, islice(filter(None, self._searches.values()), _NAMED_MARKETS)))
        return texts[0] if texts and all(texts) else ""

    def check_answered(self) -> None:
        """A trip that every market refused is a fault, and no empty feed."""
        if self._refusal and not any(self._searches.values()):
            raise self._refusal

    def _search(self, market: Market) -> Search:
        currency = self.currency or trip_currency(market, self.trip, None)
        search = Search(self.cache.index, market, self.trip, currency, self._rates)
        within = prepare(search, self._others).filters.within
        masks = [within] if len(within) else []
        if self.blocked_tags:
            masks.append(self.cache.tags.without(market, self.blocked_tags))
        if self._pin:
            masks.append(self._pin.where.mask(market, None))
        search.filters = search.filters._replace(
            excluded=self.out.rows_in(market), within=reduce(both, masks) if masks else within
        )
        if self._any_season:
            widen(search)
        return search
