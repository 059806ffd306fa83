"""From one row for each night to a bitmap and runs of stay rules for each listing."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.catalogue.export import INHERIT, Calendar, StayRules
from coview.core.days import Horizon, date_of
from coview.core.errors import InputError
from coview.core.parts import Array
from coview.indexer.inputs.findings import Effect, TableReport
from coview.indexer.inputs.parsing import values
from coview.indexer.inputs.parsing.staging import Stager
from coview.indexer.inputs.parsing.tables import Check, InputColumn, InputTable
from coview.indexer.inputs.workspace import Connection

MAX_CALENDAR_BYTES = 2 << 30
# Stay rules are laid out night by night for this many nights at a time.
_NIGHTS_AT_ONCE = 4_000_000
_NO_MAXIMUM = 2**31 - 1

_CALENDAR = InputTable(
    "calendar",
    (
        InputColumn("listing_id", values.ID, required=True),
        InputColumn("date", values.DAY, required=True, aliases=("night",)),
        InputColumn(
            "available",
            values.flag(
                yes=("available", "open", "free"),
                no=("unavailable", "closed", "booked", "blocked"),
            ),
            required=True,
            aliases=("is_available", "status"),
        ),
        InputColumn("minimum_nights", values.NIGHTS, aliases=("min_nights",)),
        InputColumn("maximum_nights", values.NIGHTS, aliases=("max_nights",)),
    ),
    # A malformed row still closes its night, if it says which.
    """
    row,
    CASE WHEN year(date) BETWEEN 2000 AND 2099 THEN date - DATE '1970-01-01' END::INTEGER AS day,
    coalesce(available AND NOT _misshapen, false) AS open, minimum_nights, maximum_nights
    """,
    checks=[
        Check(
            Effect.MALFORMED,
            "date",
            "year(date) NOT BETWEEN 2000 AND 2099",
            "is not in this century",
            "Correct it.",
        )
    ],
    stay_dates=("date",),
)


class Nights(NamedTuple):
    calendar: Calendar
    rules: StayRules
    # For each market that has rows, the nights from its first to its last.
    spans: dict[str, Horizon]
    listings_covered: int
    report: TableReport
    # Laid out as `calendar.open`: the nights that have a row, whether open or closed.
    given: Array


def read_calendar(stager: Stager, listings: pa.Table) -> Nights | None:
    staged = stager.stage(_CALENDAR)
    if staged is None:
        return None
    db, names = stager.db, ", ".join(staged.report.files[:3])
    nights = f"(FROM {staged.every_row} WHERE row IS NOT NULL AND day IS NOT NULL)"
    ((first, last),) = db.execute(f"SELECT min(day), max(day) FROM {nights}").fetchall()
    if first is None:
        raise InputError(f"{names}: the calendar has no rows. Export it again, or leave it out.")
    span = Horizon(first, last + 1 - first)
    if listings.num_rows * span.nights > 8 * MAX_CALENDAR_BYTES:
        raise InputError(
            f"{names}: a calendar from {date_of(first)} to {date_of(last)} is too long for "
            f"{listings.num_rows:,} listings. Leave out the past and the far future."
        )
    # A piece is the nights of one listing, in one 64-night word, that have the same stay rules.
    db.execute(f"""
        CREATE TABLE pieces AS
        SELECT row, word, minimum_nights, maximum_nights, bit_or(bit) AS nights,
            bit_or(CASE WHEN open THEN 0 ELSE bit END) AS closed,
            min(day) AS first, max(day) AS last
        FROM (
            SELECT *, (day - {first}) // 64 AS word,
                ({[1 << bit for bit in range(64)]}::UBIGINT[])[(day - {first}) % 64 + 1] AS bit
            FROM {nights}
        )
        GROUP BY ALL
    """)
    own = listings.select(["market", "minimum_nights", "maximum_nights"])
    db.register("own", own.append_column("row", pa.array(np.arange(len(own), dtype=np.int32))))
    spans = db.execute("""
        SELECT market, min(first), max(last) + 1 - min(first), count(DISTINCT row)
        FROM pieces JOIN own USING (row) GROUP BY market
    """).fetchall()
    is_open, given = _open_and_given(db, listings.num_rows, span)
    rules = _stay_rules(db, listings.num_rows, span)
    db.execute("DROP TABLE pieces")
    staged.report.repeated = max(staged.report.kept - int(np.bitwise_count(given).sum()), 0)
    by_market = {market: Horizon(start, length) for market, start, length, _ in spans}
    covered = sum(row[3] for row in spans)
    return Nights(Calendar(span, is_open), rules, by_market, covered, staged.report, given)


def _open_and_given(db: Connection, listings: int, span: Horizon) -> Array:
    """Two bitmaps: the open nights, where closed wins, and the nights that have a row."""
    words = np.zeros((2, listings, -(-span.nights // 64)), "<u8")
    for row, word, *bits in _batches(
        db,
        """
        SELECT row, word, bit_or(nights) & ~bit_or(closed), bit_or(nights)
        FROM pieces GROUP BY row, word
        """,
    ):
        words[:, row, word] = bits
    return np.ascontiguousarray(words.view(np.uint8)[:, :, : -(-span.nights // 8)])


def _stay_rules(db: Connection, listings: int, span: Horizon) -> StayRules:
    """Where rows disagree about a night, the strictest rule holds."""
    ruled = f"""
        SELECT row, word, nights,
            coalesce(own.minimum_nights, 1) AS own_minimum,
            coalesce(own.maximum_nights, {_NO_MAXIMUM}) AS own_maximum,
            CASE WHEN pieces.minimum_nights = 0 THEN 1
                ELSE coalesce(pieces.minimum_nights, own_minimum) END AS minimum,
            CASE WHEN pieces.maximum_nights = 0 THEN {_NO_MAXIMUM}
                ELSE coalesce(pieces.maximum_nights, own_maximum) END AS maximum
        FROM pieces JOIN own USING (row)
    """
    differing = f"SELECT row FROM ({ruled}) WHERE (minimum, maximum) <> (own_minimum, own_maximum)"
    pieces = db.execute(f"FROM ({ruled}) WHERE row IN ({differing}) ORDER BY row").fetchnumpy()
    rows, starts = np.unique(pieces["row"], return_index=True)
    starts = np.append(starts, len(pieces["row"]))
    # One night more than the words hold, on which every listing is back to its own rules.
    width = 64 * -(-span.nights // 64) + 1
    step = max(_NIGHTS_AT_ONCE // width, 1)
    counts, runs = np.zeros(listings, np.int64), [np.zeros((0, 3), np.int32)]
    for start in range(0, len(rows), step):
        stop = min(start + step, len(rows))
        some = {name: column[starts[start] : starts[stop]] for name, column in pieces.items()}
        rules = _rules_by_night(some, np.searchsorted(rows[start:stop], some["row"]), width)
        changes = np.diff(rules, prepend=np.int32(INHERIT)).any(axis=0)
        listing, night = np.nonzero(changes)
        counts[rows[start:stop]] = changes.sum(axis=1)
        runs.append(np.column_stack([span.first_day + night, *rules[:, listing, night]]))
    return StayRules(np.append(0, np.cumsum(counts)), np.concatenate(runs, dtype=np.int32))


def _rules_by_night(pieces: dict[str, Array], listing: Array, width: int) -> Array:
    """int32[2, listings, nights]: each night's minimum and maximum, or INHERIT."""
    bits = np.unpackbits(pieces["nights"].astype("<u8").view(np.uint8), bitorder="little")
    piece, bit = np.divmod(np.flatnonzero(bits), 64)
    cell = (listing * width + 64 * pieces["word"])[piece] + bit
    rules = np.full((2, (listing[-1] + 1) * width), INHERIT, np.int32)
    for rule, name, strictest in zip(
        rules, ("minimum", "maximum"), (np.maximum, np.minimum), strict=True
    ):
        rule[cell] = stated = pieces[name][piece]
        strictest.at(rule, cell, stated)
        rule[cell[rule[cell] == pieces[f"own_{name}"][piece]]] = INHERIT
    rules[1, rules[1] == _NO_MAXIMUM] = 0
    return rules.reshape(2, -1, width)


def _batches(db: Connection, sql: str) -> Iterator[list[Array]]:
    for batch in db.sql(sql).to_arrow_reader():
        yield [column.to_numpy() for column in batch.columns]
