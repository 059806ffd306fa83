"""Keeping the rows whose price for a stay lies within bounds.

Most rows are settled by a rough price. Only those close to a bound get the exact formula.
"""

import numpy as np

from coview.core.catalogue.stay_price import Stay
from coview.core.index.columns import Columns
from coview.core.index.masks import drop, drop_if, rows_of
from coview.core.index.pricing import currency_of, nights_range, nights_sums, price_at, price_range
from coview.core.index.scan import AHEAD
from coview.core.kernels.casts import int64, uint32, uint64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import lowest_bit, prefetch
from coview.core.parts import Array

# Rounding moves an amount by less than this, and float32 by less than this share of it.
_ROUNDING, _ERROR = 0.51, 1e-5


@kernel()
def keep_bounded(mask: Array, columns: Columns, bounds: Array, stay: Stay, is_total: bool) -> None:
    """`bounds` are as `Rates.bounds` gives them."""
    if not (stay.nights and len(columns.sketches)):
        _keep_by_base_price(mask, columns, bounds, stay, is_total)
        return
    rows = _settle(mask, columns, rows_of(mask), np.empty(0, np.float32), bounds, stay, is_total)
    rows = _settle(mask, columns, rows, nights_sums(columns, rows, stay), bounds, stay, is_total)
    for row in rows:
        prefetch(columns.fees, row)
    for row in rows:
        _keep_exactly(mask, columns, int64(row), bounds, stay, is_total)


@kernel()
def _keep_by_base_price(
    mask: Array, columns: Columns, bounds: Array, stay: Stay, is_total: bool
) -> None:
    """Rows lie in order of price, so each word's range settles all but those at the bounds."""
    prices, ranges, mixed = columns.prices, columns.price_ranges, columns.mixed_currencies
    times, slack = stay.nights if is_total else 1, _ROUNDING if stay.nights else 0.0
    low, high = bounds[0, 0], bounds[0, 1]
    for word in range(len(mask)):
        least, most = ranges[word, 0] * times - slack, ranges[word, 1] * times + slack
        if not mixed and (most < low or least > high):
            mask[word] = 0
        elif mixed or least < low or most > high:
            unsure = mask[word]
            while unsure:
                row = (word << 6) + lowest_bit(unsure)
                unsure &= unsure - uint64(1)
                low, high = _bounds_of(columns, row, bounds)
                price = prices[row] * times
                if price + slack < low or price - slack > high:
                    drop(mask, row)
                elif price - slack < low or price + slack > high:
                    _keep_exactly(mask, columns, row, bounds, stay, is_total)


@kernel()
def _settle(
    mask: Array,
    columns: Columns,
    rows: Array,
    sums: Array,
    bounds: Array,
    stay: Stay,
    is_total: bool,
) -> Array:
    """Drop the rows that surely fail, and return those in doubt.

    `sums` are those of the rows' nights. With none, each row's lowest and highest price stand in.
    """
    sketches, unsure, count = columns.sketches, np.empty(len(rows) + 1, np.int32), uint64(0)
    low, high = bounds[0, 0], bounds[0, 1]
    for place in range(len(rows)):
        prefetch(sketches, rows[uint64(min(place + AHEAD, len(rows) - 1))])
        row = uint32(rows[place])
        if len(sums):
            least = most = sums[place]
        else:
            least, most = nights_range(sketches[row], stay.nights)
        least, most = price_range(sketches[row], least, most, stay, is_total)
        lower, upper = least * (1 - _ERROR) - _ROUNDING, most * (1 + _ERROR) + _ROUNDING
        if columns.mixed_currencies:
            low, high = _bounds_of(columns, row, bounds)
        fails = (upper < low) | (lower > high)
        drop_if(mask, row, fails)
        unsure[count] = row
        count += uint64(not (fails | (low <= lower) & (upper <= high)))
    return unsure[: int64(count)]


@kernel()
def _keep_exactly(
    mask: Array, columns: Columns, row: int, bounds: Array, stay: Stay, is_total: bool
) -> None:
    price, (low, high) = price_at(columns, row, stay), _bounds_of(columns, row, bounds)
    if not low <= (price.total if is_total else price.nightly) <= high:
        drop(mask, row)


@kernel(inline="always")
def _bounds_of(columns: Columns, row: int, bounds: Array) -> tuple[float, float]:
    currency = min(currency_of(columns, row), len(bounds) - 1)
    return bounds[currency, 0], bounds[currency, 1]
