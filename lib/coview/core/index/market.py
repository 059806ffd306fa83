"""One market of an index. It can grow while requests read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coview.core.catalogue.currencies import minor_digits
from coview.core.catalogue.listing import Listing
from coview.core.catalogue.stay_price import AMOUNT
from coview.core.days import FIRST_ZONE, Clock, Horizon
from coview.core.index.attributes import ExportAttributes, MarketAttributes
from coview.core.index.columns import Links, attach, new_columns, set_today
from coview.core.index.layout import (
    CURRENCY,
    INDEX_COLUMNS,
    NIGHTS,
    OFFERED,
    Arrays,
    Size,
    facts_of,
)
from coview.core.index.masks import set_bit
from coview.core.index.nightly import decode_runs, encode_runs, repacked
from coview.core.index.stays import find_soonest
from coview.core.index.writing import (
    columns_needed,
    draw_sketches,
    write_calendar,
    write_listings,
    write_prices,
)
from coview.core.parts import Array


@dataclass
class Profile:
    """What is known of a market as a whole."""

    name: str
    # Its listings are rows [first, first + exported) of the export, and its own first rows.
    first: int = 0
    exported: int = 0
    timezone: str | None = None
    # Of its priced listings, the commonest first. None is a price with no currency.
    currencies: Sequence[str | None] = ()
    has_capacities: bool = False
    has_amenities: bool = False
    # The day after its last known night. None: no night is known.
    calendar_end: int | None = None
    # Without a calendar or blocks in the export, undated requests skip the date filter.
    has_calendar: bool = False
    # The days for which `soonest` was found, as in `Columns`.
    today: int = 0
    latest_today: int = 0


class RowCalendar(NamedTuple):
    """As `Market.set_calendar` takes it. Bit 0 of each number is the horizon's first day."""

    open_nights: int
    rules: Array
    barred: list[int]


def room_for(listings: int) -> int:
    """Spare rows let events add listings without a copy, so that workers go on sharing."""
    return listings + listings // 32 + 2


class Market:
    def __init__(
        self,
        profile: Profile,
        arrays: Arrays,
        links: Links,
        attributes: ExportAttributes,
        horizon: Horizon,
        clock: Clock,
    ) -> None:
        self.profile = profile
        self.name = profile.name
        self.size = profile.exported
        self.currencies = tuple(profile.currencies)
        self.columns = new_columns(links, horizon.first_day, profile.first, profile.exported)
        set_today(self.columns, profile.today, profile.latest_today)
        self._attach(arrays._replace(currencies=_described(self.currencies)))
        self.attributes = MarketAttributes(
            attributes, profile.first, profile.exported, arrays.bits.shape[1]
        )
        # By row: the listings that events have created or replaced.
        self.changed: dict[int, Listing] = {}
        self._horizon, self._clock = horizon, clock
        self._rules_used = len(arrays.rules)
        self._today_until = 0.0

    def today(self) -> int:
        """The local date. What is bookable soon moves with it."""
        if self._clock.now() >= self._today_until:
            profile = self.profile
            today, until = self._clock.local_day(profile.timezone)
            latest, latest_until = self._clock.local_day(profile.timezone or FIRST_ZONE)
            if (today, latest) != (profile.today, profile.latest_today):
                set_today(self.columns, today, latest)
                find_soonest(self.columns, 0, self.size)
                profile.today, profile.latest_today = today, latest
            self._today_until = min(until, latest_until)
        return self.profile.today

    def set_timezone(self, zone: str) -> None:
        self.profile.timezone, self._today_until = zone, 0.0

    def listing_id(self, row: int) -> str:
        start, stop = self.arrays.id_starts[row : row + 2]
        return self.arrays.id_bytes[start:stop].tobytes().decode()

    def append(self, listing_id: str) -> int:
        """Give a new listing a row, with no open night."""
        row, text = self.size, np.frombuffer(listing_id.encode(), np.uint8)
        if row == len(self.arrays.prices):
            self._grow(row + row // 4 + 16)
        start = self.arrays.id_starts[row]
        if start + len(text) > len(self.arrays.id_bytes):
            longer = np.resize(self.arrays.id_bytes, start + start // 8 + 16 * len(text))
            self._attach(self.arrays._replace(id_bytes=longer))
        self.arrays.id_bytes[start : start + len(text)] = text
        self.arrays.id_starts[row + 1] = start + len(text)
        self.size += 1
        return row

    def currency_code(self, currency: str | None) -> int:
        if currency not in self.currencies:
            self.currencies += (currency,)
            self._attach(self.arrays._replace(currencies=_described(self.currencies)))
        return self.currencies.index(currency)

    def write(self, row: int, vectors: Array, facts: Array, entries: Array) -> None:
        self.today()
        self.require(*columns_needed(entries))
        write_listings(self.columns, row, vectors, facts, entries)

    def require(self, *names: str) -> None:
        """Give the market some of the optional columns, if it lacks them."""
        if names := tuple(name for name in names if not len(getattr(self.arrays, name))):
            size = self._size(len(self.arrays.prices))
            columns = {name: INDEX_COLUMNS[name] for name in names}
            arrays = self.arrays._replace(
                **{name: column.allocate(column.shape(size)) for name, column in columns.items()}
            )
            if "sketches" in names:
                # On a view of their own, so that no request sees them blank.
                draft = new_columns(Links(), self._horizon.first_day, 0, 0)
                attach(draft, arrays)
                draw_sketches(draft, self.size)
            self._attach(arrays)

    def note_listing(self, row: int, listing: Listing, was: Listing | None) -> None:
        """`was` is the listing that the row held until now."""
        self.changed[row] = listing
        self.attributes.note(row, listing, was)
        self.profile.has_amenities |= bool(listing.amenities)

    def set_offered(self, row: int, offered: bool) -> None:
        set_bit(self.arrays.bits, OFFERED, row, offered)

    def set_calendar(
        self, row: int, open_nights: int, rules: Array, barred: Sequence[int] = ()
    ) -> None:
        """`barred` are the dates closed to arrival and to departure. If not given, they stay."""
        horizon = self._horizon
        known, length = (1 << horizon.nights) - 1, -(-horizon.nights // 8)
        if open_nights & known:
            end = horizon.first_day + (open_nights & known).bit_length()
            self.profile.calendar_end = max(self.profile.calendar_end or 0, end)
        if any(barred):
            self.require("barred_dates")
        nights, *ends = (
            (dates & known).to_bytes(length, "little") for dates in (open_nights, *barred)
        )
        start = self._store_rules(row, rules) if len(rules) else 0
        self.today()
        write_calendar(self.columns, row, nights, b"".join(ends), start, len(rules))

    def calendar(self, row: int) -> RowCalendar:
        barred = [_dates_of(planes, row) for planes in self.arrays.barred_dates] or [0, 0]
        return RowCalendar(_dates_of(self.arrays.bits[NIGHTS:], row), self._rules_of(row), barred)

    def set_prices(self, row: int, days: Array, prices: Array) -> None:
        block = encode_runs(days, prices, *self._horizon)
        if not (len(block) or len(self.arrays.sketches)):
            return
        self.require("sketches")
        while not write_prices(self.columns, row, block):
            self._repack_prices(len(block))

    def prices(self, row: int) -> tuple[Array, Array]:
        """A row's nightly prices, as `set_prices` takes them. It may have none."""
        sketches = self.arrays.sketches
        return decode_runs(self.columns, int(sketches[row]["start"]) if len(sketches) else 0)

    def attach_prices(self, heap: Array, starts: Array) -> None:
        """Replace the nightly prices of the first rows, all at once."""
        self.require("sketches")
        sketches = self.arrays.sketches.copy()
        sketches["start"][: len(starts)] = starts
        self._attach(self.arrays._replace(sketches=sketches, price_runs=heap))

    def _repack_prices(self, wanted: int) -> None:
        starts = self.arrays.sketches["start"].astype(np.int64)
        spare = 16 * wanted + len(starts)
        heap = repacked(self.arrays.price_runs, starts, self._horizon.nights, spare)
        self.attach_prices(heap, starts)

    def _rules_of(self, row: int) -> Array:
        stay = self.arrays.stays[row]
        return self.arrays.rules[stay["rule_start"] :][: stay["rule_count"]]

    def _store_rules(self, row: int, rules: Array) -> int:
        """Runs are never overwritten, since a row points at them until it is switched."""
        if np.array_equal(self._rules_of(row), rules):
            return int(self.arrays.stays[row]["rule_start"])
        if self._rules_used + len(rules) > len(self.arrays.rules):
            self._repack_rules(len(rules))
        start, self._rules_used = self._rules_used, self._rules_used + len(rules)
        self.arrays.rules[start : self._rules_used] = rules
        return start

    def _repack_rules(self, wanted: int) -> None:
        stays = self.arrays.stays.copy()
        counts = stays["rule_count"].astype(np.int64)
        starts = np.cumsum(counts) - counts
        self._rules_used = used = int(counts.sum())
        rules = np.zeros((2 * (used + wanted) + len(stays) // 8, 3), np.int32)
        old_places = np.repeat(stays["rule_start"] - starts, counts) + np.arange(used)
        rules[:used], stays["rule_start"] = self.arrays.rules[old_places], starts
        self._attach(self.arrays._replace(stays=stays, rules=rules))

    def _grow(self, rows: int) -> None:
        new = self.arrays.grown(self._size(rows))
        self._attach(new)
        self.attributes.grow(new.bits.shape[1])

    def _size(self, rows: int) -> Size:
        return Size(rows, self.arrays.lines.shape[1], self._horizon.nights)

    def _attach(self, arrays: Arrays) -> None:
        self.arrays, self.facts = arrays, facts_of(arrays.lines)
        attach(self.columns, arrays, len(self.currencies) > 1)


def _dates_of(planes: Array, row: int) -> int:
    dates = planes[:, row >> 6] >> np.uint64(row & 63) & np.uint64(1)
    return int.from_bytes(np.packbits(dates.astype(bool), bitorder="little").tobytes(), "little")


def _described(currencies: Sequence[str | None]) -> Array:
    """CURRENCY records. A market with no price has one too, for its rows to point at."""
    records = [
        (
            AMOUNT // 10 ** minor_digits(code),
            minor_digits(code),
            int.from_bytes((code or "").encode(), "little"),
        )
        for code in currencies or [None]
    ]
    return np.array(records, CURRENCY)
