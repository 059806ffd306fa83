"""`listing`, `listing_update` and `delist`: a listing's columns, each settled by itself."""

import difflib
import math
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from typing import Any

from coview.core.catalogue.attributes import MAX_ATTRIBUTES, PREFIX
from coview.core.catalogue.export import Export
from coview.core.catalogue.listing import COLUMNS
from coview.core.catalogue.listing_message import check_attributes, clean_listing, listing_values
from coview.core.errors import InputError
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.changes import Changes, Part
from coview.core.ledger.entry import Entry, Marks
from coview.core.ledger.kinds.kind import Kind
from coview.v1.inventory_pb2 import Event, Listing

# A whole `listing` writes these even if it leaves them out, and newer ones only if it gives them.
_FIRST_COLUMNS = frozenset(name for name, c in COLUMNS.items() if c.since == 1) - {"listing_id"}
_WEEKDAYS = ("check_in_days", "check_out_days")
_UNKNOWN_IS_NO_LIMIT = ("maximum_nights", "booking_window_days", *_WEEKDAYS)
# A tie goes to the dearer and the stricter value. These signs make that the higher one.
_TIES = {
    **dict.fromkeys(["price", "cleaning_fee", "extra_guest_fee", "fee_rate"], 1),
    **dict.fromkeys(["minimum_nights", "advance_notice_days", "preparation_nights"], 1),
    **dict.fromkeys(["weekly_discount", "monthly_discount", "identical_units"], -1),
    **dict.fromkeys(["capacity", "guests_included", *_UNKNOWN_IS_NO_LIMIT], -1),
}
_NEVER_UNREAD = 2**31 - 1


class ListingKind(Kind):
    letter, fields, part = "l", ("listing", "listing_update", "delist"), Part.COLUMNS

    def clean(self, event: Event) -> None:
        if event.HasField("listing_update"):
            _clean_update(event)
        elif event.HasField("listing"):
            _clean_given(event, "listing")
            if not event.listing.market:
                raise InputError("listing.market is required")
            if event.listing.active:
                event.listing.ClearField("active")

    def check(self, event: Event, export: Export) -> None:
        for column in _written(event):
            each = export.attributes.get(column.removeprefix(PREFIX))
            if each and each.follows:
                raise InputError(f"{each.name} follows {each.follows}. Write that column instead")
        field = "listing" if event.HasField("listing") else "listing_update.set"
        check_attributes(_given(event), export.attributes, field)
        for name in (name.removeprefix(PREFIX) for name in event.listing_update.clear):
            if name not in COLUMNS and name not in export.attributes:
                nearest = difflib.get_close_matches(name[:80], [*COLUMNS, *export.attributes], 1, 0)
                raise InputError(
                    f"listing_update.clear: {name[:80]!r} is neither a column nor an attribute. "
                    f"Did you mean {nearest[0]!r}?"
                )

    def format_of(self, event: Event) -> int:
        return 2 if event.HasField("listing_update") or _written(event) - _FIRST_COLUMNS else 1

    def closes(self, event: Event) -> bool:
        given = _given(event)
        return event.HasField("delist") or (given.HasField("active") and not given.active)

    def markets(self, entries: Sequence[Entry]) -> set[str]:
        """Those that these entries may put their listing in."""
        return {_given(entry.event).market for entry in entries} - {""}

    def merge(self, entries: list[Entry]) -> list[Entry]:
        return entries if len(entries) == 1 else [entry for entry, won in _settle(entries) if won]

    def apply(
        self, entries: Sequence[Entry], baseline: Baseline, row: int | None, changes: Changes
    ) -> None:
        export, settled = baseline.export, _settle(entries)
        # Where the export lacks the listing, an old description is better than none.
        is_revived = row is None and any(entry.logged_at >= baseline.cut for entry in entries)
        columns: dict[str, Any] = {}
        changes.listed = None
        for entry, won in settled:
            unretired = _unretired(entry, won, baseline, row)
            if "active" in unretired:
                changes.listed = not entry.closes
            values = listing_values(_given(entry.event), export.amenity_aliases, export.attributes)
            for column in (won if is_revived else unretired) - {"active"}:
                if column in COLUMNS:
                    columns[column] = values.get(column)
                elif (name := column.removeprefix(PREFIX)) in export.attributes:
                    columns.setdefault("attributes", {})[name] = values.get("attributes", {}).get(
                        name
                    )
        if export.fee_rate is not None and ("fee_rate" in columns or row is None):
            # The setting stands in for a rate that is unknown.
            rate = columns.get("fee_rate")
            columns["fee_rate"] = export.fee_rate if rate is None else rate
        for each in export.attributes.values():
            if each.follows in columns:
                columns.setdefault("attributes", {})[each.name] = columns[each.follows]
            elif each.follows:
                columns.get("attributes", {}).pop(each.name, None)
        # An update waits for the event that creates its listing.
        exists = row is not None or _FIRST_COLUMNS - {"active"} <= columns.keys()
        changes.columns = columns if columns and exists else None

    def end_day(self, entries: Sequence[Entry]) -> int:
        """Every export retires what the first release could say, and not all retire more."""
        return _NEVER_UNREAD if any(self.format_of(entry.event) > 1 for entry in entries) else 0

    def sweep(
        self, entries: Sequence[Entry], old: Sequence[bool], baseline: Baseline, row: int | None
    ) -> tuple[list[Entry], Marks]:
        counts = any(_unretired(entry, won, baseline, row) for entry, won in _settle(entries))
        return [] if all(old) and not counts else list(entries), {}


def _given(event: Event) -> Listing:
    return event.listing if event.HasField("listing") else event.listing_update.set


def _clean_given(event: Event, field: str) -> list[str]:
    given = _given(event)
    unknown = clean_listing(given, field)
    if given.listing_id not in ("", event.listing_id):
        raise InputError(f"{field}.listing_id differs from the event's listing_id")
    if given.listing_id:
        given.ClearField("listing_id")
    return unknown


def _clean_update(event: Event) -> None:
    update = event.listing_update
    if len(update.clear) > len(COLUMNS) + MAX_ATTRIBUTES:
        raise InputError("listing_update.clear has more names than a listing can have columns")
    names = [*map(str.strip, update.clear), *_clean_given(event, "listing_update.set")]
    cleared = {name if name in COLUMNS else PREFIX + name.removeprefix(PREFIX) for name in names}
    if needed := cleared & {"listing_id", "market", "active"}:
        raise InputError(f"listing_update cannot clear {min(needed)}")
    if both := cleared & _names(update.set):
        raise InputError(f"listing_update both sets and clears {min(both)}")
    if ("latitude" in cleared) != ("longitude" in cleared):
        raise InputError("listing_update must clear both latitude and longitude, or neither")
    update.clear[:] = sorted(cleared)
    if not _written(event):
        raise InputError("listing_update must set or clear at least one field")


def _names(given: Listing) -> set[str]:
    names = {field.name for field, _ in given.ListFields()} - {"attributes"}
    return names | {PREFIX + name for name in given.attributes.fields}


def _written(event: Event) -> AbstractSet[str]:
    if event.HasField("delist"):
        return {"active"}
    left_out = _FIRST_COLUMNS if event.HasField("listing") else event.listing_update.clear
    return _names(_given(event)).union(left_out)


def _settle(entries: Sequence[Entry]) -> list[tuple[Entry, set[str]]]:
    """Each entry, and the columns that it wins."""
    settled = [(entry, set(_written(entry.event))) for entry in entries]
    leaders: dict[str, tuple[Entry, set[str]]] = {}
    for entry, won in settled if len(entries) > 1 else ():
        for column in list(won):
            leader, led = leaders.setdefault(column, (entry, won))
            if leader is entry:
                continue
            if entry.order == leader.order and _tie(entry, column) > _tie(leader, column):
                leaders[column] = entry, won
                led.remove(column)
            else:
                won.remove(column)
    return settled


def _tie(entry: Entry, column: str) -> float:
    if column not in _TIES:
        return 0
    given = _given(entry.event)
    if column not in _names(given):
        return -math.inf if column in _UNKNOWN_IS_NO_LIMIT else 0
    value = COLUMNS[column].type.parse(getattr(given, column))
    return _TIES[column] * float(value.bit_count() if column in _WEEKDAYS else value)


def _unretired(entry: Entry, won: set[str], baseline: Baseline, row: int | None) -> set[str]:
    if entry.logged_at >= baseline.cut:
        return won
    columns = {column for column in won if not baseline.carries(column, row)}
    if entry.event.HasField("listing_update"):
        # An export does not say which of the first release's columns its files had.
        columns |= won & _FIRST_COLUMNS - baseline.filled.keys()
    if entry.closes and entry.last_logged >= baseline.cut:
        columns |= won & {"active"}
    return columns


LISTING = ListingKind()
