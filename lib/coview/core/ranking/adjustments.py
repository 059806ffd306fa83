"""What a site's boosts add to a score, and what a shift of the dates takes away."""

import numpy as np

from coview.core.filters.flexible import SHIFTS
from coview.core.filters.fused import Filters, Offers
from coview.core.index.masks import has, rows_of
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
    rows = rows_of(found.mask)
    adjustments = np.zeros(len(rows), np.float32)
    for place in range(len(found.shifted)):
        _add(adjustments, rows, found.shifted[place], float32(-SHIFT_COST * abs(SHIFTS[place + 1])))
    for place in range(len(effects)):
        if effects[place].boost:
            _add(adjustments, rows, filters.favoured[place], effects[place].boost)
    return adjustments


@kernel(inline="always")
def adjust(scores: Array, adjustments: Array) -> None:
    for place in range(len(adjustments)):
        scores[place] += adjustments[place]


@kernel()
def _add(adjustments: Array, rows: Array, chosen: Array, amount: float) -> None:
    count = len(rows)
    # The market may have grown since that mask was made.
    while count and rows[count - 1] >> 6 >= len(chosen):
        count -= 1
    for place in range(count):
        adjustments[place] += amount * float32(has(chosen, rows[place]))
