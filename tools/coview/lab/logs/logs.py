"""One DuckDB connection over both logs. Queries stream from the files and spill to disk."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from coview.core.parts import Array

# Every time here is in microseconds since 1970.
SECOND = 1_000_000
DAY = 86_400 * SECOND


class Period(NamedTuple):
    """After `start`, and up to `end` itself."""

    start: int
    end: int

    def holds(self, column: str = "time") -> str:
        """As a condition in SQL."""
        return f"({column} > {self.start} AND {column} <= {self.end})"

    def __str__(self) -> str:
        return f"{moment(self.start + 1):%Y-%m-%d} to {moment(self.end):%Y-%m-%d}"


def moment(time: int) -> datetime:
    return datetime.fromtimestamp(time // SECOND, UTC)


@dataclass(frozen=True)
class LogDatabase:
    """Each of these exists, though it may be empty. `who` is a hash of the visitor, or else of
    the session.

    listings      row, and the export's columns; all null but the id for one that has gone
    pages         the strip log's columns, time and who
    strips        those of the pages that are not of a feed
    interactions  row, time, who, named (who is a visitor), kind, check_in, check_out, guests,
                  request_id, score
    reviews       row, time, score
    bookings      id, row, time, who, named, check_in, check_out, cancelled (a time)
    booking_events  the distinct interactions that book or cancel, each with an id
    clicks        request_id, listing_id, who, booked (and not cancelled)
    credits       id (a booking's), row, request_id (of the click that led to it)
    """

    db: DuckDBPyConnection

    def execute(self, sql: str, **values: object) -> None:
        self.db.execute(sql, values)

    def rows(self, sql: str, **values: object) -> list[tuple[Any, ...]]:
        return self.db.execute(sql, values).fetchall()

    def row(self, sql: str, **values: object) -> tuple[Any, ...]:
        return self.rows(sql, **values)[0]

    def value(self, sql: str, **values: object) -> Any:
        return self.row(sql, **values)[0]

    def columns(self, sql: str, **values: object) -> list[Array]:
        return list(self.db.execute(sql, values).fetchnumpy().values())

    def has(self, source: str) -> bool:
        """Whether a table, with any WHERE clause, has a row."""
        return bool(self.rows(f"SELECT 1 FROM {source} LIMIT 1"))
