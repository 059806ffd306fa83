"""From one row for each night to bitmaps and runs for each listing."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.catalogue.column_types import MAX_UNITS
from coview.core.catalogue.export import Calendar, Export
from coview.core.days import Horizon, date_of
from coview.core.errors import InputError
from coview.core.parts import Array
from coview.indexer.inputs import runs
from coview.indexer.inputs.findings import Effect, TableReport
from coview.indexer.inputs.listings import Listings
from coview.indexer.inputs.parsing import money, values
from coview.indexer.inputs.parsing.files import File
from coview.indexer.inputs.parsing.layouts import FileLayout, header_key
from coview.indexer.inputs.parsing.staged import RECORD_BITS, Staged
from coview.indexer.inputs.parsing.staging import Stager
from coview.indexer.inputs.parsing.tables import InputColumn, InputTable, RowCheck, are_read
from coview.indexer.inputs.settings import Source
from coview.indexer.inputs.workspace import Connection

MAX_CALENDAR_BYTES = 2 << 30
_LENGTHS = {"minimum_nights": "min_nights", "maximum_nights": "max_nights"}
_RESTRICTIONS = {"closed_to_arrival": "cta", "closed_to_departure": "ctd"}
_AVAILABLE = values.flag(
    yes=("available", "open", "free"), no=("unavailable", "closed", "booked", "blocked")
)
_CALENDAR = InputTable(
    "calendar",
    (
        InputColumn("listing_id", values.ID, required=True),
        InputColumn("date", values.DAY, required=True, aliases=("night",)),
        InputColumn("available", _AVAILABLE, required=True, aliases=("is_available", "status")),
        *(
            InputColumn(name, values.NIGHTS, aliases=(short,), if_unreadable="the night is closed")
            for name, short in _LENGTHS.items()
        ),
        InputColumn(
            "price",
            values.MONEY,
            aliases=money.in_cents("price"),
            if_unreadable="stays with that night have no known price",
        ),
        InputColumn("units_left", values.whole(0, MAX_UNITS), if_unreadable="no unit is left"),
        *(
            InputColumn(name, values.flag(), aliases=(short,), if_unreadable="it counts as true")
            for name, short in _RESTRICTIONS.items()
        ),
    ),
    # A malformed row still closes its night, if it says which.
    f"""
    row,
    CASE WHEN year(date) BETWEEN 2000 AND 2099 THEN date - DATE '1970-01-01' END::INTEGER AS day,
    coalesce(available AND NOT _misshapen AND {are_read(_LENGTHS)}, false) AS open,
    minimum_nights, maximum_nights,
    {money.or_unreadable("price", "_currency")} AS price,
    coalesce(units_left, CASE WHEN units_left_cell IS NOT NULL THEN 0 END) AS units_left,
    {", ".join(f"coalesce({name}, {name}_cell IS NOT NULL) AS {name}" for name in _RESTRICTIONS)}
    """,
    checks=[
        RowCheck(
            Effect.MALFORMED,
            "date",
            "year(date) NOT BETWEEN 2000 AND 2099",
            "is not in this century",
            "Correct it.",
        )
    ],
    stay_dates=("date",),
)


class CalendarCoverage(NamedTuple):
    # For each market that has rows, the nights from its first to its last.
    spans: dict[str, Horizon]
    listings_covered: int
    report: TableReport
    # Laid out as the export's calendar: the nights that have a row, whether open or closed.
    given: Array


def read_calendar(
    stager: Stager, listings: Listings, export: Export
) -> tuple[Export, CalendarCoverage | None]:
    staged = stager.stage(_CALENDAR, _adapt)
    if staged is None:
        return export, None
    db, count = stager.db, listings.table.num_rows
    rows = f"(FROM {staged.every_row} WHERE row IS NOT NULL AND day IS NOT NULL)"
    span = _span(db, rows, staged, count)
    _drop_stale_prices(db, rows, staged, listings)
    nights = f"""(
        SELECT *, (day - {span.first_day}) // 64 AS word,
            ({[1 << bit for bit in range(64)]}::UBIGINT[])[(day - {span.first_day}) % 64 + 1] AS bit
        FROM {rows})"""
    restricted = [name for name in _RESTRICTIONS if staged.has(name)]
    # A piece is the nights of one listing, in one 64-night word, that have the same stay rules.
    db.execute(f"""
        CREATE TABLE pieces AS
        SELECT row, word, minimum_nights, maximum_nights, bit_or(bit) AS nights,
            bit_or(CASE WHEN open THEN 0 ELSE bit END) AS closed,
            {"".join(f"bit_or(CASE WHEN {x} THEN bit ELSE 0 END) AS {x}, " for x in restricted)}
            min(day) AS first, max(day) AS last
        FROM {nights} GROUP BY ALL
    """)
    own = listings.table.select(["market", "minimum_nights", "maximum_nights"])
    db.register("own", own.append_column("row", pa.array(np.arange(count, dtype=np.int32))))
    spans = db.execute("""
        SELECT market, min(first), max(last) + 1 - min(first), count(DISTINCT row)
        FROM pieces JOIN own USING (row) GROUP BY market
    """).fetchall()
    given, closed, *others = _bitmaps(db, ["nights", "closed", *restricted], count, span)
    dates = {name: Calendar(span, bits) for name, bits in zip(restricted, others, strict=True)}
    staged.report.repeated = max(staged.report.kept - int(np.bitwise_count(given).sum()), 0)
    priced = f"(FROM {nights} WHERE NOT {staged.lacking('price')})"
    counted = staged.has("units_left")
    carried = {
        f"calendar.{name}": _markets_lacking(db, rows, staged, name)
        for name in ("price", "units_left", *_RESTRICTIONS)
        if staged.has(name)
    }
    export = replace(
        export,
        calendar=Calendar(span, given & ~closed),
        calendar_ends={market: start + length for market, start, length, _ in spans},
        rules=runs.stay_rules(stager, count, span),
        prices=runs.nightly_prices(stager, priced, count, span) if staged.has("price") else None,
        units_left=runs.units_left(stager, nights, count, span) if counted else None,
        closed_to_arrival=dates.get("closed_to_arrival"),
        closed_to_departure=dates.get("closed_to_departure"),
        carried=export.carried | carried,
    )
    db.execute("DROP TABLE pieces; DROP TABLE sorted_pieces")
    by_market = {market: Horizon(start, length) for market, start, length, _ in spans}
    return export, CalendarCoverage(by_market, sum(n for *_, n in spans), staged.report, given)


def _adapt(source: Source, file: File, layout: FileLayout) -> InputTable:
    """A calendar that counts the units left need not say which nights are available."""
    available, counted = (
        _CALENDAR.find(name, layout, source, file) for name in ("available", "units_left")
    )
    if available or not counted:
        return _CALENDAR
    return replace(
        _CALENDAR,
        columns=[column for column in _CALENDAR.columns if column.name != "available"],
        select=_CALENDAR.select.replace("available AND", "units_left_cell IS NOT NULL AND"),
    )


def _span(db: Connection, rows: str, staged: Staged, listings: int) -> Horizon:
    names = ", ".join(staged.report.files[:3])
    ((first, last),) = db.execute(f"SELECT min(day), max(day) FROM {rows}").fetchall()
    if first is None:
        raise InputError(f"{names}: the calendar has no rows. Export it again, or leave it out.")
    if listings * (last + 1 - first) > 8 * MAX_CALENDAR_BYTES:
        raise InputError(
            f"{names}: a calendar from {date_of(first)} to {date_of(last)} is too long for "
            f"{listings:,} listings. Leave out the past and the far future."
        )
    return Horizon(first, last + 1 - first)


def _drop_stale_prices(db: Connection, rows: str, staged: Staged, listings: Listings) -> None:
    """Inside Airbnb's recent calendars repeat one old price for each listing."""
    for number, file in enumerate(staged.files):
        is_airbnb = listings.are_inside_airbnb or any(
            header_key(cell.header) == "adjustedprice" for cell in file.layout.cells
        )
        if not is_airbnb or "price" not in file.columns:
            continue
        ((varies,),) = db.execute(f"""
            SELECT bool_or(varies) FROM (
                SELECT min(price) <> max(price) AS varies FROM {rows}
                WHERE position >> {RECORD_BITS} = {number} AND price > 0 AND isfinite(price)
                GROUP BY row)
        """).fetchall()
        if varies is False:
            staged.files[number] = file._replace(columns=file.columns - {"price"})
            staged.report.notes.append(
                f"{file.file.name} repeats one price for each listing. In Inside Airbnb's "
                "calendars that price is stale, so the listings' own prices are used."
            )


def _markets_lacking(db: Connection, rows: str, staged: Staged, column: str) -> list[str]:
    """Those that have no calendar, or have rows in a file without this column."""
    lacking = f"""UNION SELECT market FROM {rows} JOIN own USING (row)
        WHERE {staged.lacking(column)}"""
    markets = db.execute(f"""
        (SELECT market FROM own EXCEPT SELECT market FROM own SEMI JOIN pieces USING (row))
        {"" if all(column in file.columns for file in staged.files) else lacking}
    """).fetchall()
    return sorted(market for (market,) in markets)


def _bitmaps(db: Connection, columns: list[str], listings: int, span: Horizon) -> list[Array]:
    """For each of these columns of `pieces`, the nights for which any row has it."""
    words = np.zeros((len(columns), listings, -(-span.nights // 64)), "<u8")
    united = ", ".join(f"bit_or({column})" for column in columns)
    for batch in db.sql(f"SELECT row, word, {united} FROM pieces GROUP BY ALL").to_arrow_reader():
        row, word, *bits = (column.to_numpy() for column in batch.columns)
        words[:, row, word] = bits
    return list(np.ascontiguousarray(words.view(np.uint8)[:, :, : -(-span.nights // 8)]))
