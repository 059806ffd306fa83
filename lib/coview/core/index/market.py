"""One market of an index. It can grow while requests read it."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from coview.core.days import Clock, Horizon
from coview.core.index.amenities import Amenities
from coview.core.index.columns import Links, attach, new_columns
from coview.core.index.layout import NIGHTS, OFFERED, Arrays, Size, facts_of
from coview.core.index.masks import packed
from coview.core.index.stays import find_soonest
from coview.core.index.writing import set_bit, write_calendar, write_listings
from coview.core.parts import Array

_CACHED_AMENITIES = 64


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
    # The day for which `soonest` was found.
    today: int = 0


def room_for(listings: int) -> int:
    """Spare rows let events add listings without a copy, so that workers go on sharing."""
    return listings + listings // 32 + 2


class Market:
    def __init__(
        self,
        profile: Profile,
        arrays: Arrays,
        links: Links,
        amenities: Amenities,
        horizon: Horizon,
        clock: Clock,
    ) -> None:
        self.profile = profile
        self.name = profile.name
        self.size = profile.exported
        self.currencies = tuple(profile.currencies)
        self.columns = new_columns(links, horizon.first_day, profile.first, profile.exported)
        self._attach(arrays)
        self._amenities, self._horizon, self._clock = amenities, horizon, clock
        self._rules_used = len(arrays.rules)
        self._today_until = 0.0
        self._amenity_masks: dict[str, Array] = {}
        self._changed_amenities: dict[int, frozenset[str]] = {}
        self._amenity_lock = threading.Lock()

    def today(self) -> int:
        """The local date. What is bookable soon moves with it."""
        if self._clock.now() >= self._today_until:
            today, until = self._clock.local_day(self.profile.timezone)
            if today != self.profile.today:
                find_soonest(self.columns, 0, self.size, today)
                self.profile.today = today
            self._today_until = until
        return self.profile.today

    def set_timezone(self, zone: str) -> None:
        self.profile.timezone, self._today_until = zone, 0.0

    def listing_id(self, row: int) -> str:
        start, stop = self.arrays.id_starts[row : row + 2]
        return self.arrays.id_bytes[start:stop].tobytes().decode()

    def with_amenities(self, names: Iterable[str]) -> Array:
        """The mask of the rows that have all these canonical amenities."""
        with self._amenity_lock:
            first, *others = map(self._amenity_mask, names)
            for other in others:
                first = first & other
            return first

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
        return self.currencies.index(currency)

    def write(self, row: int, vectors: Array, facts: Array, entries: Array) -> None:
        write_listings(self.columns, row, vectors, facts, entries, self.today())

    def set_amenities(self, row: int, names: Iterable[str]) -> None:
        with self._amenity_lock:
            self._changed_amenities[row] = mine = frozenset(names)
            for name, mask in self._amenity_masks.items():
                set_bit(mask[None], 0, row, name in mine)
        self.profile.has_amenities |= bool(mine)

    def set_offered(self, row: int, offered: bool) -> None:
        set_bit(self.arrays.bits, OFFERED, row, offered)

    def set_calendar(self, row: int, open_nights: int, rules: Array) -> None:
        horizon = self._horizon
        open_nights &= (1 << horizon.nights) - 1
        if open_nights:
            end = horizon.first_day + open_nights.bit_length()
            self.profile.calendar_end = max(self.profile.calendar_end or 0, end)
        nights = open_nights.to_bytes(-(-horizon.nights // 8), "little")
        start = self._store_rules(row, rules) if len(rules) else 0
        write_calendar(self.columns, row, nights, start, len(rules), self.today())

    def calendar(self, row: int) -> tuple[int, Array]:
        """A row's open nights and dated rules, as `set_calendar` takes them."""
        nights = self.arrays.bits[NIGHTS:, row >> 6] >> np.uint64(row & 63) & np.uint64(1)
        in_bytes = np.packbits(nights.astype(bool), bitorder="little").tobytes()
        return int.from_bytes(in_bytes, "little"), self._rules_of(row)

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
        new = self.arrays.grown(Size(rows, self.arrays.lines.shape[1], self._horizon.nights))
        with self._amenity_lock:
            self._amenity_masks.clear()
            self._attach(new)

    def _attach(self, arrays: Arrays) -> None:
        self.arrays, self.facts = arrays, facts_of(arrays.lines)
        attach(self.columns, arrays, len(self.currencies) > 1)

    def _amenity_mask(self, name: str) -> Array:
        if name not in self._amenity_masks:
            if len(self._amenity_masks) == _CACHED_AMENITIES:
                del self._amenity_masks[next(iter(self._amenity_masks))]
            has = np.zeros(self.arrays.bits.shape[1] * 64, bool)
            has[self._amenities.rows(name, self.profile.first, self.profile.exported)] = True
            for row, names in self._changed_amenities.items():
                has[row] = name in names
            self._amenity_masks[name] = packed(has)
        return self._amenity_masks[name]
