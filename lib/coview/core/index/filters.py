"""Filter first. Each stage clears the bits of a mask over a market's rows."""

from typing import NamedTuple

import numpy as np

from coview.core.index.layout import (
    ALLOWS,
    DATED_RULES,
    GUEST_PLANES,
    NIGHTS,
    OFFERED,
    SLEEPS,
    STAY_PLANES,
    Columns,
)
from coview.core.index.stays import stay_limits
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import count_bits, lowest_bit
from coview.core.parts import Array

NO_ROWS = np.zeros(0, np.int32)
NO_WORDS = np.zeros(0, np.uint64)
NO_BOUNDS = np.zeros((0, 2), np.float64)
_ONE = np.uint64(1)


class Filters(NamedTuple):
    """Zero or empty asks nothing."""

    check_in: int = 0
    nights: int = 0
    # With no dates: the longest stay that still counts as bookable soon.
    soon_nights: int = 0
    guests: int = 0
    # float64[currencies + 1, 2]: the lowest and highest price in each currency of the market,
    # and last in any that an event brings meanwhile.
    price_bounds: Array = NO_BOUNDS
    # A further mask, such as that of the amenities.
    within: Array = NO_WORDS
    excluded: Array = NO_ROWS


@kernel()
def eligible(columns: Columns, filters: Filters) -> Array:
    """The mask of the rows that are offered and pass every filter."""
    mask = np.empty(columns.bits.shape[1], np.uint64)
    offered = columns.bits[OFFERED]
    for word in range(len(mask)):
        mask[word] = offered[word]
    if len(filters.price_bounds):
        _keep_priced(mask, columns, filters.price_bounds)
    if len(filters.within):
        mask[len(filters.within) :] = 0  # The market has grown since that mask was made.
        keep(mask, filters.within)
    if filters.guests:
        _keep_roomy(mask, columns, filters.guests)
    if filters.nights:
        keep_open(mask, columns, filters.check_in, filters.nights)
        keep_allowed(mask, columns, filters.check_in, filters.nights)
    if filters.soon_nights:
        _keep_soon(mask, columns.soonest, filters.soon_nights)
    for row in filters.excluded:
        drop(mask, np.int64(row))  # type: ignore[arg-type]
    return mask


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


@kernel()
def keep_open(mask: Array, columns: Columns, check_in: int, nights: int) -> None:
    bits, first = columns.bits, NIGHTS + check_in - columns.first_day
    if first < NIGHTS or first + nights > len(bits):
        mask[:] = 0
        return
    for plane in range(first, first + nights):
        keep(mask, bits[plane])


@kernel()
def keep_allowed(mask: Array, columns: Columns, check_in: int, nights: int) -> None:
    bits, stays, rules = columns.bits, columns.stays, columns.rules
    if nights <= STAY_PLANES:
        keep(mask, bits[ALLOWS + nights - 1])
        if len(rules) == 0:
            return
    for word in range(len(mask)):
        unsure = mask[word] & bits[DATED_RULES, word] if nights <= STAY_PLANES else mask[word]
        while unsure:
            row = (word << 6) + lowest_bit(unsure)
            unsure &= unsure - _ONE
            minimum, maximum = stay_limits(stays, rules, row, check_in)
            if not minimum <= nights <= maximum:
                drop(mask, row)


@kernel()
def _keep_soon(mask: Array, soonest: Array, nights: int) -> None:
    for word in range(len(mask)):
        if mask[word]:
            stays, passing = soonest[word << 6 : (word + 1) << 6], np.uint64(0)
            for bit in range(len(stays)):
                passing |= np.uint64(stays[bit] <= nights) << np.uint64(bit)
            mask[word] &= passing


@kernel()
def _keep_roomy(mask: Array, columns: Columns, guests: int) -> None:
    keep(mask, columns.bits[SLEEPS + min(guests, GUEST_PLANES) - 1])
    if guests > GUEST_PLANES:
        facts = columns.facts
        for row in rows_of(mask):
            if facts[row].capacity < guests:
                drop(mask, row)


@kernel()
def _keep_priced(mask: Array, columns: Columns, bounds: Array) -> None:
    """Rows lie in order of price, so each word's range settles all but the two at the bounds."""
    prices, ranges, facts = columns.prices, columns.price_ranges, columns.facts
    mixed = columns.mixed_currencies
    low, high = bounds[0, 0], bounds[0, 1]
    for word in range(len(mask)):
        if not mixed and (ranges[word, 1] < low or ranges[word, 0] > high):
            mask[word] = 0
        elif mixed or ranges[word, 0] < low or ranges[word, 1] > high:
            unsure = mask[word]
            while unsure:
                row = (word << 6) + lowest_bit(unsure)
                unsure &= unsure - _ONE
                if mixed:
                    currency = min(facts[row].currency, len(bounds) - 1)
                    low, high = bounds[currency, 0], bounds[currency, 1]
                if not low <= prices[row] <= high:
                    drop(mask, row)
