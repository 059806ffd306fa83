"""A visitor's interests, ready for a feed. The replay is pure, so its result can be kept."""

from typing import NamedTuple

from xxhash import xxh3_128_digest

from coview.core.feed.interests import (
    WEIGHTS,
    History,
    InterestClusters,
    attention,
    cluster,
    history_of,
)
from coview.core.feed.space import Space
from coview.core.feed.state import DAY, KINDS, strongest
from coview.core.feed.tags import Tags
from coview.core.index.index import Index
from coview.core.parts import Array
from coview.internal.visitors_pb2 import VisitorState

# An interest's tags are those of its weightiest listings.
_TAGGED_MEMBERS = 8
# The histories that are kept hold about this many listings in all.
_KEPT_LISTINGS = 100_000


class Taste(NamedTuple):
    """What is known of one interest besides its centroid."""

    because_of: str
    did: str
    tags: list[str]
    markets: list[str]


class Interests(NamedTuple):
    centroids: Array
    # As the lanes use them, with attention.
    weights: Array
    tastes: list[Taste]


class Replays:
    """Interests, kept for as long as the history, its listings and the day stay the same."""

    def __init__(self, index: Index, space: Space, tags: Tags) -> None:
        self._index, self._space, self._tags = index, space, tags
        self._kept: dict[bytes, tuple[Interests, list[str], list[object]]] = {}
        self._size = 0

    def interests(self, state: VisitorState, until: int) -> Interests:
        columns = [getattr(state, kind) for kind in KINDS]
        past = [sum(map(until.__ge__, column.times[:])) for column in columns]
        parts = b"".join([column.SerializeToString() for column in columns])
        key = xxh3_128_digest(parts + f"{past}{until // DAY}".encode())
        if kept := self._kept.get(key):
            interests, listing_ids, changes = kept
            if changes == list(map(self._index.changed_listing, listing_ids)):
                return interests
        known = strongest(state, until)
        changes = list(map(self._index.changed_listing, known))
        history = history_of(self._index, known, until // DAY)
        interests = self._describe(history, cluster(history, self._space))
        self._size += len(known) + 1 + sum(len(one.tags) for one in interests.tastes)
        if self._size > _KEPT_LISTINGS:
            self._kept, self._size = {}, 0
        self._kept[key] = interests, list(known), changes
        return interests

    def _describe(self, history: History, clusters: InterestClusters) -> Interests:
        tastes = [
            Taste(
                history.listing_ids[own[0]],
                "viewed" if history.weights[own[0]] == WEIGHTS["view"] else "liked",
                self._tags.telling([history.listing_ids[at] for at in own[:_TAGGED_MEMBERS]]),
                list(dict.fromkeys(history.markets[at] for at in own)),
            )
            for own in clusters.members
        ]
        weights = clusters.weights * attention(history, clusters)
        return Interests(clusters.centroids, weights, tastes)
