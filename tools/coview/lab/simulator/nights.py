"""The true calendar. Bit `day % 64` of `taken[day // 64, home]` is a closed night.

Days count from the calendar's first, and a search reads one word of many neighbouring homes.
"""

from typing import Any

import numpy as np

from coview.core.kernels.compile import kernel
from coview.core.parts import Array


@kernel()
def _stay_bits(word: int, check_in: int, check_out: int) -> Any:
    start, stop = max(check_in - 64 * word, 0), min(check_out - 64 * word, 64)
    return ~np.uint64(0) >> np.uint64(64 - stop + start) << np.uint64(start)


@kernel()
def is_free(taken: Array, row: int, check_in: int, check_out: int) -> bool:
    for word in range(check_in >> 6, (check_out + 63) >> 6):
        if taken[word, row] & _stay_bits(word, check_in, check_out):
            return False
    return True


@kernel()
def flip(taken: Array, row: int, check_in: int, check_out: int) -> None:
    """Close a free stay, or open a closed one. Blocks never overlap here."""
    for word in range(check_in >> 6, (check_out + 63) >> 6):
        taken[word, row] ^= _stay_bits(word, check_in, check_out)


@kernel()
def occupy(
    taken: Array, rooms: Array, home: Any, row: int, check_in: int, check_out: int, change: int
) -> None:
    """Book a free stay (`change` is 1) or cancel it (-1). A hotel closes only when it is full.

    `rooms[hotel, day]` counts the rooms that are booked.
    """
    if not home.hotel:
        flip(taken, row, check_in, check_out)
        return
    for day in range(check_in, check_out):
        was_full = rooms[home.hotel, day] == home.rooms
        rooms[home.hotel, day] += change
        if was_full or rooms[home.hotel, day] == home.rooms:
            flip(taken, row, day, day + 1)


@kernel(nogil=True)
def close_free(taken: Array, blocks: Array, closed: Array) -> None:
    """Place each block whose nights are all free, and mark it in `closed`."""
    for place in range(len(blocks)):
        block = blocks[place]
        closed[place] = is_free(taken, block.row, block.check_in, block.check_out)
        if closed[place]:
            flip(taken, block.row, block.check_in, block.check_out)
