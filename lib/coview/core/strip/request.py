"""A strip's request, checked and completed from the session's memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from coview.core.catalogue.listing import MAX_ID_BYTES
from coview.core.errors import InputError
from coview.core.filters.excluded import read_ids
from coview.core.filters.filter import Filter, Trip
from coview.core.filters.fused import read_trip, request_filters
from coview.core.index.index import Index
from coview.core.index.market import Market
from coview.core.ranking.fields import CardField, read_fields
from coview.core.ranking.slots import read_count
from coview.core.strip.memory import RECENT_VIEWS, open_memory, recall_trip, recall_views
from coview.v1.similar_pb2 import SURFACE_AFTER_BOOKING, GetSimilarListingsRequest, Surface

MAX_RECENT_IDS = 1000
# As the log and the command line name them, by their numbers.
SURFACES = tuple(name.removeprefix("SURFACE_").lower() for name in Surface.keys())  # noqa: SIM118


@dataclass(slots=True)
class StripRequest:
    anchor_id: str
    # The anchor's market, and its row there.
    market: Market
    anchor: int
    surface: Surface.ValueType
    count: int
    session_id: str
    # What this request states, and that completed by the session.
    stated: Trip
    trip: Trip
    # Those that are no part of the trip.
    filters: list[Filter]
    fields: Sequence[CardField]
    viewed_ids: list[str]
    # What to store for the session's next request, or None if nothing has changed.
    memory: bytes | None


def read_request(
    index: Index, message: GetSimilarListingsRequest, stored: bytes | None
) -> StripRequest:
    anchor_id, session_id, surface = message.anchor_id.strip(), message.session_id, message.surface
    if not 0 <= surface < len(SURFACES):
        raise InputError(f"surface must be one of {', '.join(Surface.keys())}, not {surface}")
    if not anchor_id:
        raise InputError("anchor_id is required")
    if len(session_id) > MAX_ID_BYTES or len(message.visitor_id) > MAX_ID_BYTES:
        raise InputError(f"session_id and visitor_id may have {MAX_ID_BYTES} characters")
    count, filters = read_count(message.count), request_filters(message)
    trip = stated = read_trip(message.trip, index)
    market, anchor = index.find(anchor_id)
    viewed_ids, changed = [], None
    if given := message.recent_listing_ids:
        viewed_ids = read_ids(given, "recent_listing_ids", MAX_RECENT_IDS)[-RECENT_VIEWS:]
    if session_id:
        memory = open_memory(stored)
        viewed_ids = recall_views(memory, anchor_id, viewed_ids)
        if message.forget_trip:
            del memory.trips[:]
        # After a booking the trip is another than the one that the session stated here.
        if surface != SURFACE_AFTER_BOOKING:
            trip = recall_trip(memory, index, market, stated)
        if (changed := memory.SerializeToString()) == stored:
            changed = None
    return StripRequest(
        anchor_id,
        market,
        anchor,
        surface,
        count,
        session_id,
        stated,
        trip,
        filters,
        read_fields(message.fields, index),
        viewed_ids,
        changed,
    )
