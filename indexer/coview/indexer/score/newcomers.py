"""The term of a listing that few sessions saw, or none.

Such a listing has no popularity or co-views, which are much of every other score, so left alone
it would never be ranked. Its term makes up for part of them: judged as if they were new, a market's
listings would together get EXPOSURE times the showings that they get now. The lift fades over a
listing's first sessions, and is cut where newcomers would crowd the rest.
"""

from dataclasses import replace

import numpy as np

from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array
from coview.indexer.content.vectors import NewcomerSample
from coview.indexer.score.ranks import score_blocks

# How far down a market's ranking a strip reads: ten with no filter, and over a hundred with dates.
DEPTH = 40
# More than this puts a small site's strip behind counting. The explore slot does the rest.
EXPOSURE = 0.3
# The most of the best places that the lift hands out, unless the log is too thin to have met most.
MAX_SHARE = 0.4
# The lift is gone at this share of the average listing's sessions, within these bounds.
_SETTLED_SHARE, _SETTLED_SESSIONS = 0.125, (3, 10)
_ANCHORS = 400
# No more terms than this are ever compared, which bounds memory in a large market.
_MOST = 20 * _ANCHORS * DEPTH


def lift_newcomers(
    snapshot: Snapshot, newcomer_sample: NewcomerSample, unlifted: Array
) -> Snapshot:
    """`unlifted` is the part of each term that needs no sessions, and stays as it is."""
    sessions = snapshot.sessions
    settled = np.clip(_SETTLED_SHARE * sessions[sessions > 0].mean(), *_SETTLED_SESSIONS)
    newness = (1 - (sessions / settled) ** 2).clip(min=0).astype(np.float32)
    earned = snapshot.terms - unlifted
    new_term = _fair_term(snapshot, newcomer_sample, newness, earned)
    lifts = newness * (np.float32(new_term) - earned)
    # A seen listing keeps what it has earned.
    lifts[(sessions > 0) & (lifts < 0)] = 0
    return replace(snapshot, terms=snapshot.terms + lifts, new_term=new_term)


def _fair_term(
    snapshot: Snapshot, newcomer_sample: NewcomerSample, newness: Array, earned: Array
) -> float:
    traffic = np.cumsum(snapshot.sessions, dtype=np.int64)
    anchors = np.searchsorted(traffic, (np.arange(_ANCHORS) + 0.5) * traffic[-1] / _ANCHORS)
    # The terms at which each stand-in, and each newcomer, would reach an anchor's best places.
    as_new, newcomers, places = [], [], 0
    terms: dict[int, Array] = {}
    for block, first, scores in score_blocks(snapshot, anchors):
        market = slice(first, first + scores.shape[1])
        seen, new = snapshot.sessions[market] > 0, newness[market] > 0
        if not (depth := min(DEPTH, int(seen.sum()) // 4)):
            continue
        bar = np.partition(scores[:, seen], -depth, axis=1)[:, -depth, None]
        places += depth * len(block)

        local = slice(*np.searchsorted(newcomer_sample.rows, [market.start, market.stop]))
        vectors = newcomer_sample.vectors[local]
        if first not in terms:
            name = snapshot.listings["market"][first].as_py()
            terms[first] = snapshot.new_terms(vectors, name) - snapshot.new_term
        gaps = bar - snapshot.vectors[anchors[block]].astype(np.float32) @ vectors.T - terms[first]
        as_new.append(_smallest(gaps[anchors[block, None] != newcomer_sample.rows[local]], _MOST))

        gaps = bar - scores[:, new]
        needed = earned[market][new] + gaps / newness[market][new]
        newcomers.append(_smallest(needed[(gaps > 0) | ~seen[new]], _MOST))
    if not places:
        return snapshot.new_term
    exposure = EXPOSURE * newcomer_sample.trust
    closest = _smallest(np.concatenate(as_new), int(exposure * places / newcomer_sample.stride) + 1)
    fair = closest.max() if len(closest) else snapshot.new_term
    # Good and Turing's estimate of how many views will go to listings not seen so far.
    expected = np.count_nonzero(snapshot.sessions == 1) / traffic[-1]
    share = min(max(MAX_SHARE, expected), 0.95)
    # The bar stays put here, though those who pass it raise it, so more may pass than the share.
    allowed = int(places * share / (1 - share)) + 1
    passing = _smallest(np.concatenate(newcomers), allowed)
    return float(min(fair, passing.max()) if len(passing) == allowed else fair)


def _smallest(values: Array, count: int) -> Array:
    return np.partition(values, count)[:count].copy() if count < len(values) else values
