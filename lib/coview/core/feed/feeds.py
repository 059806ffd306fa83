"""The feed's requests. The server, the demo and evaluation all call `Feeds`."""

import itertools
import secrets
import weakref
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Protocol

from coview.core.errors import InputError
from coview.core.feed.archetypes import list_archetypes
from coview.core.feed.cache import FeedCache
from coview.core.feed.cards import FeedPage
from coview.core.feed.generation import Generation, Request
from coview.core.feed.groups import MAX_MEMBERS, deal_to_group
from coview.core.feed.popular import Popularity
from coview.core.feed.state import DAY, Count, strongest
from coview.core.feed.updates import check_size, read_id
from coview.core.filters.money import Rates
from coview.core.filters.rules import Rules
from coview.core.index.index import Index
from coview.internal.visitors_pb2 import VisitorState
from coview.v1.feed_pb2 import (
    GetFeedRequest,
    GetGroupFeedRequest,
    GetPopularRequest,
    ListArchetypesRequest,
    ListArchetypesResponse,
)


class Records(Protocol):
    """What feeds read of the visitors' store."""

    def states(self, visitor_ids: Sequence[str]) -> list[VisitorState]: ...

    def counts_since(self, stamp: int, first_day: int) -> tuple[int, list[Count]]: ...


class FixedRecords:
    """Every visitor has the same state, and nothing has been counted."""

    def __init__(self, state: VisitorState) -> None:
        self.state = state

    def states(self, visitor_ids: Sequence[str]) -> list[VisitorState]:
        return [self.state] * len(visitor_ids)

    def counts_since(self, stamp: int, first_day: int) -> tuple[int, list[Count]]:
        return stamp, []


class Feeds:
    """`now` is in Unix milliseconds throughout."""

    def __init__(self, records: Records, rates: Rates) -> None:
        self._records, self._rates, self.rules = records, rates, Rules()
        # Each goes when its index does, so a swap leaves nothing behind.
        self._caches = weakref.WeakKeyDictionary[Index, FeedCache]()
        self._popularity = weakref.WeakKeyDictionary[Index, Popularity]()
        self._request_ids = map(f"{secrets.token_hex(8)}-{{:x}}".format, itertools.count())

    def with_rules(self, rules: Rules) -> "Feeds":
        """Feeds that follow these rules, and share all that is cached here."""
        other = copy(self)
        other.rules = rules
        return other

    def feed(self, index: Index, request: GetFeedRequest, now: int) -> FeedPage:
        visitor_id = read_id(request.visitor_id, "visitor_id")
        check_size(request.companion_ids, "companion_ids", MAX_MEMBERS)
        companions = self._states([visitor_id, *request.companion_ids], "each of companion_ids")
        visitor = {visitor_id: companions.pop(visitor_id)}
        generation = self._generation(index, request, "feed", visitor, now)
        found, saved = generation.interests(), _saved(companions.values(), generation.started_at)

        def deal() -> None:
            for interests in found:
                generation.deal_lanes(interests, saved)

        return self._page(index, generation, now, deal)

    def group_feed(self, index: Index, request: GetGroupFeedRequest, now: int) -> FeedPage:
        if not 0 < len(request.visitor_ids) <= MAX_MEMBERS:
            raise InputError(f"visitor_ids must name from 1 to {MAX_MEMBERS} visitors")
        visitors = self._states(request.visitor_ids, "each of visitor_ids")
        generation = self._generation(index, request, "group_feed", visitors, now)
        members = generation.interests()

        def deal() -> None:
            if members:
                generation.eligible_count = deal_to_group(
                    generation.builder, members, generation.shown_before
                )

        return self._page(index, generation, now, deal)

    def popular(self, index: Index, request: GetPopularRequest, now: int) -> FeedPage:
        visitors = self._states([request.visitor_id], "visitor_id") if request.visitor_id else {}
        generation = self._generation(index, request, "popular", visitors, now)
        return self._page(index, generation, now, lambda: None)

    def archetypes(self, index: Index, request: ListArchetypesRequest) -> ListArchetypesResponse:
        rules = self.rules.applying(index, "feed", None)
        return list_archetypes(self.cache(index), rules, request.count)

    def cache(self, index: Index) -> FeedCache:
        if index not in self._caches:
            self._caches[index] = FeedCache(weakref.proxy(index))
        return self._caches[index]

    def _states(self, given: Sequence[str], field: str) -> dict[str, VisitorState]:
        visitor_ids = list(dict.fromkeys(read_id(one, field) for one in given))
        return dict(zip(visitor_ids, self._records.states(visitor_ids), strict=True))

    def _generation(
        self,
        index: Index,
        request: Request,
        surface: str,
        visitors: dict[str, VisitorState],
        now: int,
    ) -> Generation:
        return Generation(
            self.cache(index), self._rates, self.rules, request, surface, visitors, now
        )

    def _page(
        self, index: Index, generation: Generation, now: int, deal_own: Callable[[], None]
    ) -> FeedPage:
        def deal() -> None:
            deal_own()
            # Popular listings fill what is left.
            if generation.builder.wanted:
                generation.deal_popular(self._popularity_of(index, now // DAY))

        generation.fill(deal)
        return generation.page(next(self._request_ids))

    def _popularity_of(self, index: Index, today: int) -> Popularity:
        popularity = self._popularity.get(index)
        if popularity is None or popularity.today < today:
            popularity = self._popularity[index] = Popularity(self.cache(index), today)
        popularity.follow(self._records.counts_since)
        return popularity


def _saved(states: Iterable[VisitorState], until: int) -> list[str]:
    return [
        listing_id
        for state in states
        for listing_id, (_, kind) in strongest(state, until).items()
        if kind in ("save", "book")
    ]
