"""The response to a strip's request."""

import math
from functools import cache, lru_cache

from coview.core.filters.dates import DatesFilter
from coview.core.filters.filter import Trip
from coview.core.filters.flexible import NO_SHIFT, FlexibleDates, first_shift
from coview.core.filters.guests import GuestsFilter
from coview.core.filters.price import PriceFilter
from coview.core.filters.total import TotalFilter
from coview.core.index.market import Market
from coview.core.parts import Array
from coview.core.ranking.fields import card_fields
from coview.core.strip.fill import Filled
from coview.core.strip.plan import Plan
from coview.core.strip.shortfall import shortfall
from coview.core.strip.wire import extended
from coview.v1.similar_pb2 import (
    SOURCE_GUESS,
    SOURCE_REQUEST,
    SOURCE_SESSION,
    SURFACE_AFTER_BOOKING,
    GetSimilarListingsResponse,
    UsedTrip,
)

_parse = GetSimilarListingsResponse.FromString


def respond(
    plan: Plan, filled: Filled, markets: list[Market] | None, reach: float
) -> GetSimilarListingsResponse:
    """`markets` are the slots' own, if they are not the anchor's."""
    request, home, (slots, wire, eligible_count, guessed) = plan.request, plan.home, filled
    trip, shown = request.trip, slots.size
    if request.fields:
        homes, rows = markets or [home.market] * shown, slots.records["row"].tolist()
        wire = extended(wire, card_fields(request.fields, home.index, homes, rows))
    known = _described(trip, request.stated) + _stamp(home.currency, home.index.snapshot_version)
    response = _parse(wire + known)
    response.eligible_count, response.request_id = eligible_count, plan.request_id
    if GuestsFilter not in trip and guessed.party > 0:
        used = response.trip
        used.guests, used.guests_source = int(guessed.party), SOURCE_GUESS
    if PriceFilter not in trip and TotalFilter not in trip and not math.isnan(guessed.log_price):
        used, price = response.trip, math.exp(guessed.log_price)
        used.min_price = used.max_price = f"{price:.0f}" if price >= 10 else f"{price:.2f}"
        used.price_source = SOURCE_GUESS
    if markets:
        for slot, market in zip(response.listings, markets, strict=True):
            slot.market = market.name
    if FlexibleDates in trip:
        _give_dates(response, plan, slots.records)
    if shown < plan.query.count or not plan.query.count:
        why = shortfall(plan, shown, filled.eligible_count, reach)
        response.shortfall_code, response.shortfall = why
    return response


def _give_dates(response: GetSimilarListingsResponse, plan: Plan, records: Array) -> None:
    request = plan.request
    dates, flexible = request.trip.find(DatesFilter), request.trip.find(FlexibleDates)
    if not (dates and flexible):
        return
    for slot, shift in zip(response.listings, records["shift"].tolist(), strict=True):
        if shift:
            slot.check_in, slot.check_out = dates.shifted(shift)
    # After a booking the dates are those of another trip.
    if request.surface != SURFACE_AFTER_BOOKING:
        stay = dates.check_in, dates.nights
        shift = first_shift(request.market.columns, request.anchor, *stay, flexible.days)
        if shift not in (0, NO_SHIFT):
            response.anchor_check_in, response.anchor_check_out = dates.shifted(shift)


def _described(trip: Trip, stated: Trip) -> bytes:
    """A response that has only the trip, and where each of its filters came from."""
    if trip is stated and trip.described is not None:
        return trip.described
    used = b"".join(
        [one.message + _source(kind.source, kind in stated) for kind, one in trip.items()]
    )
    described = GetSimilarListingsResponse(trip=UsedTrip.FromString(used)).SerializeToString()
    if trip is stated:
        trip.described = described
    return described


@cache
def _source(field: str, is_stated: bool) -> bytes:
    used = UsedTrip()
    if field:
        setattr(used, field, SOURCE_REQUEST if is_stated else SOURCE_SESSION)
    return used.SerializeToString()


@lru_cache(maxsize=1024)
def _stamp(currency: str | None, snapshot_version: str) -> bytes:
    trip = UsedTrip(currency=currency or "")
    return GetSimilarListingsResponse(
        trip=trip, snapshot_version=snapshot_version
    ).SerializeToString()
