"""What a site's boosts add to a score, and what a shift of the dates takes away."""

import numpy as np

from coview.core.filters.flexible import SHIFTS
from coview.core.filters.fused import Filters, Offers
from coview.core.index.masks import count_rows, places_of
from coview.core.kernels.casts import float32
from coview.core.kernels.compile import kernel
from coview.core.parts import Array

# For each day.
SHIFT_COST = 0.01
NO_ADJUSTMENTS = np.zeros(0, np.float32)


@kernel()
def adjustments_of(found: Offers, filters: Filters) -> Array:
    """float32, for each eligible row in order. Empty if nothing could move a score."""
    effects = filters.effects
    if len(effects) == len(found.shifted) == 0:
        return np.empty(0, np.float32)
    adjustments = np.zeros(count_rows(found.mask), np.float32)
    for shift, chosen in enumerate(found.shifted, 1):
        for place in places_of(found.mask, chosen):
            adjustments[place] -= float32(SHIFT_COST * abs(SHIFTS[shift]))
    for rule, effect in enumerate(effects):
        if effect.boost:
            for place in places_of(found.mask, filters.favoured[rule]):
                adjustments[place] += effect.boost
    return adjustments


@kernel(inline="always")
def adjust(scores: Array, adjustments: Array) -> None:
    for place in range(len(adjustments)):
        scores[place] += adjustments[place]
