"""The request. The server, `coview similar` and evaluation all call `Recommender.strip`."""

import itertools
import secrets
from collections.abc import Callable
from dataclasses import dataclass

from xxhash import xxh3_64_intdigest

from coview.core.filters.bookable_soon import widen
from coview.core.filters.currency import trip_currency
from coview.core.filters.filter import Search
from coview.core.filters.fused import eligible, prepare
from coview.core.filters.money import Rates
from coview.core.filters.rules import Rules
from coview.core.index.ids import MISSING
from coview.core.index.index import Index
from coview.core.index.market import Market
from coview.core.index.masks import NO_ROWS, rows_of
from coview.core.parts import Array
from coview.core.ranking.caps import NO_CAP, Caps
from coview.core.ranking.guesses import guess_weights
from coview.core.ranking.query import Policy, StripQuery
from coview.core.ranking.session import SessionQuery
from coview.core.ranking.slots import Slots
from coview.core.ranking.views import Session
from coview.core.strip.cross_market.legs import Leg, nearby_legs, onward_legs
from coview.core.strip.cross_market.merging import fill_across_markets
from coview.core.strip.fill import Filled, fill_strip
from coview.core.strip.plan import Plan
from coview.core.strip.request import SURFACES, StripRequest, read_request
from coview.core.strip.response import respond
from coview.core.strip.settings import MarketCaps, StripSettings
from coview.v1.similar_pb2 import (
    SURFACE_AFTER_BOOKING,
    SURFACE_NEARBY_DESTINATIONS,
    SURFACE_SOLD_OUT,
    GetSimilarListingsRequest,
    GetSimilarListingsResponse,
)

_CROSS_MARKET = {SURFACE_NEARBY_DESTINATIONS: nearby_legs, SURFACE_AFTER_BOOKING: onward_legs}


@dataclass(slots=True)
class Strip:
    plan: Plan
    slots: Slots
    eligible_count: int
    response: GetSimilarListingsResponse

    @property
    def memory(self) -> bytes | None:
        return self.plan.request.memory


class Recommender:
    def __init__(self, settings: StripSettings, *, shows: bool = True) -> None:
        """`shows=False` is an experiment's arm with no strip."""
        self.rates, self.rules = Rates(settings.rates), Rules(settings.rules)
        self._shows, self._ranker, self._reach = shows, settings.ranker, settings.destination_km
        self._usual = _policy(settings, MarketCaps())
        self._policies = {
            name: _policy(settings, own) for name, own in settings.market_caps.items()
        }
        self._explore_all_below = (
            settings.explore_all_share * 2**20 if settings.explore_slots else 0
        )
        self._request_ids = map(f"{secrets.token_hex(8)}-{{:x}}".format, itertools.count())

    def strip(
        self,
        index: Index,
        message: GetSimilarListingsRequest,
        memory: bytes | None = None,
        log: Callable[[Strip], None] | None = None,
    ) -> Strip:
        """`memory` is what the last strip of the request's session asked to have stored."""
        # The trip: what the request states, completed from its session.
        request = read_request(index, message, memory)
        # The filters, the rules and the query, for each market to search.
        plan = self.plan(index, request)
        # Filter, score, diversify and explore, in one kernel: see `strip.fill`.
        strip = self.fill(plan)
        # Log.
        if log:
            log(strip)
        return strip

    def plan(self, index: Index, request: StripRequest, request_id: str = "") -> Plan:
        market, anchor, surface = request.market, request.anchor, request.surface
        request_id = request_id or next(self._request_ids)
        currency = trip_currency(market, request.trip, anchor)
        home = Search(index, market, request.trip, currency, self.rates, (market, anchor))
        recent, session = NO_ROWS, None
        if request.viewed_ids or surface:
            recent, session = self._session(index, request)
        draw = xxh3_64_intdigest(
            f"{request.anchor_id}\n{request.session_id or request_id}".encode()
        )
        explore_all = draw & 0xFFFFF < self._explore_all_below and not surface
        model = index.snapshot
        weights = guess_weights(home, model.price_weight, model.party_weight, model.spare_weight)
        query = StripQuery(
            anchor, recent, request.count * self._shows, draw >> 20, explore_all, weights
        )
        rules = self.rules.applying(index, SURFACES[surface], home.anchor)
        others, legs = [*request.filters, *rules.filters], None
        if surface in _CROSS_MARKET:
            legs = _CROSS_MARKET[surface](home, query, others, self._reach)
        if not legs:
            prepare(home, others)
        policy = self._policy(request, legs)
        return Plan(request, request_id, home, query, policy, rules, session, legs)

    def fill(self, plan: Plan) -> Strip:
        """If too few homes are bookable soon, this widens the plan to those out of season."""
        filled, markets = _filled(plan)
        if filled.eligible_count < plan.query.count and sum(map(widen, plan.searches())):
            wider = _filled(plan)
            if wider[0].eligible_count > filled.eligible_count:
                filled, markets = wider
        response = respond(plan, filled, markets, self._reach)
        return Strip(plan, filled.slots, filled.eligible_count, response)

    def eligible(self, index: Index, message: GetSimilarListingsRequest) -> list[str]:
        """The ids that `eligible_count` counts."""
        return [
            search.market.listing_id(row)
            for search in self.strip(index, message).plan.searches()
            for row in rows_of(eligible(search.market.columns, search.filters)).tolist()
        ]

    def _policy(self, request: StripRequest, legs: list[Leg] | None) -> Policy:
        usual = self._policies.get(request.market.name, self._usual)
        if not request.surface:
            return usual
        if not legs:
            # A traveller who has just been turned away gets the likeliest homes, and only those.
            return Policy(usual.caps, 0.0, 0)
        each = (self._policies.get(leg.search.market.name, self._usual).caps for leg in legs)
        hosts, nearby, metres, _ = zip(*each, strict=True)
        return Policy(Caps(min(hosts), min(nearby), max(metres)), usual.diversity, 0)

    def _session(self, index: Index, request: StripRequest) -> tuple[Array, SessionQuery | None]:
        """The recent views in the anchor's market, and the query if a session model makes it."""
        rows, lines = index.viewed(request.market, [*request.viewed_ids, request.anchor_id])
        recent, models = rows[rows != MISSING][:-1], index.session_models
        model = models.sold_out if request.surface == SURFACE_SOLD_OUT else None
        # Views that are all unknown must give what no views do.
        if model is None and (len(recent) or lines[:-1].any()):
            model = models.listing_page
        if model is None or request.surface in _CROSS_MARKET:
            return recent, None
        return recent, SessionQuery(
            model if self._ranker else model.unranked(), Session(rows, lines)
        )


def _filled(plan: Plan) -> tuple[Filled, list[Market] | None]:
    """With the slots' own markets, if they are not the anchor's."""
    home = plan.home
    if plan.legs is not None:
        return fill_across_markets(home, plan.query, plan.legs, plan.policy)
    columns = home.market.columns
    return fill_strip(columns, home.filters, plan.query, plan.policy, plan.session), None


def _policy(settings: StripSettings, own: MarketCaps) -> Policy:
    chosen = settings.model_copy(update=own.model_dump(exclude_none=True))
    caps = Caps(chosen.host_cap or NO_CAP, chosen.nearby_cap or NO_CAP, float(chosen.nearby_metres))
    return Policy(caps, float(settings.diversity), settings.explore_slots)


def listings_read(request: GetSimilarListingsRequest) -> list[str] | None:
    """The listings outside whose markets no change can affect a strip. None if any change can."""
    if request.surface in _CROSS_MARKET:
        return None
    return [one.strip() for one in (request.anchor_id, *request.recent_listing_ids)]
