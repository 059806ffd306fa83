"""What a response says besides its listings."""

from coview.core.catalogue.trip import Trip
from coview.core.days import date_of
from coview.core.index.filters import Filters, eligible
from coview.core.index.market import Market
from coview.core.strip.memory import write_trip
from coview.core.strip.plan import Plan
from coview.v1.similar_pb2 import (
    SOURCE_GUESS,
    SOURCE_REQUEST,
    SOURCE_SESSION,
    SURFACE_AFTER_BOOKING,
    UsedTrip,
)


def describe_trip(
    used: UsedTrip, stated: Trip, trip: Trip, currency: str | None, price: float, party: float
) -> None:
    """`price` and `party` are the guesses, or NaN."""
    write_trip(used, trip)
    if currency:
        used.currency = currency
    if trip.nights:
        used.dates_source = SOURCE_REQUEST if stated.nights else SOURCE_SESSION
    if trip.guests:
        used.guests_source = SOURCE_REQUEST if stated.guests else SOURCE_SESSION
    elif party > 0:
        used.guests, used.guests_source = int(party), SOURCE_GUESS
    if trip.min_price or trip.max_price:
        now = stated.min_price or stated.max_price
        used.price_source = SOURCE_REQUEST if now else SOURCE_SESSION
    elif price > 0:
        used.min_price = used.max_price = f"{price:.0f}" if price >= 10 else f"{price:.2f}"
        used.price_source = SOURCE_GUESS
    if trip.amenities:
        used.amenities_source = SOURCE_REQUEST if stated.amenities else SOURCE_SESSION


def shortfall(plan: Plan, shown: int, eligible_count: int, reach: float) -> str:
    """`reach` is how far a nearby destination may be."""
    if eligible_count > shown:
        return (
            f"Only {eligible_count} other listings pass the filters, and {eligible_count - shown} "
            "of them are twins or over a cap on hosts or places."
        )
    if eligible_count:
        passing = "listing passes" if eligible_count == 1 else "listings pass"
        return f"Only {eligible_count} other {passing} the filters."
    if searched := plan.searched():
        return " ".join(_why_none(market, filters) for market, filters in searched)
    if plan.surface == SURFACE_AFTER_BOOKING:
        return (
            f"There is no market but {plan.market.name} and its neighbours, whose homes are "
            "substitutes for the booked trip."
        )
    return (
        f"No other market is known to lie within {reach:g} km of {plan.market.name}. That takes "
        "listings with coordinates, or sessions that view both markets."
    )


def _why_none(market: Market, filters: Filters) -> str:
    end = market.profile.calendar_end
    if filters.nights and end is not None and filters.check_in + filters.nights > end:
        return f"The calendar of {market.name} is known only until {date_of(end - 1)}."
    dates_alone = Filters(filters.check_in, filters.nights, filters.soon_nights)
    if (filters.nights or filters.soon_nights) and not eligible(market.columns, dates_alone).any():
        when = "for these dates" if filters.nights else "soon"
        return f"{market.name} is sold out: no listing can be booked {when}."
    return f"No other listing in {market.name} passes the filters."
