"""What a site's boosts add to a score, and what a shift of the dates takes away."""

import numpy as np

from coview.core.filters.flexible import SHIFTS
from coview.core.filters.fused import Filters, Offers
from coview.core.kernels.casts import uint64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import count_bits, lowest_bit
from coview.core.parts import Array

# For each day.
SHIFT_COST = 0.01
NO_ADJUSTMENTS = np.zeros(0, np.float32)


@kernel()
def adjustments_of(found: Offers, filters: Filters) -> Array:
    """float32, for each eligible row in order. Empty if nothing could move a score."""
    mask, effects, count = found.mask, filters.effects, 0
    for word in range(len(mask) if len(effects) or len(found.shifted) else 0):
        count += count_bits(mask[word])
    adjustments = np.zeros(count, np.float32)
    for place in range(len(found.shifted)):
        _add(adjustments, mask, found.shifted[place], -SHIFT_COST * abs(SHIFTS[place + 1]))
    for place in range(len(effects)):
        if effects[place].boost:
            _add(adjustments, mask, filters.favoured[place], np.float64(effects[place].boost))
    return adjustments


@kernel(inline="always")
def adjust(scores: Array, adjustments: Array) -> None:
    for place in range(len(adjustments)):
        scores[place] += adjustments[place]


@kernel()
def _add(adjustments: Array, mask: Array, chosen: Array, amount: float) -> None:
    before, one = 0, uint64(1)
    for word in range(min(len(mask), len(chosen))):
        rest = mask[word] & chosen[word]
        while rest:
            earlier = mask[word] & (one << uint64(lowest_bit(rest))) - one
            adjustments[uint64(before + count_bits(earlier))] += amount
            rest &= rest - one
        before += count_bits(mask[word])
