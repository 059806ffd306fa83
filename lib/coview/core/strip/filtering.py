"""From a trip to the filters of one market, refusing what its data cannot answer."""

import difflib

from coview.core.catalogue.trip import Trip
from coview.core.days import date_of
from coview.core.errors import InputError, MissingDataError
from coview.core.index.filters import NO_BOUNDS, NO_WORDS, Filters
from coview.core.index.index import Index
from coview.core.index.layout import NEVER
from coview.core.index.market import Market
from coview.core.index.stays import SOON_NIGHTS
from coview.core.parts import Array
from coview.core.strip.money import Rates


def trip_currency(market: Market, trip: Trip, anchor: int | None) -> str | None:
    """The one named, else the anchor's, else the market's commonest."""
    currencies = market.currencies
    if trip.currency or not currencies:
        return trip.currency or None
    if len(currencies) == 1 or anchor is None:
        return currencies[0]
    return currencies[int(market.facts[anchor]["currency"])]


def filters_for(
    index: Index,
    market: Market,
    trip: Trip,
    currency: str | None,
    rates: Rates,
    anchor: int | None,
    excluded: Array,
) -> Filters:
    check_in, nights, guests, min_price, max_price, _, amenities = trip
    profile, today = market.profile, market.today()
    if profile.calendar_end is not None and profile.calendar_end <= today:
        raise _calendar_ran_out(index, market, profile.calendar_end)

    soon_nights = 0
    if nights:
        if check_in < today:
            raise InputError(
                f"check_in ({date_of(check_in)}) is past: it is {date_of(today)} in {market.name}"
            )
        if profile.calendar_end is None:
            raise _lacks(market, "calendar or blocks", "dates")
    elif profile.has_calendar:
        soon_nights = SOON_NIGHTS if anchor is None else soon_nights_for(market, anchor)

    if guests and not profile.has_capacities:
        raise _lacks(market, "capacities", "guests")
    bounds: Array | None = NO_BOUNDS
    if min_price or max_price:
        bounds = rates.bounds(min_price, max_price, currency, market.currencies)
    if bounds is None:
        raise _cannot_compare(market, currency)
    within = _with_amenities(index, market, amenities) if amenities else NO_WORDS
    return Filters(check_in, nights, soon_nights, guests, bounds, within, excluded)


def soon_nights_for(market: Market, anchor: int) -> int:
    return min(max(SOON_NIGHTS, int(market.arrays.stays[anchor]["minimum"])), NEVER - 1)


def _with_amenities(index: Index, market: Market, names: tuple[str, ...]) -> Array:
    if not market.profile.has_amenities:
        raise _lacks(market, "amenities", "amenities")
    for name in names:
        if name not in index.amenities:
            close = difflib.get_close_matches(name[:60], index.amenities.common, n=1, cutoff=0.75)
            hint = f"; did you mean {close[0]!r}?" if close else ""
            raise InputError(f"no listing has the amenity {name!r}{hint}")
    return market.with_amenities(names)


def _lacks(market: Market, what: str, asked: str) -> MissingDataError:
    return MissingDataError(
        f"{market.name} has no {what}, so it cannot be filtered by {asked}. "
        f"Leave that out of the trip, or build with {what}."
    )


def _cannot_compare(market: Market, currency: str | None) -> MissingDataError:
    if not market.currencies:
        return _lacks(market, "prices", "price")
    if market.currencies == (None,):
        return MissingDataError(
            f"the prices of {market.name} have no currency, so they cannot be compared with "
            f"{currency}. Leave the currency out of the trip, or build with --currency."
        )
    used = ", ".join(filter(None, market.currencies))
    return MissingDataError(
        f"{market.name} is priced in {used}, and there is no rate from {currency}. "
        "Add both currencies to `rates` in coview.toml."
    )


def _calendar_ran_out(index: Index, market: Market, end: int) -> MissingDataError:
    start = index.export.day_to_try(market.name)
    return MissingDataError(
        f"the calendar of {market.name} ran out on {date_of(end - 1)}. Publish a newer export, "
        f"or pass --today {date_of(start)} to try this one."
    )
