"""The record of a run, and its checker. It knows nothing of how coview works."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import NamedTuple

# A response rounds its calendar age down.
_ROUNDING_SECONDS = 0.002


@dataclass
class Write:
    """A booking or a cancellation of the one stay that every strip asks about."""

    books: bool
    begun: float
    acknowledged: float = math.inf
    region: str = ""


class Read(NamedTuple):
    replica: int
    begun: float
    ended: float
    offered: frozenset[str]
    region: str = ""
    calendar_age: float = 0

    def must_show(self, write):
        """Its own region's writes at once, and another's unless the calendar's age says not."""
        lag = 0 if write.region == self.region else self.calendar_age + _ROUNDING_SECONDS
        return write.acknowledged < self.begun - lag

    def may_lack_one_before(self, writes, place):
        for write in (writes[earlier] for earlier in reversed(range(place))):
            if write.acknowledged < self.begun - self.calendar_age - _ROUNDING_SECONDS:
                break
            if not write.books and not self.must_show(write):
                return True
        return False


class Violation(NamedTuple):
    what: str
    home: str
    read: Read


@dataclass
class History:
    # Each home has one client, which finishes a write before it begins the next.
    writes: dict[str, list[Write]] = field(default_factory=dict)
    reads: list[Read] = field(default_factory=list)

    def check(self) -> tuple[int, list[Violation]]:
        """How many times a strip had one right answer for a home, and the wrong answers."""
        checked, violations = 0, []
        for home, writes in self.writes.items():
            begun = [write.begun for write in writes]
            for read in self.reads:
                place = bisect_left(begun, read.ended) - 1
                # A write that overlaps the read may show or not.
                if place < 0 or not read.must_show(writes[place]):
                    continue
                # A home is free only once all its cancellations have come, from whichever region.
                if not writes[place].books and read.may_lack_one_before(writes, place):
                    continue
                checked += 1
                if writes[place].books and home in read.offered:
                    violations.append(Violation("offered a booked night", home, read))
                elif not writes[place].books and home not in read.offered:
                    violations.append(Violation("lost a cancellation", home, read))
        return checked, violations
