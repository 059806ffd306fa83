"""Signs that an export was cut short, or lacks a table or a column."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.export import HOLD, INHERIT, RESTRICTIONS, Calendar, Export
from coview.core.chunked import rows_in
from coview.core.days import Horizon, date_of
from coview.core.parts import Array
from coview.indexer.inputs.read import Inputs

MAX_LOST_SHARE = 0.2
# Every other column of the listings decides which homes a strip may show.
_DESCRIPTIVE = {"name", "description", "photo", "photo_hash", "url", "host_since"}
# A calendar may begin this many days after today without counting as cut short.
_LATE_START_DAYS = 31
_ROWS_AT_ONCE = 50_000


def losses_of(old: Export, inputs: Inputs, today: int, *, replaces: bool) -> Iterator[str]:
    """An export that `replaces` none gives a build its listings, and nothing else."""
    new = inputs.export
    # For each served listing, its row in the new export, or -1.
    rows = rows_in(old.listings["listing_id"], new.listings["listing_id"])
    yield from _too_many(int((rows < 0).sum()), len(rows), "listings")
    if replaces:
        yield from _lost_tables(old, new, rows)
        yield from _lost_markets(old, new, rows)
        yield from _lost_columns(old, inputs)
        yield from _lost_in_markets(old, new)
        yield from _lost_attributes(old, new)
        yield from _lost_nights(old, inputs, rows, today)
        yield from _lost_blocks(old, new, today)


def _too_many(lost: int, had: int, what: str, verb: str = "loses") -> Iterator[str]:
    if lost > MAX_LOST_SHARE * had:
        yield f"{verb} {lost:,} of the {had:,} {what} now served ({lost / had:.0%}), over a fifth"


def _markets(old: Export, new: Export, rows: Array) -> list[dict[str, Any]]:
    """Each pair of a served market and a new one, and how many listings have that pair."""
    kept = rows >= 0
    pairs = pa.table(
        {"old": old.listings["market"].filter(kept), "new": new.listings["market"].take(rows[kept])}
    )
    counted = pairs.group_by(["old", "new"]).aggregate([([], "count_all")])
    return list(counted.sort_by([("count_all", "descending")]).to_pylist())


def _lost_markets(old: Export, new: Export, rows: Array) -> Iterator[str]:
    moves = [m for m in _markets(old, new, rows) if m["old"].lower() != m["new"].lower()]
    moved = sum(move["count_all"] for move in moves)
    for loss in _too_many(moved, len(rows), "listings", "changes the market of"):
        yield f"{loss}, such as from {moves[0]['old']!r} to {moves[0]['new']!r}"


def _lost_tables(old: Export, new: Export, rows: Array) -> Iterator[str]:
    """Market by market, since each source of a market has its own files."""
    markets = _markets(old, new, rows)
    for table, has in ("calendar", Export.calendar_end), ("blocks", Export.has_blocks):
        lost = [m["new"] for m in markets if has(old, m["old"]) and not has(new, m["new"])]
        if lost:
            where = "" if len(lost) == len(markets) else f" for {', '.join(lost[:3])}"
            yield f"has no {table}{where}, and the served one has (--{table})"


def _lost_columns(old: Export, inputs: Inputs) -> Iterator[str]:
    """A column is lost if the files lack it, or leave it blank where many listings had a value."""
    in_files = {(table.name, name) for table in inputs.report.tables for name in table.columns}
    has = _values_in(inputs.export)
    for (table, name), had in _values_in(old).items():
        if not had or has.get((table, name)) != 0:
            continue
        if (table, name) not in in_files:
            yield f"lacks the column {name} of the {table}, which the served one filters on"
        elif had <= MAX_LOST_SHARE * len(old.listings):
            continue
        elif table == "listings" and name != "active":
            yield f"has no value in the column {name}, which {had:,} served listings have"
        elif (table, name) == ("calendar", "price"):
            yield "has no nightly price in the calendar, and the served one has"


def _lost_in_markets(old: Export, new: Export) -> Iterator[str]:
    """Columns that one source has lost, while another still has them."""
    for column in sorted(old.carried.keys() & new.carried.keys()):
        lacking = set(new.carried[column]) - set(old.carried[column])
        if lost := lacking and lacking & set(pc.unique(old.listings["market"]).to_pylist()):
            yield f"lacks the column {column} for {', '.join(sorted(lost)[:3])}"


def _lost_attributes(old: Export, new: Export) -> Iterator[str]:
    """Most often the command was run without its coview.toml."""
    for name, served in old.attributes.items():
        if name not in new.attributes:
            yield f"does not declare the attribute {name}, so requests that name it would fail"
        elif new.attributes[name].public and not served.public:
            yield f"makes the attribute {name} public"


def _values_in(export: Export) -> dict[tuple[str, str], int]:
    """By table and column, how many values differ from what a file without that column means."""
    listings, blocks = export.listings, export.blocks
    counts = {
        ("listings", name): len(listings) - listings[name].null_count
        for name in listings.column_names
        if name not in _DESCRIPTIVE
    }
    counts["listings", "active"] = _count(pc.invert(listings["active"]))
    _, minimum, maximum = (export.rules.runs != INHERIT).sum(axis=0).tolist()
    counts |= {("calendar", "minimum_nights"): minimum, ("calendar", "maximum_nights"): maximum}
    for name, runs in ("price", export.prices), ("units_left", export.units_left):
        counts["calendar", name] = len(runs.days) if runs else 0
    for name in RESTRICTIONS:
        dates = getattr(export, name)
        counts["calendar", name] = int(np.count_nonzero(dates.open)) if dates else 0
    if blocks:
        counts["blocks", "cancelled"] = _count(blocks["cancelled"])
        counts["blocks", "units"] = _count(pc.greater(blocks["units"], 1))
    return counts


def _lost_nights(old: Export, inputs: Inputs, rows: Array, today: int) -> Iterator[str]:
    """An open night is lost if the new calendar has no row for it. A closed one is just sold."""
    calendar, given = inputs.export.calendar, inputs.given_nights
    if old.calendar is None or calendar is None or given is None:
        return
    starts_late = today < calendar.span.first_day <= today + _LATE_START_DAYS
    first_day = max(calendar.span.first_day if starts_late else today, old.calendar.span.first_day)
    ahead = Horizon(first_day, max(old.calendar.span.end_day - first_day, 0))
    nights = lost_nights = listings = lost_listings = 0
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = start + np.flatnonzero(rows[start : start + _ROWS_AT_ONCE] >= 0)
        was_open = unpacked(old.calendar, some, ahead)
        has_row = unpacked(Calendar(calendar.span, given), rows[some], ahead)
        nights += int(np.count_nonzero(was_open))
        lost_nights += int(np.count_nonzero(was_open & ~has_row))
        listings += int(np.count_nonzero(offered := was_open.any(axis=1)))
        lost_listings += int(np.count_nonzero(offered & ~has_row.any(axis=1)))
    yield from [
        *_too_many(lost_listings, listings, "listings with open nights", "has no calendar for"),
        *_too_many(lost_nights, nights, "open nights", "has no calendar row for"),
    ][:1]


def unpacked(calendar: Calendar | None, rows: Array, horizon: Horizon) -> Array:
    """bool[rows, nights of the horizon]."""
    if calendar is None:
        return np.zeros((len(rows), horizon.nights), np.bool_)
    bits = np.unpackbits(calendar.open[rows], axis=1, count=calendar.span.nights, bitorder="little")
    shift = horizon.first_day - calendar.span.first_day
    bits = np.pad(bits[:, max(shift, 0) :], ((0, 0), (max(-shift, 0), horizon.nights)))
    return bits[:, : horizon.nights].view(np.bool_)


def _lost_blocks(old: Export, new: Export, today: int) -> Iterator[str]:
    if old.blocks is None:
        return
    standing = _is_future(old.blocks, today)
    had, has = _count(standing), _count(_is_future(new.blocks, today)) if new.blocks else 0
    # Counting first is cheap, and spares an export that only renumbers its blocks.
    if had - has > MAX_LOST_SHARE * had:
        lost = _keys(old, old.blocks).filter(standing)
        if new.blocks:
            # A block that the new export shows as cancelled, or as moved, is not lost.
            lost = lost.join(_keys(new, new.blocks), lost.column_names, join_type="left anti")
        yield from _too_many(len(lost), had, "future blocks")


def _is_future(blocks: pa.Table, today: int) -> pa.ChunkedArray:
    """Holds are left out, since they come and go between any two exports."""
    ahead = pc.greater(blocks["check_out"], date_of(today))
    return pc.and_not(ahead, pc.or_(blocks["cancelled"], pc.equal(blocks["kind"], HOLD)))


def _keys(export: Export, blocks: pa.Table) -> pa.Table:
    listing_ids = export.listings["listing_id"].take(blocks["row"])
    return pa.table({"listing_id": listing_ids, "block_id": blocks["block_id"]})


def _count(flags: pa.ChunkedArray) -> int:
    return int(pc.sum(flags, min_count=0).as_py())
