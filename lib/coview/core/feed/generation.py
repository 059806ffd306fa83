"""One page of one generation: who it is for, what stays out, and how it is filled."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from xxhash import xxh3_64_intdigest

from coview.core.feed import lanes, pages
from coview.core.feed.cache import FeedCache
from coview.core.feed.candidates import gather
from coview.core.feed.cards import FeedPage, PageBuilder, Reason
from coview.core.feed.fatigue import Fatigue, fatigue_of
from coview.core.feed.popular import Popularity, PopularList
from coview.core.feed.replays import Interests
from coview.core.feed.scope import HomeSet, Scope
from coview.core.feed.state import DAY, LIMITS
from coview.core.feed.updates import generation_hash
from coview.core.filters.candidates import CandidatesFilter
from coview.core.filters.excluded import MAX_EXCLUDE_IDS, read_ids
from coview.core.filters.fused import read_trip
from coview.core.filters.money import Rates
from coview.core.filters.rules import Rules
from coview.core.ranking.fields import read_fields
from coview.core.ranking.slots import read_count
from coview.internal.visitors_pb2 import FeedBookmark, VisitorState
from coview.v1.feed_pb2 import (
    GetFeedRequest,
    GetFeedResponse,
    GetGroupFeedRequest,
    GetPopularRequest,
)

Request: TypeAlias = GetFeedRequest | GetGroupFeedRequest | GetPopularRequest


class Generation:
    def __init__(
        self,
        cache: FeedCache,
        rates: Rates,
        rules: Rules,
        request: Request,
        surface: str,
        visitors: dict[str, VisitorState],
        now: int,
    ) -> None:
        index, market = cache.index, request.market.strip()
        self._surface, self._visitors, self._count = surface, visitors, read_count(request.count)
        trip = read_trip(request.trip, index)
        belongs_to = _hash(surface, sorted(visitors), market, pages.trip_key(trip))
        if request.page_token:
            self._bookmark = bookmark = pages.read_token(request.page_token, belongs_to)
        else:
            self._bookmark = bookmark = _begin(belongs_to, list(visitors.values()), now)
        self.name = f"{bookmark.started_at:x}-{belongs_to & 0xFFFFFF:06x}"

        fatigue = Fatigue(read_ids(request.exclude_ids, "exclude_ids", MAX_EXCLUDE_IDS), [], [], [])
        for state in visitors.values():
            own = fatigue_of(state, bookmark.started_at, generation_hash(self.name))
            for joint, more in zip(fatigue, own, strict=True):
                joint += more
        out, self._out_since = HomeSet(index, fatigue.out), fatigue.out_since
        self.shown_before = HomeSet(index, fatigue.shown_before).clusters
        self._rules = rules.applying(index, surface, None)
        self._fields, others = read_fields(request.fields, index), list(self._rules.filters)
        if request.candidate_ids:
            others.append(CandidatesFilter(request.candidate_ids))
        scope = Scope(cache, rates, market, trip, out, fatigue.blocked_tags, others)
        since = HomeSet(index, [*bookmark.dealt, *fatigue.out_since]).clusters
        # The most cards that the lanes can deal and the builder pass over.
        self._behind = len(passed_over := set(since.tolist()))
        count = min(self._count, pages.MAX_CARDS - len(bookmark.dealt))
        self.builder = PageBuilder(scope, count, passed_over | set(out.clusters.tolist()))
        self.eligible_count = 0

    @property
    def started_at(self) -> int:
        return self._bookmark.started_at

    @property
    def scope(self) -> Scope:
        return self.builder.scope

    def fill(self, deal: Callable[[], None]) -> None:
        """Deal the pinned cards, then the others, and then if need be homes out of season."""
        builder, first, count = self.builder, len(self._bookmark.dealt), self.builder.wanted
        for each in self._rules.favouring:
            place = (each.rule.pin or 0) - 1 - first
            if 0 <= place < count and place not in builder.pinned:
                with builder.pinning(place, each):
                    deal()
        self.eligible_count = 0
        deal()
        if builder.wanted and self.scope.widen():
            deal()

    def interests(self) -> list[Interests]:
        """Of each visitor who has any."""
        replays = self.scope.cache.replays
        found = (replays.interests(state, self.started_at) for state in self._visitors.values())
        return [interests for interests in found if interests.tastes]

    def deal_lanes(self, interests: Interests, companions_saved: Sequence[str] = ()) -> None:
        """The generation is dealt from its first card, passing over earlier pages."""
        scope, builder = self.scope, self.builder
        candidates, markets, self.eligible_count = gather(scope, interests)
        saved = HomeSet(scope.cache.index, companions_saved).clusters
        inputs = lanes.LaneInputs(
            scope.out.clusters, self.shown_before, saved, self._bookmark.seed % 2**63
        )
        places, dealt_to, scores = lanes.deal(
            candidates, interests.weights, inputs, self._behind + builder.wanted
        )
        cards = zip(
            candidates.take(places).tolist(), dealt_to.tolist(), scores.tolist(), strict=True
        )
        for (row, cluster, _, _, market, interest, _), lane, score in cards:
            builder.add(
                markets[market], row, cluster, score, lanes.LANES[lane], interests.tastes[interest]
            )

    def deal_popular(self, popularity: Popularity) -> None:
        scope, builder, bookmark = self.scope, self.builder, self._bookmark
        seed = _hash(sorted(self._visitors), self.started_at // DAY) % 2**63
        popular, wanted = PopularList(scope, popularity, seed, bookmark.popular), builder.wanted
        shown = HomeSet(
            scope.cache.index, [*bookmark.dealt, *builder.listing_ids, *self._out_since]
        )
        for score, _, cluster, market, row in popular.draw(shown, builder.passed_over):
            builder.add(
                market,
                row,
                cluster,
                score,
                "popular",
                Reason("popular", f"Popular in {market.name}"),
            )
            if not builder.wanted:
                break
        bookmark.popular += wanted - builder.wanted
        self.eligible_count = max(self.eligible_count, popular.eligible_count)
        scope.check_answered()

    def page(self, request_id: str) -> FeedPage:
        scope, builder, bookmark = self.scope, self.builder, self._bookmark
        response = GetFeedResponse()
        slots = builder.write(response, self._fields)
        response.generation, response.request_id = self.name, request_id
        response.snapshot_version = scope.cache.index.snapshot_version
        bookmark.dealt.extend(builder.listing_ids)
        if builder.wanted:
            response.shortfall_code = "no_more_listings"
            response.shortfall = (
                "No other home passes the filters without being saved, booked, disliked, blocked, "
                f"resting or already in this feed. {scope.unmatched()}"
            ).rstrip()
        elif len(bookmark.dealt) < pages.MAX_CARDS:
            response.next_page_token = pages.write_token(bookmark)
        elif len(builder.listing_ids) < self._count:
            response.shortfall_code = "end_of_feed"
            response.shortfall = f"A feed ends after {pages.MAX_CARDS:,} cards."
        return FeedPage(
            response=response,
            surface=self._surface,
            visitor_id=next(iter(self._visitors), ""),
            market=scope.market.name if scope.market else None,
            trip=scope.trip,
            currency=scope.currency,
            count=self._count,
            eligible_count=self.eligible_count,
            slots=slots,
            rules=self._rules.names,
        )


def _begin(belongs_to: int, states: list[VisitorState], now: int) -> FeedBookmark:
    """Until the day or what is known changes, a new generation has the same cards as the last."""
    columns = [getattr(state, name) for state in states for name in LIMITS]
    # Another server's clock may be a little ahead, and all that is stored has already happened.
    started_at = max([now, *(max(column.times[:]) for column in columns if column.times)])
    seed = _hash(now // DAY, sorted(len(column.names) for column in columns))
    return FeedBookmark(format=pages.FORMAT, scope=belongs_to, started_at=started_at, seed=seed)


def _hash(*values: object) -> int:
    return xxh3_64_intdigest(repr(values).encode())
