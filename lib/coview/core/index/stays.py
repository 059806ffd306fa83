"""Which stays a listing allows, and whether it can be booked soon."""

from coview.core.catalogue.export import INHERIT
from coview.core.index.columns import Columns
from coview.core.index.layout import ARRIVAL, DEPARTURE, NEVER, NIGHTS, OFFERED
from coview.core.index.masks import has
from coview.core.kernels.casts import int64, uint64
from coview.core.kernels.compile import kernel
from coview.core.parts import Array

# With no dates, a listing must have a stay that starts within this many days...
SOON_DAYS = 60
# ...and that is no longer than this, or than the anchor's own minimum.
SOON_NIGHTS = 7
_SHORTEST_STAY = 2
# Day 0 was a Thursday.
_THURSDAY = 3


@kernel(inline="always")
def stay_limits(stays: Array, rules: Array, row: int, check_in: int) -> tuple[int, int]:
    """The fewest and the most nights of a stay that starts on a day."""
    stay = stays[row]
    minimum, maximum = int64(stay.minimum), int64(stay.maximum)
    first = int64(stay.rule_start)
    low, high = first, first + int64(stay.rule_count)
    while low < high:
        middle = (low + high) >> 1
        if rules[middle, 0] <= check_in:
            low = middle + 1
        else:
            high = middle
    if low > first:
        if rules[low - 1, 1] != INHERIT:
            minimum = int64(rules[low - 1, 1])
        if rules[low - 1, 2] != INHERIT:
            maximum = int64(rules[low - 1, 2])
    return minimum, maximum if maximum > 0 else NEVER


@kernel(inline="always")
def weekday_of(day: int) -> int:
    """Monday is 0."""
    return (day + _THURSDAY) % 7


@kernel(inline="always")
def is_barred(columns: Columns, end: int, row: int, day: int) -> bool:
    """Whether no stay may begin (`end` is ARRIVAL) or end (DEPARTURE) on a day."""
    weekdays, dates, place = columns.barred_weekdays, columns.barred_dates, day - columns.first_day
    if len(weekdays) and has(weekdays[end, weekday_of(day)], row):
        return True
    return len(dates) > 0 and (not 0 <= place < dates.shape[1] or has(dates[end, place], row))


@kernel(inline="always")
def check_in_range(columns: Columns, row: int) -> tuple[int, int]:
    """The first and the last day of check-in that a listing's notice and window allow."""
    notice = int64(columns.notices[row]) if len(columns.notices) else 0
    window = int64(columns.windows[row]) if len(columns.windows) else NEVER
    return columns.latest_today + notice if notice else columns.today, columns.today + window


@kernel()
def can_book(columns: Columns, row: int, check_in: int, nights: int) -> bool:
    """Whether a listing is offered, open on every night of a stay, and allows that stay."""
    bits, first = columns.bits, NIGHTS + check_in - columns.first_day
    if not (has(bits[OFFERED], row) and first >= NIGHTS and first + nights <= len(bits)):
        return False
    for plane in range(first, first + nights):
        if not has(bits[plane], row):
            return False
    minimum, maximum = stay_limits(columns.stays, columns.rules, row, check_in)
    earliest, latest = check_in_range(columns, row)
    return (
        minimum <= nights <= maximum
        and earliest <= check_in <= latest
        and not is_barred(columns, ARRIVAL, row, check_in)
        and not is_barred(columns, DEPARTURE, row, check_in + nights)
    )


@kernel()
def find_soonest(columns: Columns, first_row: int, stop_row: int) -> None:
    """Set each row's shortest stay that can be booked: soon, and at any time."""
    later, end = columns.today + SOON_DAYS, columns.first_day + len(columns.bits) - NIGHTS
    for row in range(first_row, stop_row):
        earliest, latest = check_in_range(columns, row)
        first, stop = max(earliest, columns.first_day), min(latest + 1, end)
        soonest = _shortest_stay(columns, row, first, min(stop, later), int64(NEVER))
        columns.soonest[row] = soonest
        columns.shortest[row] = _shortest_stay(columns, row, max(first, later), stop, soonest)


@kernel()
def _shortest_stay(columns: Columns, row: int, first: int, stop: int, shortest: int) -> int:
    """Of `shortest` and the stays that begin on days from `first` to before `stop`.

    It gives the first that is no longer than SOON_NIGHTS, since no request tells those apart.
    """
    bits, stays, rules = columns.bits, columns.stays, columns.rules
    word, bit, plane_of_day = (
        row >> 6,
        uint64(1) << uint64(row & 63),
        NIGHTS - columns.first_day,
    )
    enough = SOON_NIGHTS if stays[row].rule_count else max(SOON_NIGHTS, stays[row].minimum)
    open_until = first
    for day in range(first, stop):
        if shortest <= enough:
            break
        if not bits[plane_of_day + day, word] & bit or is_barred(columns, ARRIVAL, row, day):
            continue
        minimum, maximum = stay_limits(stays, rules, row, day)
        open_until = max(open_until, day)
        longest = min(maximum, shortest - 1, len(bits) - plane_of_day - day)
        for nights in range(max(minimum, _SHORTEST_STAY), longest + 1):
            while open_until < day + nights and bits[plane_of_day + open_until, word] & bit:
                open_until += 1
            if open_until < day + nights:
                break
            if not is_barred(columns, DEPARTURE, row, day + nights):
                shortest = nights
                break
    return shortest
