"""An export: the user's listings, calendar and blocks at one moment."""

from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.catalogue.attributes import BUILT_IN, Attribute
from coview.core.catalogue.blank_columns import with_blank, without_blank
from coview.core.catalogue.listing import COLUMNS, listings_schema
from coview.core.days import Horizon
from coview.core.parts import Array, Bundle, Part

# An export takes time to run and its source may lag, so it is trusted only this far back.
CUT_MARGIN = timedelta(hours=1)
# Kinds of block, beside "booking".
HOLD, HOST = "hold", "host"
# In a stay rule: the listing's own value applies.
INHERIT = -1
# In `Export.prices` and `Export.units_left`: the calendar gives none for these nights.
BASE_PRICE, NO_COUNT = 0.0, -1
_NEWER_COLUMNS = [name for name, column in COLUMNS.items() if column.since > 1]
_RUNS = ("prices", "units_left")
RESTRICTIONS = ("closed_to_arrival", "closed_to_departure")

BLOCKS = pa.schema(
    [
        ("row", pa.int32()),
        ("block_id", pa.string()),
        ("check_in", pa.date32()),
        ("check_out", pa.date32()),
        ("kind", pa.dictionary(pa.int8(), pa.string())),  # booking, hold or host
        ("revision", pa.int64()),
        ("created_at", pa.timestamp("us", "UTC")),
        ("cancelled", pa.bool_()),  # Never null.
        ("cancelled_at", pa.timestamp("us", "UTC")),
        ("expires_at", pa.timestamp("us", "UTC")),
        ("units", pa.int32()),  # Null is one, or all for a host's block.
    ]
)

# The listings with rules of a stay that could not be read. In the table of listings these are not
# active, and here `active` is what the files said.
UNREAD_RULES = pa.schema(
    [("row", pa.int32()), ("columns", pa.list_(pa.string())), ("active", pa.bool_())]
)


class Calendar(NamedTuple):
    """One bit for each listing and date. Outside `span`, no bit is set."""

    span: Horizon
    # uint8[listings, ceil(nights / 8)], packed with bitorder="little".
    open: Array

    def open_nights(self, row: int, horizon: Horizon) -> int:
        """One listing's open nights, with the horizon's first day as bit 0."""
        bits = int.from_bytes(self.open[row].tobytes(), "little")
        shift = horizon.first_day - self.span.first_day
        return (bits >> shift if shift >= 0 else bits << -shift) & ((1 << horizon.nights) - 1)


class StayRules(NamedTuple):
    """Minimum and maximum nights by check-in date, where they differ from the listing's.

    A run is (first day, minimum, maximum) and lasts until the listing's next run. Before the
    first run, and where a value is INHERIT, the listing's applies. A maximum of 0 is none.
    """

    starts: Array  # int64[listings + 1], into runs
    runs: Array  # int32[runs, 3]

    @classmethod
    def none(cls, listings: int) -> "StayRules":
        return cls(np.zeros(listings + 1, np.int64), np.zeros((0, 3), np.int32))

    def of(self, row: int) -> Array:
        return self.runs[self.starts[row] : self.starts[row + 1]]


class Runs(NamedTuple):
    """A value that changes from date to date.

    A run lasts until its listing's next. Before the first run the value is blank, and a listing's
    last run makes it blank again.
    """

    starts: Array  # int64[listings + 1], into the others
    days: Array  # int32[runs]: the first day of each
    values: Array

    def of(self, row: int) -> tuple[Array, Array]:
        runs = slice(self.starts[row], self.starts[row + 1])
        return self.days[runs], self.values[runs]


@dataclass(frozen=True)
class Export:
    """A listing's row is its place in `listings`, here and in every other field."""

    # `listings_schema`, with unique ids, sorted by market, then price (unknown last), then id.
    listings: pa.Table
    # int32[listings]: the row of the founder of each listing's cluster of twins.
    founders: Array
    # The nights that the calendar shows open. Every other night is closed.
    calendar: Calendar | None
    rules: StayRules
    # BLOCKS, sorted by row, one for each (row, block_id), cancelled ones too.
    blocks: pa.Table | None
    as_of: datetime | None = None
    # The user's own names for amenities, which requests and events go through too.
    amenity_aliases: dict[str, str] = field(default_factory=dict)
    # The day after the last calendar night of each market that has one. Empty: all span it whole.
    calendar_ends: dict[str, int] = field(default_factory=dict)
    # Of several sources only some may have blocks. These are the markets of the others.
    markets_without_blocks: frozenset[str] = frozenset()
    # When the files were read. Whatever `as_of` says, the export knows of nothing later.
    read_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    # With no `as_of`: when an earlier export first had the same "calendar", or the same "blocks".
    first_read: dict[str, datetime] = field(default_factory=dict)
    # These four are None if the calendar has no such column.
    # Each night's price, as float64. BASE_PRICE is blank, and NaN could not be read.
    prices: Runs | None = None
    # As int32. NO_COUNT is blank.
    units_left: Runs | None = None
    # The dates on which no stay may begin, or end.
    closed_to_arrival: Calendar | None = None
    closed_to_departure: Calendar | None = None
    # The columns of format 2 that the files have, such as "cleaning_fee", "calendar.price" and
    # "attributes.beds", each with the markets whose files lack it.
    carried: dict[str, list[str]] = field(default_factory=dict)
    # The setting for every listing, which holds for those that events create too.
    fee_rate: float | None = None
    # Every attribute by name: the built-in ones, and then the site's own.
    attributes: dict[str, Attribute] = field(default_factory=BUILT_IN.copy)
    # UNREAD_RULES, sorted by row, or None if every rule could be read.
    unread_rules: pa.Table | None = None

    def unread_at(self, row: int) -> dict[str, Any] | None:
        """A listing's record in `unread_rules`."""
        if (table := self.unread_rules) is None:
            return None
        found = table.slice(bisect_left(table["row"], row, key=lambda x: x.as_py()), 1).to_pylist()
        return next((record for record in found if record["row"] == row), None)

    def carries(self, column: str, market: str) -> bool:
        """Whether the export tells of a column, even if only that it is blank."""
        if column in self.carried:
            return market not in self.carried[column]
        return column in COLUMNS and COLUMNS[column].since == 1

    @property
    def cut(self) -> datetime | None:
        return min(self.as_of - CUT_MARGIN, self.read_at) if self.as_of else None

    def moment_of(self, table: str) -> datetime:
        """When the "calendar" or the "blocks" were true. They know of nothing later."""
        if self.as_of:
            return min(self.as_of, self.read_at)
        return self.first_read.get(table, self.read_at)

    def calendar_end(self, market: str) -> int | None:
        """The day after a market's last calendar night, or None if it has no calendar."""
        if self.calendar is None:
            return None
        return self.calendar_ends.get(market) if self.calendar_ends else self.calendar.span.end_day

    def has_blocks(self, market: str) -> bool:
        """Whether the export tells of every block of a market, even if there is none."""
        return self.blocks is not None and market not in self.markets_without_blocks

    def day_to_try(self, market: str) -> int:
        """The `--today` that shows a market's calendar as it was: at most a year from its end."""
        first_day = self.calendar.span.first_day if self.calendar else 0
        return max(first_day, (self.calendar_end(market) or 0) - 365)

    def to_bundle(self) -> Bundle:
        parts: dict[str, Part] = {
            "listings": without_blank(self.listings, _NEWER_COLUMNS),
            "founders": self.founders,
            "rule_starts": self.rules.starts,
            "rule_runs": self.rules.runs,
        }
        facts: dict[str, Any] = {
            "listings": self.listings.num_rows,
            "as_of": self.as_of.isoformat() if self.as_of else None,
            "amenity_aliases": self.amenity_aliases,
            "calendar_ends": self.calendar_ends,
            "markets_without_blocks": sorted(self.markets_without_blocks),
            "read_at": self.read_at.isoformat(),
            "first_read": {table: moment.isoformat() for table, moment in self.first_read.items()},
            "carried": self.carried,
            "fee_rate": self.fee_rate,
            "attributes": [each._asdict() for each in self.attributes.values()],
        }
        if self.calendar is not None:
            parts["calendar"] = self.calendar.open
            facts["calendar_span"] = [int(value) for value in self.calendar.span]
        if self.blocks is not None:
            parts["blocks"] = without_blank(self.blocks, ["units"])
        if self.unread_rules is not None:
            parts["unread_rules"] = self.unread_rules
        for name in _RUNS:
            if runs := getattr(self, name):
                parts |= {f"{name}_{part}": array for part, array in runs._asdict().items()}
        for name in RESTRICTIONS:
            if dates := getattr(self, name):
                parts[name] = dates.open
        return Bundle(parts, facts)

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> "Export":
        parts, facts = bundle
        by_date: dict[str, Any] = {"calendar": None}
        for name in parts.keys() & {"calendar", *RESTRICTIONS}:
            by_date[name] = Calendar(Horizon(*facts["calendar_span"]), parts[name])
        for name in _RUNS:
            if f"{name}_starts" in parts:
                by_date[name] = Runs(*(parts[f"{name}_{part}"] for part in Runs._fields))
        stored = {each["name"]: Attribute(**each) for each in facts.get("attributes", ())}
        attributes = BUILT_IN | stored
        return cls(
            **by_date,
            attributes=attributes,
            unread_rules=parts.get("unread_rules"),
            carried=facts.get("carried", {}),
            fee_rate=facts.get("fee_rate"),
            listings=with_blank(parts["listings"], listings_schema(attributes)),
            founders=parts["founders"],
            rules=StayRules(parts["rule_starts"], parts["rule_runs"]),
            blocks=with_blank(parts["blocks"], BLOCKS) if "blocks" in parts else None,
            as_of=datetime.fromisoformat(facts["as_of"]) if facts["as_of"] else None,
            amenity_aliases=facts["amenity_aliases"],
            calendar_ends=facts["calendar_ends"],
            markets_without_blocks=frozenset(facts.get("markets_without_blocks", ())),
            read_at=datetime.fromisoformat(facts["read_at"]),
            first_read={
                table: datetime.fromisoformat(text)
                for table, text in facts.get("first_read", {}).items()
            },
        )
