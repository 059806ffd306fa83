"""The response to a strip's request."""

import math
from functools import cache

from coview.core.days import date_of
from coview.core.filters.filter import Search
from coview.core.filters.fused import Filters, eligible
from coview.core.index.market import Market
from coview.core.ranking.fill import Filled
from coview.core.ranking.guesses import Guess
from coview.core.strip.plan import Plan
from coview.core.strip.wire import response_with
from coview.v1.similar_pb2 import (
    SOURCE_GUESS,
    SOURCE_REQUEST,
    SOURCE_SESSION,
    SURFACE_AFTER_BOOKING,
    GetSimilarListingsResponse,
    UsedTrip,
)


def respond(
    plan: Plan, filled: Filled, markets: list[Market] | None, reach: float
) -> GetSimilarListingsResponse:
    """`markets` are the slots' own, if they are not the anchor's."""
    response, shown = response_with(filled.slots), len(filled.slots.records)
    if markets:
        for slot, market in zip(response.listings, markets, strict=True):
            slot.market = market.name
    response.eligible_count = filled.eligible_count
    response.snapshot_version = plan.home.index.snapshot_version
    response.request_id = plan.request_id
    _describe_trip(response.trip, plan, filled.guessed)
    if not plan.query.count:
        response.shortfall = "This visitor's arm of the experiment has no strip."
    elif shown < plan.query.count:
        response.shortfall = _shortfall(plan, shown, filled.eligible_count, reach)
    return response


def _describe_trip(used: UsedTrip, plan: Plan, guessed: Guess) -> None:
    stated, trip = plan.request.stated, plan.request.trip
    used.MergeFromString(
        b"".join([one.message + _source(kind.source, kind in stated) for kind, one in trip.items()])
    )
    if plan.home.currency:
        used.currency = plan.home.currency
    if not used.guests and guessed.party > 0:
        used.guests, used.guests_source = int(guessed.party), SOURCE_GUESS
    if not used.price_source and (price := math.exp(guessed.log_price)) > 0:
        used.min_price = used.max_price = f"{price:.0f}" if price >= 10 else f"{price:.2f}"
        used.price_source = SOURCE_GUESS


@cache
def _source(field: str, is_stated: bool) -> bytes:
    used = UsedTrip()
    if field:
        setattr(used, field, SOURCE_REQUEST if is_stated else SOURCE_SESSION)
    return used.SerializeToString()


def _shortfall(plan: Plan, shown: int, eligible_count: int, reach: float) -> str:
    """`reach` is how far a nearby destination may be."""
    if eligible_count > shown:
        return (
            f"Only {eligible_count} other listings pass the filters, and {eligible_count - shown} "
            "of them are twins or over a cap on hosts or places."
        )
    if eligible_count:
        passing = "listing passes" if eligible_count == 1 else "listings pass"
        return f"Only {eligible_count} other {passing} the filters."
    if searches := plan.searches():
        return " ".join(map(_why_none, searches))
    if plan.request.surface == SURFACE_AFTER_BOOKING:
        return (
            f"There is no market but {plan.home.market.name} and its neighbours, whose homes are "
            "substitutes for the booked trip."
        )
    return (
        f"No other market is known to lie within {reach:g} km of {plan.home.market.name}. "
        "That takes listings with coordinates, or sessions that view both markets."
    )


def _why_none(search: Search) -> str:
    market, filters = search.market, search.filters
    end = market.profile.calendar_end
    if filters.nights and end is not None and filters.check_in + filters.nights > end:
        return f"The calendar of {market.name} is known only until {date_of(end - 1)}."
    dates_alone = Filters(
        check_in=filters.check_in, nights=filters.nights, soon_nights=filters.soon_nights
    )
    if (filters.nights or filters.soon_nights) and not eligible(market.columns, dates_alone).any():
        when = "for these dates" if filters.nights else "soon"
        return f"{market.name} is sold out: no listing can be booked {when}."
    return f"No other listing in {market.name} passes the filters."
