"""The response to a strip's request."""

import math
from functools import cache
from itertools import repeat

from coview.core.filters.dates import DatesFilter
from coview.core.filters.flexible import NO_SHIFT, FlexibleDates, first_shift
from coview.core.index.market import Market
from coview.core.parts import Array
from coview.core.ranking.fields import write_fields
from coview.core.ranking.fill import Filled
from coview.core.ranking.guesses import Guess
from coview.core.strip.plan import Plan
from coview.core.strip.shortfall import shortfall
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
    response, records = response_with(filled.slots), filled.slots.records
    response.eligible_count = filled.eligible_count
    response.snapshot_version = plan.home.index.snapshot_version
    response.request_id = plan.request_id
    _describe_trip(response.trip, plan, filled.guessed)
    if markets:
        for slot, market in zip(response.listings, markets, strict=True):
            slot.market = market.name
    if FlexibleDates in plan.request.trip:
        _give_dates(response, plan, records)
    if fields := plan.request.fields:
        homes = markets or repeat(plan.home.market)
        for slot, market, row in zip(
            response.listings, homes, records["row"].tolist(), strict=False
        ):
            write_fields(slot.fields, fields, plan.home.index, slot.listing_id, market, row)
    if len(records) < plan.query.count or not plan.query.count:
        why = shortfall(plan, len(records), filled.eligible_count, reach)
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


def _describe_trip(used: UsedTrip, plan: Plan, guessed: Guess) -> None:
    stated, trip = plan.request.stated, plan.request.trip
    used.MergeFromString(
        b"".join([one.message + _source(kind.source, kind in stated) for kind, one in trip.items()])
    )
    if plan.home.currency:
        used.currency = plan.home.currency
    if not used.guests and guessed.party > 0:
        used.guests, used.guests_source = int(guessed.party), SOURCE_GUESS
    if not (used.price_source or used.total_source) and (price := math.exp(guessed.log_price)) > 0:
        used.min_price = used.max_price = f"{price:.0f}" if price >= 10 else f"{price:.2f}"
        used.price_source = SOURCE_GUESS


@cache
def _source(field: str, is_stated: bool) -> bytes:
    used = UsedTrip()
    if field:
        setattr(used, field, SOURCE_REQUEST if is_stated else SOURCE_SESSION)
    return used.SerializeToString()
