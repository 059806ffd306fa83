"""The request. The server, `coview similar` and evaluation all call `Recommender.strip`."""

import itertools
import math
import secrets
from collections.abc import Sequence
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from coview.core.catalogue.listing import MAX_ID_BYTES
from coview.core.catalogue.trip import Trip, read_trip
from coview.core.errors import InputError
from coview.core.index.filters import NO_ROWS, Filters, eligible, rows_of
from coview.core.index.ids import MISSING
from coview.core.index.index import Index
from coview.core.index.market import Market
from coview.core.kernels.compile import Direct
from coview.core.model.session.model import SessionModel
from coview.core.model.session.views import Session
from coview.core.parts import Array
from coview.core.ranking.caps import NO_CAP, Caps
from coview.core.strip.cross_market.legs import Search, guessed_at
from coview.core.strip.cross_market.merging import fill_elsewhere
from coview.core.strip.fill import Ask, Policy, fill_strip
from coview.core.strip.filtering import filters_for, trip_currency
from coview.core.strip.guesses import Leaning
from coview.core.strip.memory import RECENT_VIEWS, recall
from coview.core.strip.money import Rates
from coview.core.strip.plan import Plan
from coview.core.strip.response import describe_trip, shortfall
from coview.core.strip.session import fill_session_strip
from coview.core.strip.settings import MarketCaps, StripSettings
from coview.v1.similar_pb2 import (
    SURFACE_AFTER_BOOKING,
    SURFACE_NEARBY_DESTINATIONS,
    SURFACE_SOLD_OUT,
    GetSimilarListingsRequest,
    GetSimilarListingsResponse,
    Surface,
)

DEFAULT_COUNT = 10
MAX_COUNT = 100
MAX_RECENT_IDS = 1000
MAX_EXCLUDE_IDS = 10_000

_NO_FILTERS = Filters()
_ELSEWHERE = (SURFACE_NEARBY_DESTINATIONS, SURFACE_AFTER_BOOKING)
_fill_strip, _fill_session_strip = Direct(fill_strip), Direct(fill_session_strip)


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
        self._shows, self._ranker, self._reach = shows, settings.ranker, settings.destination_km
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
        request_id, _, _, market, stated, trip, currency, filters, ask, _, _, query, legs = plan
        if legs is None:
            asked = market.columns, index.links, filters, ask, self.policy(plan)
            wire, shown, eligible_count, price, party = (
                _fill_session_strip.call(*asked, *query) if query else _fill_strip.call(*asked)
            )
            slots = wire.tobytes()
            response = GetSimilarListingsResponse.FromString(slots)
        else:
            slots, homes, eligible_count = fill_elsewhere(
                index, market, ask, legs, self.policy(plan)
            )
            shown, (log_price, party) = len(homes), guessed_at(market, ask)
            response, price = GetSimilarListingsResponse.FromString(slots), math.exp(log_price)
            for slot, home in zip(response.listings, homes, strict=True):
                slot.market = home.name
        response.eligible_count = eligible_count
        response.snapshot_version = index.snapshot_version
        response.request_id = request_id
        describe_trip(response.trip, stated, trip, currency, price, party)
        if not self._shows:
            response.shortfall = "This visitor's arm of the experiment has no strip."
        elif shown < ask.count:
            response.shortfall = shortfall(plan, shown, eligible_count, self._reach)
        return Strip(response, plan, slots, shown, eligible_count)

    def eligible(self, index: Index, request: GetSimilarListingsRequest) -> list[str]:
        """The ids that `eligible_count` counts."""
        plan = self.plan(index, request, None)
        ids = (
            market.listing_id(row)
            for market, filters in plan.searched()
            for row in rows_of(eligible(market.columns, filters)).tolist()
        )
        return [listing_id for listing_id in ids if listing_id != plan.anchor_id]

    def policy(self, plan: Plan) -> Policy:
        usual = self._policies.get(plan.market.name, self._policy)
        if not plan.surface:
            return usual
        if not plan.legs:
            # A traveller who has just been turned away gets the likeliest homes, and only those.
            return Policy(usual.caps, 0.0, 0)
        each = (self._policies.get(leg.market.name, self._policy).caps for leg in plan.legs)
        hosts, nearby, metres = zip(*each, strict=True)
        return Policy(Caps(min(hosts), min(nearby), max(metres)), usual.diversity, 0)

    def plan(
        self,
        index: Index,
        request: GetSimilarListingsRequest,
        memory: bytes | None,
        request_id: str = "",
    ) -> Plan:
        anchor_id, session_id = request.anchor_id.strip(), request.session_id
        count, surface = request.count or DEFAULT_COUNT, request.surface
        if surface and surface not in Surface.values():
            raise InputError(f"surface must be one of {', '.join(Surface.keys())}, not {surface}")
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
        if session_id and surface == SURFACE_AFTER_BOOKING:
            # This trip is another than the one that the session stated here, and has now booked.
            _, viewed_ids, memory = recall(memory, market, Trip(), anchor_id, viewed_ids, aliases)
        elif session_id:
            trip, viewed_ids, memory = recall(
                memory, market, stated, anchor_id, viewed_ids, aliases
            )
        recent, query = NO_ROWS, None
        if viewed_ids or surface:
            recent, query = self._query(index, market, [*viewed_ids, anchor_id], surface)
        excluded_ids: Sequence[str] = ()
        if given := request.exclude_ids:
            excluded_ids = _ids(given, "exclude_ids", MAX_EXCLUDE_IDS)

        currency = trip_currency(market, trip, anchor)
        leaning = Leaning(
            0.0 if trip.min_price or trip.max_price else index.snapshot.price_weight,
            0.0 if trip.guests else index.snapshot.party_weight,
            self.rates.log_rates(currency, market.currencies),
        )
        request_id = request_id or next(self._request_ids)
        draw = xxh3_64_intdigest(f"{anchor_id}\n{session_id or request_id}".encode())
        explore_all = draw & 0xFFFFF < self._explore_all_below and not surface
        ask = Ask(anchor, recent, count * self._shows, leaning, draw >> 20, explore_all)
        legs, filters = None, _NO_FILTERS
        if surface in _ELSEWHERE:
            search = Search(index, market, ask, trip, currency, self.rates, excluded_ids)
            find = search.onward if surface == SURFACE_AFTER_BOOKING else search.nearby
            legs = find(self._reach)
        if not legs:
            excluded = index.rows_in(market, excluded_ids) if excluded_ids else NO_ROWS
            filters = filters_for(index, market, trip, currency, self.rates, anchor, excluded)
        # fmt: off
        return Plan(
            request_id, session_id, anchor_id, market, stated, trip, currency, filters, ask,
            memory if session_id else None, surface, query, legs,
        )
        # fmt: on

    def _query(
        self, index: Index, market: Market, listing_ids: list[str], surface: Surface.ValueType
    ) -> tuple[Array, tuple[SessionModel, Session] | None]:
        """The market's recent rows, and what scores the session. The anchor's id comes last."""
        rows, lines = index.viewed(market, listing_ids)
        recent = rows[rows != MISSING][:-1]
        usual, sold_out = index.session_models
        model = sold_out if surface == SURFACE_SOLD_OUT else None
        # Views that are all unknown must give what no views do.
        if model is None and surface not in _ELSEWHERE and (len(recent) or lines[:-1].any()):
            model = usual
        if model is None:
            return recent, None
        return recent, (model if self._ranker else model.unranked(), Session(rows, lines))


def _ids(given: Sequence[str], field: str, limit: int) -> list[str]:
    if len(given) > limit:
        raise InputError(f"{field} may hold {limit:,} ids, not {len(given):,}")
    # No listing has a longer id, and a session's memory must stay small.
    return [listing_id.strip()[: MAX_ID_BYTES + 1] for listing_id in given[:]]


def _policy(settings: StripSettings, own: MarketCaps) -> Policy:
    chosen = settings.model_copy(update=own.model_dump(exclude_none=True))
    caps = Caps(chosen.host_cap or NO_CAP, chosen.nearby_cap or NO_CAP, float(chosen.nearby_metres))
    return Policy(caps, float(settings.diversity), settings.explore_slots)
