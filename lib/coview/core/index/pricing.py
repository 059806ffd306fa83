"""What a stay at a listing costs: exactly, or roughly from its sketch."""

from typing import Any

import numpy as np

from coview.core.catalogue.export import BASE_PRICE
from coview.core.catalogue.stay_price import (
    AMOUNT,
    FEES,
    UNKNOWN,
    WHOLE,
    Stay,
    StayPrice,
    amount_of,
    discount_of,
    price_stay,
)
from coview.core.index.columns import Columns
from coview.core.index.layout import NIGHTS
from coview.core.index.nightly import decode_runs, fetch_run, sum_runs
from coview.core.kernels.casts import float32, int64, uint32, uint64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.parts import Array

_NO_FEES = np.zeros(1, FEES)
# A sketch holds a fraction in 255ths, and an amount in the upper half of a float32. Both are
# rounded down, so the true value lies between that of a code and that of the next.
_STEPS = 255
_STEP, _ONE = float32(1 / _STEPS), float32(1)
_NEXT_AMOUNT = float32(1 + 2**-7)
_NAN = 0x7FC0
_AHEAD = 24


@kernel(inline="always")
def start_of(columns: Columns, row: int) -> int:
    return int64(columns.sketches[row].start) if len(columns.sketches) else 0


@kernel(inline="always")
def currency_of(columns: Columns, row: int) -> int:
    """A place in the market's currencies. Most markets have one, and need not look."""
    return int64(columns.facts[row].currency) if columns.mixed_currencies else 0


@kernel()
def price_at(columns: Columns, row: int, stay: Stay) -> StayPrice:
    """With no nights: the rounded base price, and no total."""
    minor_unit = columns.currencies[currency_of(columns, row)].minor_unit
    start, nights = start_of(columns, row) if stay.nights else 0, max(stay.nights, 1)
    fees = columns.fees[row] if len(columns.fees) else _NO_FEES[0]
    heap, amount, at_base = columns.price_runs, 0, nights
    night, horizon = stay.check_in - columns.first_day, len(columns.bits) - NIGHTS
    if start and night >= 0 and night + nights <= horizon:
        run = fetch_run(heap, start, night, horizon)
        amount, at_base = sum_runs(heap, start, run, night, nights, horizon)
    amount = _with_base(columns, row, amount, at_base)
    price = price_stay(amount, nights, stay.guests, fees, minor_unit)
    return price if stay.nights else StayPrice(price.nightly, np.nan)


@kernel()
def nights_sums(columns: Columns, rows: Array, stay: Stay) -> Array:
    """float32: the sum of a stay's nights at each row, or NaN. The market must have sketches."""
    sketches, heap, count = columns.sketches, columns.price_runs, len(rows)
    night, horizon = stay.check_in - columns.first_day, len(columns.bits) - NIGHTS
    known = night >= 0 and night + stay.nights <= horizon
    starts, runs = np.empty(count, np.uint32), np.empty(count, np.int32)
    for place in range(count):
        starts[place] = sketches[uint32(rows[place])].start if known else 0
    # A row waits for memory twice. Each wait begins some rows before its answer is needed.
    sums = np.empty(count, np.float32)
    for place in range(count + 2 * _AHEAD):
        if place < count:
            prefetch(heap, starts[place])
        at = uint64(place - _AHEAD)
        if _AHEAD <= place < count + _AHEAD and starts[at]:
            runs[at] = fetch_run(heap, int64(starts[at]), night, horizon)
        if place >= 2 * _AHEAD:
            at = uint64(place - 2 * _AHEAD)
            amount, at_base = 0, stay.nights
            if starts[at]:
                start, run = int64(starts[at]), int64(runs[at])
                amount, at_base = sum_runs(heap, start, run, night, stay.nights, horizon)
            amount = _with_base(columns, uint32(rows[at]), amount, at_base)
            sums[at] = np.nan if amount == UNKNOWN else amount * (1 / AMOUNT)
    return sums


@kernel(inline="always")
def _with_base(columns: Columns, row: int, amount: int, nights_at_base: int) -> int:
    if amount == UNKNOWN or not nights_at_base:
        return amount
    base = amount_of(columns.prices[row])
    return UNKNOWN if base == UNKNOWN else amount + nights_at_base * base


@kernel()
def log_nightly_prices(columns: Columns, rows: Array, stay: Stay) -> Array:
    """float32, in each row's own currency, or NaN. They are for ranking, and are not exact."""
    if not (stay.nights and len(columns.sketches)):
        logs = np.empty(len(rows), np.float32)
        for place, row in enumerate(rows):
            logs[place] = columns.facts[row].log_price
        return logs
    for row in rows:
        prefetch(columns.sketches, row)
    logs = nights_sums(columns, rows, stay)
    for place, row in enumerate(rows):
        kept = _ONE - float32(discount_of(columns.sketches[row], stay.nights)) * _STEP
        logs[place] = np.log(logs[place] * kept / float32(stay.nights))
    return logs


@kernel(inline="always")
def nights_range(sketch: Any, nights: int) -> tuple[float, float]:
    """The least and the most that so many nights add up to."""
    count = float32(nights)
    return count * _amount(sketch.lowest), count * _amount(sketch.highest) * _NEXT_AMOUNT


@kernel(inline="always")
def price_range(
    sketch: Any, least: float, most: float, stay: Stay, is_total: bool
) -> tuple[float, float]:
    """Bounds on the nightly price or the total before rounding, from those on the nights' sum.

    The lower is NaN or negative if the price may be unknown.
    """
    kept = _ONE - float32(discount_of(sketch, stay.nights)) * _STEP
    least, most = least * (kept - _STEP), most * kept
    if not is_total:
        return least / float32(stay.nights), most / float32(stay.nights)
    guest_nights = max(0, max(stay.guests, 1) - int64(sketch.guests_included)) * stay.nights
    fees = _amount(sketch.cleaning) + _amount(sketch.extra_guest) * float32(guest_nights)
    factor = _ONE + float32(sketch.rate) * _STEP
    return (least + fees) * factor, (most + fees * _NEXT_AMOUNT) * (factor + _STEP)


@kernel()
def draw_sketch(columns: Columns, row: int) -> None:
    """Bring a row's sketch up to date with its prices and fees."""
    sketch, base = columns.sketches[row], columns.prices[row]
    fees = columns.fees[row] if len(columns.fees) else _NO_FEES[0]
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
    return uint32(uint32(code) << 16).view(np.float32)  # type: ignore[no-any-return]
