"""Keeping the rows whose price for a stay lies within bounds.

Most rows are settled by a rough price. Only those close to a bound get the exact formula.
"""

import numpy as np

from coview.core.catalogue.stay_price import Stay
from coview.core.index.columns import Columns
from coview.core.index.masks import drop, drop_if, rows_of
from coview.core.index.pricing import currency_of, nights_sums, price_at
from coview.core.index.sketches import price_ranges
from coview.core.kernels.casts import float32, int64, uint32, uint64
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
    """Drop the rows that surely fail, and return those in doubt."""
    ranges, count = price_ranges(columns, rows, sums, stay, is_total), uint64(0)
    unsure, mixed = np.empty(len(rows) + 1, np.int32), columns.mixed_currencies
    low, high = _widened(bounds[0, 0], bounds[0, 1])
    for place in range(len(rows)):
        row, least, most = uint32(rows[place]), ranges[0, place], ranges[1, place]
        if mixed:
            own = _bounds_of(columns, row, bounds)
            low, high = _widened(own[0], own[1])
        fails = (most < low[0]) | (least > high[1])
        drop_if(mask, row, fails)
        unsure[count] = row
        count += uint64(not (fails | (low[1] <= least) & (most <= high[0])))
    return unsure[: int64(count)]


@kernel(inline="always")
def _widened(low: float, high: float) -> tuple[tuple[float, float], tuple[float, float]]:
    """For each bound: a rough price under the first is below it, and one over the second above."""
    return (
        (float32((low - _ROUNDING) * (1 - _ERROR)), float32((low + _ROUNDING) * (1 + _ERROR))),
        (float32((high - _ROUNDING) * (1 - _ERROR)), float32((high + _ROUNDING) * (1 + _ERROR))),
    )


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
