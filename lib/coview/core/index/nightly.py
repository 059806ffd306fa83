"""Each night's price, for the listings whose calendar has prices.

A listing's prices take one block of uint64 words in `price_runs`:

- a header, which holds a unit that divides all its prices, and how many bits each takes;
- a bit for each night, set where the price changes;
- the price of each run of nights, as a code.

The bits before a night count the runs before it, so finding a price takes no search.
"""

import math

import numpy as np

from coview.core.catalogue.export import BASE_PRICE
from coview.core.catalogue.stay_price import AMOUNT, UNKNOWN, amount_of
from coview.core.index.columns import Columns
from coview.core.index.layout import NIGHTS
from coview.core.kernels.casts import int64, uint64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import count_bits, prefetch
from coview.core.parts import Array

# Blocks fill whole cache lines. The first line is never used, so a start of 0 means no block.
LINE_WORDS = 8
# Any other code is 1 + price / unit.
_BASE, _UNREADABLE = 0, 1
_ONE = uint64(1)


@kernel()
def encode_runs(days: Array, prices: Array, first_day: int, nights: int) -> Array:
    """The block for runs such as `Export.prices` has. Empty if they price no night."""
    starts, amounts = np.zeros(len(days) + 1, np.int64), np.zeros(len(days) + 1, np.int64)
    runs, unit, highest = 1, 0, 0
    for place in range(len(days)):
        night = max(days[place] - first_day, 0)
        amount = 0 if prices[place] == BASE_PRICE else amount_of(prices[place])
        if night < nights and amount != amounts[runs - 1]:
            runs += night > starts[runs - 1]
            starts[runs - 1], amounts[runs - 1] = night, amount
    if runs == 1 and amounts[0] == 0:
        return np.zeros(0, np.uint64)
    for amount in amounts[:runs]:
        unit, highest = math.gcd(unit, max(amount, 0)), max(highest, amount)
    unit, width = max(unit, 1), 8
    while width < 64 and (1 + highest // unit) >> width:
        width *= 2

    codes = _codes_at(nights)
    block = np.zeros(_whole_lines(codes + (runs * width + 63) // 64), np.uint64)
    block[0] = unit << 8 | width
    for run, amount in enumerate(amounts[:runs]):
        code = _UNREADABLE if amount == UNKNOWN else 1 + amount // unit if amount else _BASE
        block[1 + (starts[run] >> 6)] |= _ONE << uint64(starts[run] & 63)
        block[codes + (run * width >> 6)] |= uint64(code) << uint64(run * width & 63)
    return block


@kernel()
def block_length(heap: Array, start: int, nights: int) -> int:
    bits = (_run_of(heap, start, nights - 1) + 1) * _width(heap, start)
    return _whole_lines(_codes_at(nights) + (bits + 63) // 64)


@kernel(nogil=True)
def repacked(heap: Array, starts: Array, nights: int, spare: int) -> Array:
    """A heap of the blocks in use, and then at least `spare` zero words. It updates `starts`."""
    used = LINE_WORDS
    for start in starts:
        used += block_length(heap, start, nights) if start else 0
    new, used = np.zeros(_whole_lines(used + used // 2 + spare), np.uint64), LINE_WORDS
    for row, start in enumerate(starts):
        if start:
            starts[row] = used
            for word in range(start, start + block_length(heap, start, nights)):
                new[used] = heap[word]
                used += 1
    new[0] = used
    return new


@kernel(inline="always")
def fetch_run(heap: Array, start: int, night: int, horizon: int) -> int:
    """The run that holds a night. Its code is on its way from memory when this returns."""
    run = _run_of(heap, start, night)
    prefetch(heap, start + _codes_at(horizon) + (run * _width(heap, start) >> 6))
    return run


@kernel(inline="always")
def sum_runs(
    heap: Array, start: int, run: int, first: int, nights: int, horizon: int
) -> tuple[int, int]:
    """The amount of a stay's own prices or UNKNOWN, and how many nights have the base price.

    `run` is that of its first night.
    """
    codes, width = start + _codes_at(horizon), _width(heap, start)
    total, at_base, unreadable = 0, 0, False
    for night in range(first, first + nights):
        changes = heap[uint64(start + 1 + (night >> 6))] >> uint64(night & 63) & _ONE
        run += int64(changes) & (night > first)
        code = _code(heap, codes, width, run)
        total += code - 1
        at_base += code == _BASE
        unreadable |= code == _UNREADABLE
    return UNKNOWN if unreadable else (total + at_base) * _unit(heap, start), at_base


@kernel()
def decode_runs(columns: Columns, start: int) -> tuple[Array, Array]:
    """A block's days and prices, as `encode_runs` takes them."""
    heap, nights = columns.price_runs, len(columns.bits) - NIGHTS
    runs = _run_of(heap, start, nights - 1) + 1 if start else 0
    days, prices, run = np.empty(runs, np.int32), np.empty(runs), 0
    for night in range(nights if start else 0):
        if heap[start + 1 + (night >> 6)] >> uint64(night & 63) & _ONE:
            code = _code(heap, start + _codes_at(nights), _width(heap, start), run)
            price = max(code - 1, 0) * _unit(heap, start) / AMOUNT
            days[run] = columns.first_day + night
            prices[run] = np.nan if code == _UNREADABLE else price
            run += 1
    return days, prices


@kernel(inline="always")
def _run_of(heap: Array, start: int, night: int) -> int:
    run = count_bits(heap[uint64(start + 1 + (night >> 6))] << uint64(63 - (night & 63))) - 1
    for word in range(night >> 6):
        run += count_bits(heap[uint64(start + 1 + word)])
    return run  # type: ignore[no-any-return]


@kernel(inline="always")
def _code(heap: Array, codes: int, width: int, run: int) -> int:
    word = heap[uint64(codes + (run * width >> 6))] >> uint64(run * width & 63)
    return int64(word & ~uint64(0) >> uint64(64 - width))


@kernel(inline="always")
def _width(heap: Array, start: int) -> int:
    return int64(heap[uint64(start)]) & 255


@kernel(inline="always")
def _unit(heap: Array, start: int) -> int:
    return int64(heap[uint64(start)]) >> 8


@kernel(inline="always")
def _codes_at(nights: int) -> int:
    return 1 + (nights + 63) // 64


@kernel(inline="always")
def _whole_lines(words: int) -> int:
    return -(-words // LINE_WORDS) * LINE_WORDS
