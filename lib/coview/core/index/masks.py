"""A mask has one bit for each row of a market, in uint64 words."""

import numpy as np

from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import count_bits, lowest_bit
from coview.core.parts import Array

NO_ROWS = np.zeros(0, np.int32)
NO_WORDS = np.zeros(0, np.uint64)
_ONE = np.uint64(1)


def packed(flags: Array) -> Array:
    """The mask of a bool for each row. It takes whole words of 64 rows."""
    return np.packbits(flags, bitorder="little").view(np.uint64)


@kernel(inline="always")
def has(mask: Array, row: int) -> bool:
    return bool(mask[row >> 6] >> np.uint64(row & 63) & _ONE)


@kernel(inline="always")
def keep(mask: Array, bitmap: Array) -> None:
    for word in range(len(bitmap)):
        mask[word] &= bitmap[word]


@kernel(inline="always")
def drop(mask: Array, row: int) -> None:
    mask[row >> 6] &= ~(_ONE << np.uint64(row & 63))


@kernel()
def rows_of(mask: Array) -> Array:
    """The set bits, in order."""
    total = 0
    for word in range(len(mask)):
        total += count_bits(mask[word])
    # Eight rows are written at a time, wanted or not: a loop that stopped at each word's last
    # bit would be mispredicted once for every word.
    rows = np.empty(total + 8, np.int32)
    filled = np.uint64(0)
    for word in range(len(mask)):
        bits, place = mask[word], filled
        filled += np.uint64(count_bits(bits))
        while bits:
            for _ in range(8):
                rows[place] = (word << 6) + lowest_bit(bits)
                bits &= bits - _ONE
                place += _ONE
    return rows[:total]
