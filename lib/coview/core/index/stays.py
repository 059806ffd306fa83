"""Which stays a listing allows, and whether it can be booked soon."""

import numpy as np

from coview.core.catalogue.export import INHERIT
from coview.core.index.columns import Columns
from coview.core.index.layout import NEVER, NIGHTS
from coview.core.kernels.compile import kernel
from coview.core.parts import Array

# With no dates, a listing must have a stay that starts within this many days...
SOON_DAYS = 60
# ...and that is no longer than this, or than the anchor's own minimum.
SOON_NIGHTS = 7
_SHORTEST_STAY = 2


@kernel(inline="always")
def stay_limits(stays: Array, rules: Array, row: int, check_in: int) -> tuple[int, int]:
    """The fewest and the most nights of a stay that starts on a day."""
    stay = stays[row]
    minimum, maximum = np.int64(stay.minimum), np.int64(stay.maximum)
    first = np.int64(stay.rule_start)
    low, high = first, first + np.int64(stay.rule_count)
    while low < high:
        middle = (low + high) >> 1
        if rules[middle, 0] <= check_in:
            low = middle + 1
        else:
            high = middle
    if low > first:
        if rules[low - 1, 1] != INHERIT:
            minimum = np.int64(rules[low - 1, 1])
        if rules[low - 1, 2] != INHERIT:
            maximum = np.int64(rules[low - 1, 2])
    return minimum, maximum if maximum > 0 else NEVER  # type: ignore[return-value]


@kernel()
def find_soonest(columns: Columns, first_row: int, stop_row: int, today: int) -> None:
    """Set each row's shortest allowed stay that is open and starts within SOON_DAYS."""
    bits, stays, rules, soonest = columns.bits, columns.stays, columns.rules, columns.soonest
    plane_of_day = NIGHTS - columns.first_day
    end_day = len(bits) - plane_of_day
    for row in range(first_row, stop_row):
        word, bit = row >> 6, np.uint64(1) << np.uint64(row & 63)
        shortest, open_until = NEVER, 0
        for day in range(max(today, columns.first_day), today + SOON_DAYS):
            minimum, maximum = stay_limits(stays, rules, row, day)
            nights = max(minimum, _SHORTEST_STAY)
            open_until = max(open_until, day)
            while open_until < min(day + nights, end_day):
                if not bits[plane_of_day + open_until, word] & bit:
                    break
                open_until += 1
            if open_until >= day + nights and nights <= maximum:
                shortest = min(shortest, nights)
                if shortest == _SHORTEST_STAY or stays[row].rule_count == 0:
                    break
        soonest[row] = shortest
