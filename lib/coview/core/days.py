"""Days are whole numbers since 1970-01-01, and a night is named by the day it starts on."""

import time
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from coview.core.errors import InputError

# How far apart the clocks of two machines may be before a time counts as wrong.
CLOCK_ERROR = timedelta(minutes=5)
_EPOCH = date(1970, 1, 1).toordinal()
# The last zone to leave each day: with it, a check-in that is still possible is never refused.
_LAST_ZONE = timezone(timedelta(hours=-12))
# The first to begin each day. These names have the opposite sign: it is 14 hours ahead.
FIRST_ZONE = "Etc/GMT-14"


def day_of(value: date) -> int:
    return value.toordinal() - _EPOCH


def date_of(day: int) -> date:
    return date.fromordinal(int(day) + _EPOCH)


@lru_cache(maxsize=4096)
def date_text(day: int) -> str:
    return date_of(day).isoformat()


@lru_cache(maxsize=8192)
def parse_day(text: str, field: str) -> int:
    """Read an ISO date. `field` names it in the error."""
    try:
        return day_of(date.fromisoformat(text))
    except ValueError:
        fault = f"{field} must be a date like 2027-07-04, not {text[:40]!r}"
        raise InputError(fault, code="invalid_dates") from None


class Horizon(NamedTuple):
    """The nights that an index holds bits for."""

    first_day: int
    nights: int

    @property
    def end_day(self) -> int:
        return self.first_day + self.nights

    def mask(self, check_in: int, check_out: int) -> int:
        """The nights of a stay that lie on the horizon, with `first_day` as bit 0."""
        start = max(check_in - self.first_day, 0)
        stop = min(check_out - self.first_day, self.nights)
        return (1 << stop) - (1 << start) if stop > start else 0


@dataclass(frozen=True)
class Clock:
    """The date, unless `--today` pins it. Holds always expire by the real time."""

    pinned: date | None = None

    def now(self) -> float:
        return time.time()

    def local_day(self, zone: str | None) -> tuple[int, float]:
        """Today in a time zone, and the moment until which that stays true."""
        if self.pinned is not None:
            return day_of(self.pinned), float("inf")
        tzinfo = ZoneInfo(zone) if zone else _LAST_ZONE
        today = datetime.fromtimestamp(self.now(), tzinfo).date()
        midnight = datetime.combine(today + timedelta(days=1), datetime.min.time(), tzinfo)
        return day_of(today), midnight.timestamp()

    def horizon(self, nights: int) -> Horizon:
        """`nights` nights from today in every zone. It moves once a day."""
        return Horizon(self.local_day(None)[0], nights + 2)
