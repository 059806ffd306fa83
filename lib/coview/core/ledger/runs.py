"""One listing's value for each night of the horizon, from runs and back again."""

from typing import NamedTuple

import numpy as np

from coview.core.catalogue.export import Runs
from coview.core.days import Horizon
from coview.core.parts import Array

_LISTINGS_AT_ONCE = 50_000


class ListingRuns(NamedTuple):
    """As `Runs.of` gives them."""

    days: Array
    values: Array

    @classmethod
    def of(cls, runs: Runs | None, row: int | None) -> "ListingRuns":
        return _NONE if runs is None or row is None else cls(*runs.of(row))

    def by_night(self, horizon: Horizon, blank: float) -> Array:
        nights = np.arange(horizon.first_day, horizon.end_day)
        values = np.concatenate([[blank], self.values], dtype=np.float64)
        return values[self.days.searchsorted(nights, side="right")]


_NONE = ListingRuns(np.zeros(0, np.int32), np.zeros(0))


def runs_of(nightly: Array, horizon: Horizon, blank: float) -> ListingRuns:
    padded = np.concatenate([[blank], nightly, [blank]])
    # By their bits, so that unreadable values make one run.
    bits = padded.view(np.int64)
    (starts,) = np.nonzero(bits[1:] != bits[:-1])
    return ListingRuns((starts + horizon.first_day).astype(np.int32), padded[starts + 1])


def mask_of(nights: Array) -> int:
    return int.from_bytes(np.packbits(nights, bitorder="little").tobytes(), "little")


def nights_in(mask: int, horizon: Horizon) -> Array:
    packed = np.frombuffer(mask.to_bytes(horizon.nights // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=horizon.nights, bitorder="little").view(np.bool_)


def hashes_of(runs: Runs | None, listings: int, dates: Horizon) -> Array:
    """For each listing, a number that differs if its value on any of these dates does."""
    hashes = np.zeros(listings, np.uint64)
    if runs is None:
        return hashes
    # The last run is blank, and a blank run adds nothing.
    blank = runs.values[-1:].astype(np.float64).view(np.uint64)
    for first in range(0, listings, _LISTINGS_AT_ONCE):
        starts = runs.starts[first : first + _LISTINGS_AT_ONCE + 1]
        some = slice(starts[0], starts[-1])
        days = mixed(runs.days[some].clip(dates.first_day, dates.end_day).astype(np.uint64))
        values = mixed(runs.values[some].astype(np.float64).view(np.uint64) ^ blank)
        # A run's weight is the sum of its dates', however those are cut into runs.
        sums = np.append(np.uint64(0), np.cumsum(values * (np.roll(days, -1) - days)))
        hashes[first : first + len(starts) - 1] = np.diff(sums[starts - starts[0]])
    return hashes


def mixed(numbers: Array) -> Array:
    """Scatters uint64, and leaves 0 as it is."""
    for shift in 31, 29:
        numbers = (numbers ^ numbers >> np.uint64(shift)) * np.uint64(0x9E3779B97F4A7C15)
    return numbers
