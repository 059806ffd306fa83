"""The term of a listing that no session saw.

Such a listing has no co-views, which are much of every other score, so left alone it would never
be ranked. Its term makes up for them: judged as if they were new, a market's listings would
together be shown as often as they are now. It is cut where unseen listings would crowd the rest.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array
from coview.indexer.training.cases import score_blocks

# How far down a market's ranking a strip reads: ten with no filter, and over a hundred with dates.
DEPTH = 40
# The most of those places that unseen listings get, unless the log is too thin to have met most.
MAX_SHARE = 0.15
_MAX_STAND_INS = 50_000
_ANCHORS = 400


class StandIns(NamedTuple):
    """An even sample of the seen listings, with the vectors that they would get if new."""

    rows: Array  # ascending
    vectors: Array
    stride: int

    @classmethod
    def of(cls, content: Array, sessions: Array) -> "StandIns":
        seen = np.flatnonzero(sessions)
        stride = -(-len(seen) // _MAX_STAND_INS)
        return cls(seen[::stride], content[seen[::stride]], stride)


def lift_newcomers(snapshot: Snapshot, stand_ins: StandIns | None) -> Snapshot:
    if stand_ins is None:
        return snapshot
    lift = _fair_lift(snapshot, stand_ins)
    terms = snapshot.terms + np.float32(lift) * (snapshot.sessions == 0)
    return replace(snapshot, terms=terms, new_term=snapshot.new_term + lift)


def _fair_lift(snapshot: Snapshot, stand_ins: StandIns) -> float:
    traffic = np.cumsum(snapshot.sessions, dtype=np.int64)
    anchors = np.searchsorted(traffic, (np.arange(_ANCHORS) + 0.5) * traffic[-1] / _ANCHORS)
    # By how much each stand-in, and each unseen listing, misses an anchor's best places.
    as_new, unseen, places = [], [], 0
    terms: dict[int, Array] = {}
    for block, first, scores in score_blocks(snapshot, anchors):
        seen = snapshot.sessions[first : first + scores.shape[1]] > 0
        if not (depth := min(DEPTH, int(seen.sum()) // 4)):
            continue
        bar = np.partition(scores[:, seen], -depth, axis=1)[:, -depth, None]
        local = slice(*np.searchsorted(stand_ins.rows, [first, first + len(seen)]))
        vectors = stand_ins.vectors[local]
        if first not in terms:
            terms[first] = snapshot.new_terms(vectors, snapshot.listings["market"][first].as_py())
        gaps = bar - snapshot.vectors[anchors[block]].astype(np.float32) @ vectors.T - terms[first]
        as_new.append(gaps[anchors[block, None] != stand_ins.rows[local]])
        unseen.append(_smallest((bar - scores[:, ~seen]).ravel(), _ANCHORS * DEPTH))
        places += depth * len(block)
    if not places:
        return 0.0
    closest = _smallest(np.concatenate(as_new), places // stand_ins.stride + 1)
    fair = closest.max() if len(closest) else 0.0
    # Good and Turing's estimate of how many views will go to listings not seen so far.
    expected = np.count_nonzero(snapshot.sessions == 1) / traffic[-1]
    share = min(max(MAX_SHARE, expected), 0.95)
    # The bar stays put here, though those who pass it raise it, so more may pass than the share.
    allowed = int(places * share / (1 - share)) + 1
    passing = _smallest(np.concatenate(unseen), allowed)
    return float(min(fair, passing.max()) if len(passing) == allowed else fair)


def _smallest(values: Array, count: int) -> Array:
    return np.partition(values, count)[:count].copy() if count < len(values) else values
