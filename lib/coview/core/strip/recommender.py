"""The request. The server, `coview similar` and evaluation all call `Recommender.strip`."""

import itertools
import secrets
from collections.abc import Sequence
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from coview.core.catalogue.listing import MAX_ID_BYTES
from coview.core.catalogue.trip import Trip, read_trip
from coview.core.errors import InputError
from coview.core.index.filters import NO_ROWS, Filters, eligible, rows_of
from coview.core.index.index import Index
from coview.core.index.market import Market
from coview.core.kernels.compile import Direct
from coview.core.strip.caps import NO_CAP, Caps
from coview.core.strip.fill import Ask, Policy, fill_strip
from coview.core.strip.filtering import filters_for, trip_currency
from coview.core.strip.guesses import Leaning
from coview.core.strip.memory import RECENT_VIEWS, recall
from coview.core.strip.money import Rates
from coview.core.strip.response import describe_trip, shortfall
from coview.core.strip.settings import MarketCaps, StripSettings
from coview.v1.similar_pb2 import GetSimilarListingsRequest, GetSimilarListingsResponse

DEFAULT_COUNT = 10
MAX_COUNT = 100
MAX_RECENT_IDS = 1000
MAX_EXCLUDE_IDS = 10_000

_fill_strip = Direct(fill_strip)


class Plan(NamedTuple):
    """A request, checked and put in the terms of the anchor's market."""

    request_id: str
    session_id: str
    anchor_id: str
    market: Market
    stated: Trip
    trip: Trip
    currency: str | None
    filters: Filters
    ask: Ask
    # What to store for the session's next request, or None if nothing has changed.
    memory: bytes | None


class Strip(NamedTuple):
    response: GetSimilarListingsResponse
    plan: Plan
    # The response's listings as `slots.write_slots` wrote them, and how many they are.
    slots: bytes
    shown: int
    eligible_count: int

    @property
    def memory(self) -> bytes | None:
        return self.plan.memory


class Recommender:
    def __init__(self, settings: StripSettings, *, shows: bool = True) -> None:
        """`shows=False` is an experiment's arm with no strip."""
        self.rates = Rates(settings.rates)
        self._shows = shows
        self._policy = _policy(settings, MarketCaps())
        self._policies = {
            name: _policy(settings, own) for name, own in settings.market_caps.items()
        }
        self._explore_all_below = (
            settings.explore_all_share * 2**20 if settings.explore_slots else 0
        )
        self._request_ids = map(f"{secrets.token_hex(8)}-{{:x}}".format, itertools.count())

    def strip(
        self, index: Index, request: GetSimilarListingsRequest, memory: bytes | None = None
    ) -> Strip:
        """`memory` is what the last strip of the request's session asked to have stored."""
        return self.fill(index, self.plan(index, request, memory))

    def fill(self, index: Index, plan: Plan) -> Strip:
        request_id, _, _, market, stated, trip, currency, filters, ask, _ = plan
        wire, shown, eligible_count, price, party = _fill_strip.call(
            market.columns, index.links, filters, ask, self.policy(market)
        )
        slots = wire.tobytes()
        response = GetSimilarListingsResponse.FromString(slots)
        response.eligible_count = eligible_count
        response.snapshot_version = index.snapshot_version
        response.request_id = request_id
        describe_trip(response.trip, stated, trip, currency, price, party)
        if not self._shows:
            response.shortfall = "This visitor's arm of the experiment has no strip."
        elif shown < ask.count:
            response.shortfall = shortfall(market, filters, shown, eligible_count)
        return Strip(response, plan, slots, shown, eligible_count)

    def eligible(self, index: Index, request: GetSimilarListingsRequest) -> list[str]:
        """The ids that `eligible_count` counts."""
        plan = self.plan(index, request, None)
        rows = rows_of(eligible(plan.market.columns, plan.filters)).tolist()
        return [plan.market.listing_id(row) for row in rows if row != plan.ask.anchor]

    def policy(self, market: Market) -> Policy:
        return self._policies.get(market.name, self._policy)

    def plan(
        self,
        index: Index,
        request: GetSimilarListingsRequest,
        memory: bytes | None,
        request_id: str = "",
    ) -> Plan:
        anchor_id, session_id = request.anchor_id.strip(), request.session_id
        count = request.count or DEFAULT_COUNT
        if not anchor_id:
            raise InputError("anchor_id is required")
        if not 0 < count <= MAX_COUNT:
            raise InputError(f"count must be from 1 to {MAX_COUNT}, not {count}")
        if len(session_id) > MAX_ID_BYTES or len(request.visitor_id) > MAX_ID_BYTES:
            raise InputError(f"session_id and visitor_id may have {MAX_ID_BYTES} characters")
        aliases = index.export.amenity_aliases
        trip = stated = read_trip(request.trip, aliases)
        market, anchor = index.find(anchor_id)

        viewed_ids: list[str] = []
        if given := request.recent_listing_ids:
            viewed_ids = _ids(given, "recent_listing_ids", MAX_RECENT_IDS)[-RECENT_VIEWS:]
        if session_id:
            trip, viewed_ids, memory = recall(
                memory, market, stated, anchor_id, viewed_ids, aliases
            )
        recent = index.rows_in(market, viewed_ids) if viewed_ids else NO_ROWS
        excluded = NO_ROWS
        if given := request.exclude_ids:
            excluded = index.rows_in(market, _ids(given, "exclude_ids", MAX_EXCLUDE_IDS))

        currency = trip_currency(market, trip, anchor)
        filters = filters_for(index, market, trip, currency, self.rates, anchor, excluded)
        leaning = Leaning(
            0.0 if trip.min_price or trip.max_price else index.snapshot.price_weight,
            0.0 if trip.guests else index.snapshot.party_weight,
            self.rates.log_rates(currency, market.currencies),
        )
        request_id = request_id or next(self._request_ids)
        draw = xxh3_64_intdigest(f"{anchor_id}\n{session_id or request_id}".encode())
        explore_all = draw & 0xFFFFF < self._explore_all_below
        ask = Ask(anchor, recent, count * self._shows, leaning, draw >> 20, explore_all)
        memory = memory if session_id else None
        return Plan(
            request_id, session_id, anchor_id, market, stated, trip, currency, filters, ask, memory
        )


def _ids(given: Sequence[str], field: str, limit: int) -> list[str]:
    if len(given) > limit:
        raise InputError(f"{field} may hold {limit:,} ids, not {len(given):,}")
    # No listing has a longer id, and a session's memory must stay small.
    return [listing_id.strip()[: MAX_ID_BYTES + 1] for listing_id in given]


def _policy(settings: StripSettings, own: MarketCaps) -> Policy:
    chosen = settings.model_copy(update=own.model_dump(exclude_none=True))
    caps = Caps(chosen.host_cap or NO_CAP, chosen.nearby_cap or NO_CAP, float(chosen.nearby_metres))
    return Policy(caps, float(settings.diversity), settings.explore_slots)
