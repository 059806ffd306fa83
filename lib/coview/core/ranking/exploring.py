"""The random slots: a uniform draw from the best-scoring homes that are like the anchor."""

import numpy as np

from coview.core.index.columns import Columns
from coview.core.index.layout import COLD
from coview.core.index.masks import has, rows_of
from coview.core.index.scan import Scored, best
from coview.core.kernels.casts import uint64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import count_bits, prefetch
from coview.core.parts import Array
from coview.core.ranking.caps import Caps, admissible
from coview.core.ranking.likeness import are_like, kept
from coview.core.ranking.query import Candidates, StripQuery
from coview.core.ranking.scoring import shortlist_of

# How many homes a slot is drawn from, at most.
POOL = 30


@kernel()
def explorable(columns: Columns, candidates: Candidates, query: StripQuery) -> Scored:
    """The best of the cold homes, or of all, that are like the anchor."""
    found, survivors = candidates.shortlist, candidates.survivors
    if not query.explore_all:
        cold = _cold(columns, found)
        # Where most homes are cold, as on a site with no log, the shortlist has enough of them.
        if 2 * len(cold.rows) < len(found.rows) < len(survivors.rows):
            every = _cold_survivors(columns, candidates)
            cold = shortlist_of(columns, every, candidates.guessed, query)
        found = cold
    return kept(found, are_like(columns, found.rows, query))


@kernel()
def draw(
    facts: Array, homes: Scored, shown: Array, query: StripQuery, caps: Caps
) -> tuple[int, float, float]:
    """A row for the next slot, its score and its probability, which is 0 if there is none."""
    allowed = kept(homes, admissible(facts, homes.rows, query.anchor, shown, caps))
    pool = best(allowed.rows, allowed.scores, np.int64(POOL))  # type: ignore[arg-type]
    if len(pool.rows) == 0:
        return 0, 0.0, 0.0
    # SplitMix64, so that the slots of one strip are drawn independently.
    value = np.uint64(query.seed) + np.uint64(len(shown)) * np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    value ^= value >> np.uint64(31)
    place = value % np.uint64(len(pool.rows))
    return pool.rows[place], pool.scores[place], 1 / len(pool.rows)


@kernel()
def _cold(columns: Columns, scored: Scored) -> Scored:
    plane, cold = columns.bits[COLD], np.empty(len(scored.rows), np.bool_)
    for place, row in enumerate(scored.rows):
        cold[place] = has(plane, row)
    return kept(scored, cold)


@kernel()
def _cold_survivors(columns: Columns, candidates: Candidates) -> Scored:
    """Found from the bitmaps, with no look at the other survivors."""
    mask, plane, one = candidates.mask, columns.bits[COLD], uint64(1)
    cold, before, count = np.empty(len(mask), np.uint64), np.empty(len(mask), np.int32), 0
    for word in range(len(mask)):
        cold[word], before[word] = mask[word] & plane[word], count
        count += count_bits(mask[word])
    rows = rows_of(cold)
    scores = np.empty(len(rows), np.float32)
    for place, row in enumerate(rows):
        prefetch(columns.room_types, row)
        earlier = count_bits(mask[uint64(row >> 6)] & (one << uint64(row & 63)) - one)
        scores[place] = candidates.survivors.scores[uint64(before[uint64(row >> 6)] + earlier)]
    return Scored(rows, scores)
