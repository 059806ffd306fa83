"""Cards, the page that collects them, and the reason shown on each."""

from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from coview.core.catalogue.trip import Trip
from coview.core.feed.interests import WEIGHTS, Interests
from coview.core.feed.scope import Scope
from coview.core.feed.tags import Tags
from coview.core.index.market import Market
from coview.core.kernels.compile import Direct
from coview.core.strip.slots import Slots, write_slots
from coview.v1.feed_pb2 import GetFeedResponse

# An interest's tags are those of its weightiest listings.
_TAGGED_MEMBERS = 8
_PHRASES = {
    "best": "Like a home you {did}",
    "hidden_gem": "A hidden gem like a home you {did}",
    "discover": "A little different from a home you {did}",
}

_write_slots = Direct(write_slots)


class Taste:
    """What a card can say of the interest that offered it."""

    def __init__(self, tags: Tags, interests: Interests, interest: int) -> None:
        history, members = interests.history, interests.members[interest][:_TAGGED_MEMBERS]
        self._tags, self._members = tags, [history.listing_ids[place] for place in members]
        self.because_of = self._members[0]
        self.did = "viewed" if history.weights[members[0]] == WEIGHTS["view"] else "liked"

    @cached_property
    def tags(self) -> list[str]:
        return self._tags.telling(self._members)


class Hand:
    """The cards of one page. It passes over whatever must not be shown now."""

    def __init__(self, scope: Scope, count: int, passed_over: set[int]) -> None:
        self.response, self.wanted = GetFeedResponse(), count
        self.listing_ids: list[str] = []
        # Clusters of twins.
        self.passed_over = passed_over
        self._tags, self._blocked_tags = scope.survey.tags, scope.blocked_tags
        self._cards: list[tuple[Market, int, float]] = []

    def add(
        self, market: Market, row: int, cluster: int, score: float, lane: str, why: Taste | str
    ) -> None:
        if cluster in self.passed_over or not self.wanted:
            return
        listing_id, reason, because_of, tag = market.listing_id(row), why, "", ""
        own = (
            self._tags.of(listing_id, market, row) if self._blocked_tags or lane in _PHRASES else []
        )
        # The filters know only the types of the export, and an event may have changed this one's.
        if not self._blocked_tags.isdisjoint(own):
            return
        if isinstance(why, Taste):
            tag, because_of = next(filter(own.__contains__, why.tags), ""), why.because_of
            reason = _PHRASES[lane].format(did=why.did) + (tag and f": {tag}")
        self.response.listings.add(
            listing_id=listing_id,
            score=score,
            lane=lane,
            reason=str(reason),
            because_of=because_of,
            tag=tag,
            market=market.name,
        )
        self.passed_over.add(cluster)
        self.listing_ids.append(listing_id)
        self._cards.append((market, row, score))
        self.wanted -= 1

    def slots(self) -> bytes:
        """As the strip log takes them."""
        wire = []
        for market, run in groupby(self._cards, lambda card: card[0]):
            _, rows, scores = zip(*run, strict=True)
            slots = Slots(
                np.array(rows, np.int32),
                np.array(scores, np.float32),
                np.zeros(len(rows)),
                np.zeros(len(rows), np.int32),
            )
            wire.append(_write_slots.call(market.columns, slots).tobytes())
        return b"".join(wire)


class Page(NamedTuple):
    """A response, and what the log keeps of it."""

    response: GetFeedResponse
    surface: str
    visitor_id: str
    market: str | None
    trip: Trip
    count: int  # type: ignore[assignment]
    # In the markets that were scanned.
    eligible_count: int
    slots: bytes
