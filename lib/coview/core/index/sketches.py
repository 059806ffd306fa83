"""A listing's prices and fees in a few bytes, which bound what any stay there costs."""

import numpy as np

from coview.core.catalogue.export import BASE_PRICE
from coview.core.catalogue.stay_price import AMOUNT, MONTH, NO_FEES, UNKNOWN, WEEK, WHOLE, Stay
from coview.core.index.columns import Columns
from coview.core.index.nightly import decode_runs
from coview.core.index.scan import AHEAD
from coview.core.kernels.casts import float32, int32, int64, uint32, uint64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.parts import Array

# A sketch holds a fraction in 255ths, and an amount in the upper half of a float32. Both are
# rounded down, so the true value lies between that of a code and that of the next.
_STEPS = 255
STEP, _ONE = float32(1 / _STEPS), float32(1)
_NEXT_AMOUNT = float32(1 + 2**-7)
_NAN = 0x7FC0


@kernel()
def price_ranges(columns: Columns, rows: Array, sums: Array, stay: Stay, is_total: bool) -> Array:
    """float32[2, rows]: bounds on each nightly price or total, before it is rounded.

    `sums` are those of the rows' nights. With none, each row's lowest and highest price stand in.
    The lower bound is NaN or negative if the price may be unknown.
    """
    prices, fees, small = _side_by_side(columns.sketches, rows)
    ranges, nights = np.empty((2, len(rows)), np.float32), float32(stay.nights)
    guests = float32(max(stay.guests, 1))
    # Which byte holds the discount, if the stay has one.
    byte, step = 3 if stay.nights >= MONTH else 2, STEP * float32(stay.nights >= WEEK)
    lower, upper = ranges[0], ranges[1]
    for place in range(len(rows)):
        least = nights * _amount(prices[place])
        most = nights * _amount(prices[place] >> 16) * _NEXT_AMOUNT
        if len(sums):
            least = most = sums[place]
        kept = _ONE - _byte(small[place], byte) * step
        least, most = least * (kept - STEP), most * kept
        extra_guests = max(float32(0), guests - _byte(small[place], 0))
        added = _amount(fees[place]) + _amount(fees[place] >> 16) * extra_guests * nights
        factor = _ONE + _byte(small[place], 1) * STEP
        if is_total:
            lower[place] = (least + added) * factor
            upper[place] = (most + added * _NEXT_AMOUNT) * (factor + STEP)
        else:
            lower[place], upper[place] = least / nights, most / nights
    return ranges


@kernel()
def _side_by_side(sketches: Array, rows: Array) -> tuple[Array, Array, Array]:
    """The last three words of each SKETCH, so that the compiler can work on eight rows at once."""
    words, table = sketches.view(np.int32), np.empty((3, len(rows)), np.int32)
    for place in range(len(rows)):
        prefetch(sketches, rows[uint64(min(place + AHEAD, len(rows) - 1))])
        for word in range(3):
            table[word, place] = words[uint64(4 * int64(rows[place]) + 1 + word)]
    return table[0], table[1], table[2]


@kernel()
def draw_sketch(columns: Columns, row: int) -> None:
    """Bring a row's sketch up to date with its prices and fees."""
    sketch, base = columns.sketches[row], columns.prices[row]
    fees = columns.fees[row] if len(columns.fees) else NO_FEES[0]
    lowest, highest, known = np.inf, 0.0, True
    prices = decode_runs(columns, int64(sketch.start))[1] if sketch.start else np.zeros(1)
    for given in prices:
        price = base if given == BASE_PRICE else given
        if price > 0:
            lowest, highest = min(lowest, price), max(highest, price)
        known = known and bool(price > 0)
    sketch.lowest, sketch.highest = _code(lowest) if known else _NAN, _code(highest)
    # These leave every total to the exact formula.
    usual = min(fees.cleaning, fees.weekly, fees.monthly) != UNKNOWN and fees.guests_included < 256
    sketch.cleaning = _code(fees.cleaning / AMOUNT) if usual else _NAN
    sketch.extra_guest = _code(max(fees.extra_guest, 0) / AMOUNT)
    sketch.guests_included = fees.guests_included
    sketch.rate = max(fees.rate, 0) * _STEPS // WHOLE
    # The last code leaves no rent at all, and stands for a discount that is unknown.
    sketch.weekly = _STEPS if fees.weekly == UNKNOWN else fees.weekly * _STEPS // WHOLE
    sketch.monthly = _STEPS if fees.monthly == UNKNOWN else fees.monthly * _STEPS // WHOLE


@kernel(inline="always")
def _code(amount: float) -> int:
    return float32(amount).view(np.uint32) >> 16  # type: ignore[no-any-return]


@kernel(inline="always")
def _amount(code: int) -> float:
    """Of the lower 16 bits."""
    return uint32(uint32(code) << 16).view(np.float32)  # type: ignore[no-any-return]


@kernel(inline="always")
def _byte(word: int, place: int) -> float:
    return float32(int32(int32(word >> 8 * place) & 255))  # type: ignore[no-any-return]
