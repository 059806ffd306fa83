"""What one page may draw on: the strip's own filters, in any market, less what must stay out."""

from collections.abc import Collection, Sequence
from itertools import filterfalse

import numpy as np

from coview.core.catalogue.trip import Trip
from coview.core.errors import CoviewError, InputError, MissingDataError
from coview.core.feed.survey import Survey
from coview.core.index.filters import NO_ROWS, Filters
from coview.core.index.index import Index
from coview.core.index.market import Market
from coview.core.parts import Array
from coview.core.strip.filtering import filters_for, trip_currency
from coview.core.strip.money import Rates


class Homes:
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
        survey: Survey,
        rates: Rates,
        market: str,
        trip: Trip,
        out: Homes,
        blocked_tags: Collection[str],
    ) -> None:
        self.survey, self.trip, self.out = survey, trip, out
        self.blocked_tags = frozenset(map(survey.tags.canonical, blocked_tags))
        self.market = survey.index.market(market) if market else None
        self._rates = rates
        self._filters: dict[Market, Filters | None] = {}
        self._refusal: CoviewError | None = None
        priced = trip.min_price or trip.max_price
        if priced and not (market or trip.currency):
            if len(survey.currencies) > 1:
                raise InputError("the markets use several currencies, so name the trip's currency")
            self.trip = trip._replace(currency=next(iter(survey.currencies), None) or "")

    def filters(self, market: Market) -> Filters | None:
        """None for a market that cannot answer the trip, since what is unknown fails a filter."""
        if market not in self._filters:
            try:
                self._filters[market] = self._filters_for(market)
            except (InputError, MissingDataError) as refusal:
                known = self.survey.index.amenities
                if isinstance(refusal, InputError) and not all(
                    name in known for name in self.trip.amenities
                ):
                    raise
                self._filters[market] = None
                # Its traceback would make a cycle, and keep the markets in memory after a swap.
                self._refusal = self._refusal or refusal.with_traceback(None)
        return self._filters[market]

    def check_answered(self) -> None:
        """A trip that every market refused is a fault, and no empty feed."""
        if self._refusal and not any(self._filters.values()):
            raise self._refusal

    def _filters_for(self, market: Market) -> Filters:
        index, trip, excluded = self.survey.index, self.trip, self.out.rows_in(market)
        currency = trip_currency(market, trip, None)
        filters = filters_for(index, market, trip, currency, self._rates, None, excluded)
        if not self.blocked_tags:
            return filters
        allowed = self.survey.tags.without(market, self.blocked_tags)
        if words := len(filters.within):
            allowed = allowed[:words] & filters.within
        return filters._replace(within=allowed)
