"""Flexible dates: the same stay may begin some days earlier or later.

This removes no listing. `fused.offers` runs the other filters once for each shift.
"""

from typing import Any, ClassVar

import pyarrow as pa

from coview.core.errors import InputError
from coview.core.filters.dates import DatesFilter
from coview.core.filters.filter import Search, TripFilter
from coview.core.index.columns import Columns
from coview.core.index.stays import can_book
from coview.core.kernels.compile import kernel

MAX_FLEXIBLE_DAYS = 7
# In order of preference: the smallest, and the earlier of two.
SHIFTS = tuple(sorted(range(-MAX_FLEXIBLE_DAYS, MAX_FLEXIBLE_DAYS + 1), key=abs))
NO_SHIFT = MAX_FLEXIBLE_DAYS + 1


@kernel()
def first_shift(columns: Columns, row: int, check_in: int, nights: int, days: int) -> int:
    """The shift of up to so many days at which a listing can be booked, or NO_SHIFT."""
    for place in range(2 * days + 1):
        if can_book(columns, row, check_in + SHIFTS[place], nights):
            return SHIFTS[place]
    return NO_SHIFT


class FlexibleDates(TripFilter):
    arguments: ClassVar[dict[str, Any]] = {"flexible_days": 0}
    fields: ClassVar = {"flexible_days": pa.int32()}

    def __init__(self, days: int) -> None:
        if not 0 <= days <= MAX_FLEXIBLE_DAYS:
            raise InputError(f"flexible_days must be from 0 to {MAX_FLEXIBLE_DAYS}, not {days}")
        super().__init__(days)
        self.days = days

    def prepare(self, search: Search) -> dict[str, Any]:
        return self.values if DatesFilter in search.trip else {}
