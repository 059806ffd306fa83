"""Held-out cases, and where a snapshot ranks their answers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coview.core.model.snapshot import Snapshot, market_starts
from coview.core.parts import Array
from coview.indexer.training.partitions import one_blas_thread
from coview.indexer.training.sessions import Sessions, spans

STRIP = 10
_BLOCK_SCORES = 4_000_000


class Cases(NamedTuple):
    """A traveller on an anchor went on to a target, which is another listing of its market."""

    anchors: Array  # int32 rows
    targets: Array  # int32 rows
    sessions: Array  # int32: cases of one session are not independent

    @classmethod
    def of(cls, sessions: Sessions, starts: Array) -> "Cases":
        """Each view and the next, which is the booking where a session ends in one."""
        markets, owners = np.searchsorted(starts, sessions.rows, "right"), sessions.owners
        steps = np.flatnonzero((owners[1:] == owners[:-1]) & (markets[1:] == markets[:-1]))
        return cls(sessions.rows[steps], sessions.rows[steps + 1], owners[steps])

    @classmethod
    def none(cls) -> "Cases":
        return cls(*np.zeros((3, 0), np.int32))

    @property
    def size(self) -> int:
        return len(self.anchors)

    def where(self, chosen: Array | slice) -> "Cases":
        return Cases(*(field[chosen] for field in self))

    def at_most(self, count: int) -> "Cases":
        """An even sample."""
        return self.where(np.linspace(0, self.size, min(count, self.size), False, dtype=np.int64))


def score_blocks(snapshot: Snapshot, anchors: Array) -> Iterator[tuple[Array, int, Array]]:
    """Places in `anchors`, their market's first row, and their scores for all of that market.

    This is the model alone: no filter, guessed preference or diversity takes part.
    """
    starts, coviews = market_starts(snapshot.listings), snapshot.coviews
    markets = np.searchsorted(starts, anchors, "right") - 1
    for market in np.unique(markets):
        first, stop = starts[market : market + 2]
        vectors = snapshot.vectors[first:stop].astype(np.float32)
        members = np.flatnonzero(markets == market)
        for block in np.array_split(members, 1 + len(members) * (stop - first) // _BLOCK_SCORES):
            rows, lines = anchors[block], np.arange(len(block))
            scores = vectors[rows - first] @ vectors.T
            scores += snapshot.terms[first:stop]
            lengths = coviews.starts[rows + 1] - coviews.starts[rows]
            pairs = spans(coviews.starts[rows], lengths)
            scores[lines.repeat(lengths), coviews.rows[pairs] - first] += coviews.terms[pairs]
            scores[lines, rows - first] = -np.inf
            yield block, int(first), scores


@one_blas_thread()
def ranks(snapshot: Snapshot, cases: Cases) -> Array:
    """How many other listings of the market score as high as each target."""
    found = np.zeros(cases.size, np.int64)
    for block, first, scores in score_blocks(snapshot, cases.anchors):
        own = scores[np.arange(len(block)), cases.targets[block] - first]
        found[block] = np.count_nonzero(scores >= own[:, None], axis=1) - 1
    return found


def hits(snapshot: Snapshot, cases: Cases) -> Array:
    """Whether each target is among the ten best."""
    found: Array = ranks(snapshot, cases) < STRIP
    return found
