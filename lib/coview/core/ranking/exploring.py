"""The random slots: a uniform draw from the best-scoring homes that are like the anchor."""

import numpy as np

from coview.core.index.columns import Columns
from coview.core.index.layout import COLD
from coview.core.index.masks import has, places_of
from coview.core.index.scan import Scored, best, empty_scored
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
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
        plane, cold = columns.bits[COLD], 0
        for row in found.rows:
            cold += has(plane, row)
        # Where most homes are cold, as on a site with no log, the shortlist has enough of them.
        if 2 * cold < len(found.rows) < len(survivors.rows):
            every = _cold_survivors(columns, candidates)
            found = shortlist_of(columns, every, candidates.guessed, query)
    wanted = are_like(columns, found.rows, query)
    for place, row in enumerate(found.rows):
        wanted[place] &= query.explore_all | has(columns.bits[COLD], row)
    return kept(found, wanted)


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
def _cold_survivors(columns: Columns, candidates: Candidates) -> Scored:
    """Found from the bitmaps, with no look at the other survivors."""
    places = places_of(candidates.mask, columns.bits[COLD])
    cold, (rows, scores) = empty_scored(len(places)), candidates.survivors
    for number, place in enumerate(places):
        prefetch(columns.room_types, rows[place])
        cold.rows[number], cold.scores[number] = rows[place], scores[place]
    return cold
