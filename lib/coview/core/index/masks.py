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
    return bool(mask[np.uint64(row >> 6)] >> np.uint64(row & 63) & _ONE)


@kernel(inline="always")
def keep(mask: Array, bitmap: Array) -> None:
    for word in range(len(bitmap)):
        mask[word] &= bitmap[word]


@kernel(inline="always")
def drop(mask: Array, row: int) -> None:
    mask[row >> 6] &= ~(_ONE << np.uint64(row & 63))


@kernel(inline="always")
def count_rows(mask: Array) -> int:
    total = 0
    for word in range(len(mask)):
        total += count_bits(mask[word])
    return total


@kernel()
def rows_of(mask: Array) -> Array:
    """The set bits, in order."""
    total = count_rows(mask)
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


@kernel()
def places_of(mask: Array, chosen: Array) -> Array:
    """Where the rows that are also in `chosen` stand among `rows_of(mask)`."""
    # The market may have grown since one of the two was made.
    words, total = min(len(mask), len(chosen)), 0
    for word in range(words):
        total += count_bits(mask[word] & chosen[word])
    places, filled, before = np.empty(total + 4, np.uint32), np.uint64(0), 0
    for word in range(words):
        bits, at = mask[word] & chosen[word], filled
        filled += np.uint64(count_bits(bits))
        while bits:
            for _ in range(4):
                places[at] = before + count_bits(mask[word] & ~bits & bits - _ONE)
                bits &= bits - _ONE
                at += _ONE
        before += count_bits(mask[word])
    return places[:total]


@kernel()
def mask_of(rows: Array, words: int) -> Array:
    mask = np.zeros(words, np.uint64)
    for row in rows:
        mask[row >> 6] |= _ONE << np.uint64(row & 63)
    return mask


@kernel()
def set_bit(bits: Array, plane: int, row: int, value: bool) -> None:
    bit = _ONE << np.uint64(row & 63)
    # A page that is never written stays shared between workers.
    if (bits[plane, row >> 6] & bit != 0) != value:
        bits[plane, row >> 6] ^= bit


@kernel()
def keep_between(mask: Array, values: Array, low: int, high: int) -> None:
    """`values` has a uint16 for each row."""
    least, most = np.uint16(min(max(low, 0), 65535)), np.uint16(min(max(high, 0), 65535))
    for word in range(len(mask)):
        if mask[word]:
            own, passing = values[word << 6 : (word + 1) << 6], np.uint64(0)
            for bit in range(len(own)):
                passing |= np.uint64((least <= own[bit]) & (own[bit] <= most)) << np.uint64(bit)
            mask[word] &= passing


@kernel(inline="always")
def drop_if(mask: Array, row: int, fails: bool) -> None:
    """With no branch to mispredict."""
    mask[np.uint64(row >> 6)] &= ~(np.uint64(fails) << np.uint64(row & 63))


@kernel(inline="always")
def drop_all(mask: Array, bitmap: Array) -> None:
    for word in range(len(bitmap)):
        mask[word] &= ~bitmap[word]


def both(one: Array, other: Array) -> Array:
    """An event may have added rows between the making of the two. Those are left out."""
    return one & other if len(one) == len(other) else one[: len(other)] & other[: len(one)]


def is_set(mask: Array, row: int) -> bool:
    """`has`, for Python. A mask lacks the rows that were added after it was made."""
    return row >> 6 < len(mask) and bool(mask.item(row >> 6) >> (row & 63) & 1)
