"""What a stay at a listing costs."""

import numpy as np

from coview.core.catalogue.stay_price import (
    AMOUNT,
    NO_FEES,
    UNKNOWN,
    Stay,
    StayPrice,
    amount_of,
    discount_of,
    price_stay,
)
from coview.core.index.columns import Columns
from coview.core.index.layout import NIGHTS
from coview.core.index.nightly import fetch_run, sum_runs
from coview.core.index.sketches import STEP
from coview.core.kernels.casts import float32, int64, uint32, uint64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.parts import Array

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
    fees = columns.fees[row] if len(columns.fees) else NO_FEES[0]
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
        kept = float32(1) - float32(discount_of(columns.sketches[row], stay.nights)) * STEP
        logs[place] = np.log(logs[place] * kept / float32(stay.nights))
    return logs
