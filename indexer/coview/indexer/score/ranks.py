"""Where the score alone ranks the targets of cases."""

from collections.abc import Iterator

import numpy as np

from coview.core.model.snapshot import Snapshot, market_starts
from coview.core.parts import Array
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import spans
from coview.indexer.workers import one_blas_thread

STRIP = 10
_BLOCK_SCORES = 4_000_000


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
    found = np.zeros(len(cases), np.int64)
    for block, first, scores in score_blocks(snapshot, cases.anchors):
        own = scores[np.arange(len(block)), cases.targets[block] - first]
        found[block] = np.count_nonzero(scores >= own[:, None], axis=1) - 1
    return found


def hits(snapshot: Snapshot, cases: Cases) -> Array:
    """Whether each target is among the ten best."""
    found: Array = ranks(snapshot, cases) < STRIP
    return found
