"""What a session has stated and viewed, carried from one request to the next."""

from coview.core.filters.currency import TripCurrency
from coview.core.filters.filter import Trip
from coview.core.filters.fused import read_trip
from coview.core.filters.price import PriceFilter
from coview.core.index.index import Index
from coview.core.index.market import Market
from coview.internal.memory_pb2 import SessionMemory

FORMAT = 1
RECENT_VIEWS = 20
_MARKETS = 10


def open_memory(stored: bytes | None) -> SessionMemory:
    memory = SessionMemory.FromString(stored or b"")
    return memory if memory.format == FORMAT else SessionMemory(format=FORMAT)


def recall_trip(memory: SessionMemory, index: Index, market: Market, stated: Trip) -> Trip:
    """Complete a trip from what was last stated in a market, and remember the result."""
    entry = next((entry for entry in memory.trips if entry.market == market.name), None)
    before = read_trip(entry.trip, index) if entry else Trip()
    today = market.today()
    trip = Trip({kind: one for kind, one in before.items() if not one.is_past(before, today)})
    if PriceFilter in stated or PriceFilter not in trip:
        trip.pop(TripCurrency, None)
    trip = Trip(trip | stated | {kind: trip[kind] for kind in trip.keys() & {TripCurrency}})
    if entry is None and trip:
        del memory.trips[: 1 - _MARKETS]
        entry = memory.trips.add(market=market.name)
    if entry:
        entry.trip.ParseFromString(b"".join([one.message for one in trip.values()]))
    return trip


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
