"""What a session has stated and viewed, carried from one request to the next."""

from coview.core.errors import InputError
from coview.core.filters.currency import TripCurrency
from coview.core.filters.filter import Trip
from coview.core.filters.fused import read_trip
from coview.core.filters.price import PriceFilter
from coview.core.filters.total import TotalFilter
from coview.core.index.index import Index
from coview.core.index.market import Market
from coview.internal.memory_pb2 import SessionMemory
from coview.v1 import similar_pb2

FORMAT = 1
RECENT_VIEWS = 20
_MARKETS = 10


def open_memory(stored: bytes | None) -> SessionMemory:
    memory = SessionMemory.FromString(stored or b"")
    return memory if memory.format == FORMAT else SessionMemory(format=FORMAT)


def recall_trip(memory: SessionMemory, index: Index, market: Market, stated: Trip) -> Trip:
    """Complete a trip from what was last stated in a market, and remember the result."""
    entry = next((entry for entry in memory.trips if entry.market == market.name), None)
    before, today = _remembered(entry.trip, index) if entry else Trip(), market.today()
    if before is stated:
        # As on most pages. `read_trip` gives one Trip for the same bytes.
        return stated
    trip = Trip(stated)
    for kind, one in before.items():
        # A trip that states anything states all its filters, so one that was removed is gone.
        if (kind.is_sticky or not stated) and not one.is_past(before, today):
            trip.setdefault(kind, one)
    if TripCurrency not in stated and PriceFilter not in trip and TotalFilter not in trip:
        trip.pop(TripCurrency, None)
    if entry is None and trip:
        del memory.trips[: 1 - _MARKETS]
        entry = memory.trips.add(market=market.name)
    if entry:
        entry.trip.ParseFromString(b"".join([one.message for one in trip.values()]))
    return trip


def _remembered(stored: similar_pb2.Trip, index: Index) -> Trip:
    """A condition is forgotten once the export no longer has its attribute."""
    try:
        return read_trip(stored, index)
    except InputError:
        for place in reversed(range(len(stored.where))):
            try:
                read_trip(similar_pb2.Trip(where=[stored.where[place]]), index)
            except InputError:
                del stored.where[place]
        return read_trip(stored, index)


def recall_views(memory: SessionMemory, anchor_id: str, viewed_ids: list[str]) -> list[str]:
    """The views before the anchor: those given, or else those remembered."""
    views = memory.viewed_ids
    if viewed_ids:
        views[:] = viewed_ids
    # A refresh of the same page is not another view.
    if not views or views[-1] != anchor_id:
        views.append(anchor_id)
    del views[: -RECENT_VIEWS - 1]
    return views[:-1]
