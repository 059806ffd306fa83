"""A request, checked and put in the terms of the markets that it searches."""

from typing import NamedTuple

from coview.core.catalogue.trip import Trip
from coview.core.index.filters import Filters
from coview.core.index.market import Market
from coview.core.model.session.model import SessionModel
from coview.core.model.session.views import Session
from coview.core.strip.cross_market.legs import Leg
from coview.core.strip.fill import Ask
from coview.v1.similar_pb2 import SURFACE_LISTING_PAGE, Surface

# As the log and the command line name them, by their numbers.
SURFACES = tuple(name.removeprefix("SURFACE_").lower() for name in Surface.keys())  # noqa: SIM118


class Plan(NamedTuple):
    request_id: str
    session_id: str
    anchor_id: str
    # The anchor's.
    market: Market
    stated: Trip
    trip: Trip
    currency: str | None
    filters: Filters
    ask: Ask
    # What to store for the session's next request, or None if nothing has changed.
    memory: bytes | None
    surface: Surface.ValueType = SURFACE_LISTING_PAGE
    # None where the anchor alone is the query.
    query: tuple[SessionModel, Session] | None = None
    # On a surface that looks beyond the anchor's market: the markets that it searches instead.
    legs: list[Leg] | None = None

    def searched(self) -> list[tuple[Market, Filters]]:
        if self.legs is None:
            return [(self.market, self.filters)]
        return [(leg.market, leg.filters) for leg in self.legs]
