"""Cards, the page that collects them, and the reason shown on each."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from coview.core.feed.replays import Taste
from coview.core.feed.scope import Scope
from coview.core.filters.filter import Trip
from coview.core.index.market import Market
from coview.core.ranking.slots import SLOT, Slots, describe
from coview.v1.feed_pb2 import GetFeedResponse

_PHRASES = {
    "best": "Like a home you ",
    "hidden_gem": "A hidden gem like a home you ",
    "discover": "A little different from a home you ",
}


class PageBuilder:
    """The cards of one page. It passes over whatever must not be shown now."""

    def __init__(self, scope: Scope, count: int, passed_over: set[int]) -> None:
        self.response, self.wanted = GetFeedResponse(), count
        self._add_card = self.response.listings.add
        self.listing_ids: list[str] = []
        # Clusters of twins.
        self.passed_over = passed_over
        self._tags, self._blocked_tags = scope.cache.tags, scope.blocked_tags
        self._cards: list[tuple[Market, int, float]] = []

    def add(
        self, market: Market, row: int, cluster: int, score: float, lane: str, why: Taste | str
    ) -> None:
        if cluster in self.passed_over or not self.wanted:
            return
        listing_id = market.listing_id(row)
        # The filters know only the types of the export, and an event may have changed this one's.
        if self._blocked_tags and self._blocked_tags.intersection(
            self._tags.of(listing_id, market, row)
        ):
            return
        card = self._add_card(listing_id=listing_id, score=score, lane=lane, market=market.name)
        if isinstance(why, str):
            card.reason = why
        else:
            card.because_of, card.reason = why.because_of, _PHRASES[lane] + why.did
            own = self._tags.of(listing_id, market, row) if why.tags else ()
            if tag := next(filter(own.__contains__, why.tags), ""):
                card.tag, card.reason = tag, f"{card.reason}: {tag}"
        self.passed_over.add(cluster)
        self.listing_ids.append(listing_id)
        self._cards.append((market, row, score))
        self.wanted -= 1

    def slots(self) -> Slots:
        parts = []
        for market, run in groupby(self._cards, lambda card: card[0]):
            _, rows, scores = zip(*run, strict=True)
            records = np.zeros(len(rows), SLOT)
            records["row"], records["score"], records["probability"] = rows, scores, 1
            parts.append(describe(market.columns, records))
        return Slots.joined(parts)


class FeedPage(NamedTuple):
    """A response, and what the log keeps of it."""

    response: GetFeedResponse
    surface: str
    visitor_id: str
    market: str | None
    trip: Trip
    currency: str | None
    count: int  # type: ignore[assignment]
    # In the markets that were scanned.
    eligible_count: int
    slots: Slots
