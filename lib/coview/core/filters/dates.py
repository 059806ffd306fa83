"""Dates: every night of the stay is open, and the listing's rules allow that stay."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from coview.core.catalogue.column_types import weekday_names
from coview.core.catalogue.listing import Listing
from coview.core.days import date_of, date_text, parse_day
from coview.core.errors import InputError
from coview.core.filters.filter import Keep, Search, Trip, TripFilter
from coview.core.index.columns import Columns
from coview.core.index.layout import (
    ALLOWS,
    ARRIVAL,
    DATED_RULES,
    DEPARTURE,
    NEVER,
    NIGHTS,
    STAY_PLANES,
)
from coview.core.index.masks import drop, drop_all, keep, keep_between
from coview.core.index.stays import stay_limits, weekday_of
from coview.core.kernels.casts import int64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import lowest_bit
from coview.core.parts import Array


class PastTripError(InputError):
    """The check-in is past in one market. In another time zone it may not be."""

    code = "past_trip"


@kernel()
def keep_open(mask: Array, columns: Columns, filters: Any, shift: int) -> None:
    bits, first = columns.bits, NIGHTS + filters.check_in + shift - columns.first_day
    if filters.nights and (first < NIGHTS or first + filters.nights > len(bits)):
        mask[:] = 0
        return
    for plane in range(first, first + filters.nights):
        keep(mask, bits[plane])


@kernel()
def keep_allowed(mask: Array, columns: Columns, filters: Any, shift: int) -> None:
    bits, stays, rules, nights = columns.bits, columns.stays, columns.rules, filters.nights
    if not nights:
        return
    _keep_changeovers(mask, columns, filters.check_in + shift, nights)
    if nights <= STAY_PLANES:
        keep(mask, bits[ALLOWS + nights - 1])
        if len(rules) == 0:
            return
    for word in range(len(mask)):
        unsure = mask[word] & bits[DATED_RULES, word] if nights <= STAY_PLANES else mask[word]
        while unsure:
            row = (word << 6) + lowest_bit(unsure)
            unsure &= unsure - np.uint64(1)
            minimum, maximum = stay_limits(stays, rules, row, filters.check_in + shift)
            if not minimum <= nights <= maximum:
                drop(mask, row)


@kernel()
def _keep_changeovers(mask: Array, columns: Columns, check_in: int, nights: int) -> None:
    """The rules about the days on which a stay may begin and end."""
    weekdays, dates = columns.barred_weekdays, columns.barred_dates
    for end, day in ((ARRIVAL, check_in), (DEPARTURE, check_in + nights)):
        if len(weekdays):
            drop_all(mask, weekdays[end, weekday_of(day)])
        if len(dates) and 0 <= day - columns.first_day < dates.shape[1]:
            drop_all(mask, dates[end, day - columns.first_day])
        elif len(dates):
            mask[:] = 0
    if len(columns.notices):
        keep_between(mask, columns.notices, int64(0), check_in - columns.latest_today)
    if len(columns.windows):
        keep_between(mask, columns.windows, check_in - columns.today, int64(NEVER))


class DatesFilter(TripFilter):
    steps: ClassVar[dict[str, Keep]] = {"nights": keep_open, "stay_rules": keep_allowed}
    arguments: ClassVar[dict[str, Any]] = {"check_in": 0, "nights": 0}
    fields: ClassVar = {"check_in": pa.date32(), "check_out": pa.date32()}
    source = "dates_source"
    is_sticky = True

    def __init__(self, check_in: str, check_out: str) -> None:
        if not (check_in and check_out):
            raise InputError("give both check_in and check_out, or neither", code="invalid_dates")
        self.check_in = parse_day(check_in, "check_in")
        self.nights = parse_day(check_out, "check_out") - self.check_in
        if self.nights < 1:
            fault = f"check_out ({check_out}) must be after check_in ({check_in})"
            raise InputError(fault, code="invalid_dates")
        super().__init__(*self.shifted(0))

    def shifted(self, days: int) -> tuple[str, str]:
        return date_text(self.check_in + days), date_text(self.check_in + days + self.nights)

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
        if step == "nights":
            return self._closed_night(search, row)
        return "; ".join(self._broken_rules(search, listing, row))

    def _closed_night(self, search: Search, row: int) -> str:
        market, horizon = search.market, search.index.horizon
        open_nights = market.calendar(row)[0] >> self.check_in - horizon.first_day
        day = self.check_in + (~open_nights & open_nights + 1).bit_length() - 1
        known = day < min(horizon.end_day, market.profile.calendar_end or 0)
        return f"the night of {date_of(day)} is {'closed' if known else 'beyond the calendar'}"

    def _broken_rules(self, search: Search, listing: Listing, row: int) -> Iterator[str]:
        market, check_in, nights = search.market, self.check_in, self.nights
        minimum, maximum = stay_limits(market.arrays.stays, market.arrays.rules, row, check_in)
        if not minimum <= nights <= maximum:
            rule = (
                f"minimum stay is {minimum}" if nights < minimum else f"maximum stay is {maximum}"
            )
            yield f"its {rule} nights from {date_of(check_in)}, and the trip has {nights}"
        barred, first_day = market.calendar(row).barred, search.index.horizon.first_day
        for end, name, day, weekdays in (
            (ARRIVAL, "arrival", check_in, listing.check_in_days),
            (DEPARTURE, "departure", check_in + nights, listing.check_out_days),
        ):
            if weekdays and not weekdays >> date_of(day).weekday() & 1:
                yield f"it allows {name} only on {', '.join(weekday_names(weekdays))}"
            if barred[end] >> day - first_day & 1:
                yield f"{date_of(day)} is closed to {name}"
            elif len(market.arrays.barred_dates) and day >= search.index.horizon.end_day:
                yield f"{date_of(day)} is beyond the calendar"
        notice, window = listing.advance_notice_days, listing.booking_window_days
        if notice and check_in - market.profile.latest_today < notice:
            yield f"it needs {notice} days of notice"
        if window is not None and check_in - market.profile.today > window:
            yield f"it can be booked at most {window} days ahead"
