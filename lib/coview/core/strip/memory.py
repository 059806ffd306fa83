"""What a session has stated and viewed, carried from one request to the next."""

from collections.abc import Mapping
from typing import NamedTuple

from coview.core.catalogue.trip import Trip, read_trip
from coview.core.days import date_text
from coview.core.index.market import Market
from coview.internal.memory_pb2 import SessionMemory
from coview.v1 import similar_pb2

FORMAT = 1
RECENT_VIEWS = 20
_MARKETS = 10


class Recalled(NamedTuple):
    trip: Trip
    viewed_ids: list[str]
    # What to store for the next request, or None if that has not changed.
    memory: bytes | None


def recall(
    stored: bytes | None,
    market: Market,
    stated: Trip,
    anchor_id: str,
    viewed_ids: list[str],
    aliases: Mapping[str, str],
) -> Recalled:
    """Complete a trip and the recent views from a session's memory."""
    memory = SessionMemory.FromString(stored or b"")
    if memory.format != FORMAT:
        memory = SessionMemory(format=FORMAT)

    trips = memory.trips
    entry = next((entry for entry in trips if entry.market == market.name), None)
    before = read_trip(entry.trip, aliases) if entry else Trip()
    trip = _completed(stated, before, market.today()) if entry else stated
    if trip != before:
        if entry is None:
            del trips[: 1 - _MARKETS]
            entry = trips.add(market=market.name)
        entry.ClearField("trip")
        write_trip(entry.trip, trip)

    views = memory.viewed_ids
    if viewed_ids:
        views[:] = viewed_ids
    # A refresh of the same page is not another view.
    if not views or views[-1] != anchor_id:
        views.append(anchor_id)
    del views[: -RECENT_VIEWS - 1]
    updated = memory.SerializeToString()
    return Recalled(trip, views[:-1], None if updated == stored else updated)


def _completed(stated: Trip, before: Trip, today: int) -> Trip:
    dates = stated if stated.nights or before.check_in < today else before
    budget = stated if stated.min_price or stated.max_price else before
    priced = budget.min_price or budget.max_price
    return Trip(
        dates.check_in,
        dates.nights,
        stated.guests or before.guests,
        budget.min_price,
        budget.max_price,
        budget.currency if priced else stated.currency,
        stated.amenities or before.amenities,
    )


def write_trip(message: similar_pb2.Trip | similar_pb2.UsedTrip, trip: Trip) -> None:
    check_in, nights, guests, min_price, max_price, currency, amenities = trip
    if nights:
        message.check_in, message.check_out = date_text(check_in), date_text(check_in + nights)
    if guests:
        message.guests = guests
    if min_price:
        message.min_price = min_price
    if max_price:
        message.max_price = max_price
    if currency:
        message.currency = currency
    if amenities:
        message.amenities.extend(amenities)
