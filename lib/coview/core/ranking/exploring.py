"""The random slots."""

import numpy as np

from coview.core.index.masks import keep, rows_of
from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.core.ranking.caps import Caps, admissible
from coview.core.ranking.query import StripQuery


@kernel()
def draw(
    facts: Array, cold: Array, mask: Array, shown: Array, query: StripQuery, caps: Caps
) -> tuple[int, float]:
    """A listing drawn uniformly for the next slot, and its probability: 0 if there is none."""
    mask = mask.copy()
    if not query.explore_all:
        keep(mask, cold)
    rows = rows_of(mask)
    places = admissible(facts, rows, query.anchor, shown, caps)
    if len(places) == 0:
        return 0, 0.0
    # SplitMix64, so that the slots of one strip are drawn independently.
    value = np.uint64(query.seed) + np.uint64(len(shown)) * np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    value ^= value >> np.uint64(31)
    return rows[places[value % np.uint64(len(places))]], 1 / len(places)
