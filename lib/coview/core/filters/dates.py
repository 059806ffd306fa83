"""Dates: every night of the stay is open, and the listing's rules allow that stay."""

from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from coview.core.catalogue.listing import Listing
from coview.core.days import date_of, date_text, parse_day
from coview.core.errors import InputError
from coview.core.filters.filter import Keep, Search, Trip, TripFilter
from coview.core.index.columns import Columns
from coview.core.index.layout import ALLOWS, DATED_RULES, NIGHTS, STAY_PLANES
from coview.core.index.masks import drop, keep
from coview.core.index.stays import stay_limits
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import lowest_bit
from coview.core.parts import Array


class PastTripError(InputError):
    """The check-in is past in one market. In another time zone it may not be."""

    code = "past_trip"


@kernel()
def keep_open(mask: Array, columns: Columns, filters: Any) -> None:
    bits, first = columns.bits, NIGHTS + filters.check_in - columns.first_day
    if filters.nights and (first < NIGHTS or first + filters.nights > len(bits)):
        mask[:] = 0
        return
    for plane in range(first, first + filters.nights):
        keep(mask, bits[plane])


@kernel()
def keep_allowed(mask: Array, columns: Columns, filters: Any) -> None:
    bits, stays, rules, nights = columns.bits, columns.stays, columns.rules, filters.nights
    if not nights:
        return
    if nights <= STAY_PLANES:
        keep(mask, bits[ALLOWS + nights - 1])
        if len(rules) == 0:
            return
    for word in range(len(mask)):
        unsure = mask[word] & bits[DATED_RULES, word] if nights <= STAY_PLANES else mask[word]
        while unsure:
            row = (word << 6) + lowest_bit(unsure)
            unsure &= unsure - np.uint64(1)
            minimum, maximum = stay_limits(stays, rules, row, filters.check_in)
            if not minimum <= nights <= maximum:
                drop(mask, row)


class DatesFilter(TripFilter):
    steps: ClassVar[dict[str, Keep]] = {"nights": keep_open, "stay_rules": keep_allowed}
    arguments: ClassVar[dict[str, Any]] = {"check_in": 0, "nights": 0}
    fields: ClassVar = {"check_in": pa.date32(), "check_out": pa.date32()}
    source = "dates_source"

    def __init__(self, check_in: str, check_out: str) -> None:
        if not (check_in and check_out):
            raise InputError("give both check_in and check_out, or neither")
        self.check_in = parse_day(check_in, "check_in")
        self.nights = parse_day(check_out, "check_out") - self.check_in
        if self.nights < 1:
            raise InputError(f"check_out ({check_out}) must be after check_in ({check_in})")
        super().__init__(date_text(self.check_in), date_text(self.check_in + self.nights))

    def is_past(self, trip: Trip, today: int) -> bool:
        return self.check_in < today

    @property
    def logged(self) -> dict[str, Any]:
        return {"check_in": self.check_in, "check_out": self.check_in + self.nights}

    def prepare(self, search: Search) -> dict[str, Any]:
        market = search.market
        if self.check_in < (today := market.profile.today):
            raise PastTripError(
                f"check_in ({date_of(self.check_in)}) is past: "
                f"it is {date_of(today)} in {market.name}"
            )
        if market.profile.calendar_end is None:
            raise search.lacks("calendar or blocks", "dates")
        return {"check_in": self.check_in, "nights": self.nights}

    def why(self, step: str, search: Search, listing: Listing, row: int) -> str:
        return (self._closed_night if step == "nights" else self._broken_rule)(search, row)

    def _closed_night(self, search: Search, row: int) -> str:
        market, horizon = search.market, search.index.horizon
        open_nights = market.calendar(row)[0] >> self.check_in - horizon.first_day
        day = self.check_in + (~open_nights & open_nights + 1).bit_length() - 1
        known = day < min(horizon.end_day, market.profile.calendar_end or 0)
        return f"the night of {date_of(day)} is {'closed' if known else 'beyond the calendar'}"

    def _broken_rule(self, search: Search, row: int) -> str:
        arrays, nights = search.market.arrays, self.nights
        minimum, maximum = stay_limits(arrays.stays, arrays.rules, row, self.check_in)
        rule = f"minimum stay is {minimum}" if nights < minimum else f"maximum stay is {maximum}"
        return f"its {rule} nights from {date_of(self.check_in)}, and the trip has {nights}"
