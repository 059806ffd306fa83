"""Runs the user's queries in one read-only snapshot of a database, and streams them to files."""

import os
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from coview.core.errors import InputError
from coview.indexer.inputs.database_url import SQLITE, without_password
from coview.indexer.inputs.parsing.files import File
from coview.indexer.inputs.parsing.staging import Progress
from coview.indexer.inputs.settings import TableName
from coview.indexer.inputs.workspace import Workspace

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Cursor

CONNECT_SECONDS = 20
_SQLITE_BATCH_ROWS = 20_000


class QueryResults(NamedTuple):
    files: dict[TableName, File]
    # The results hold every commit up to this moment. None on a standby that cannot tell.
    as_of: datetime | None


class DatabaseSnapshot(Protocol):
    as_of: datetime | None

    def run(self, query: str) -> tuple[list[str], pa.RecordBatchReader]:
        """The names of the result's columns, and its rows."""


def run_queries(
    url: str, queries: Mapping[TableName, str], workspace: Workspace, progress: Progress
) -> QueryResults:
    """All are fetched before any is parsed, so that the transaction is as short as can be."""
    files, setting = {}, "database"
    try:
        with _sqlite(url) if url.startswith(SQLITE) else _postgresql(url) as snapshot:
            for table, query in queries.items():
                setting, path = f"queries.{table}", workspace.new_file(".parquet")
                progress(f"Querying the database for {table}")
                # It becomes a subquery, so no semicolon or comment may end it.
                _write(*snapshot.run(re.sub(r";\s*(--[^'\n]*)?\s*$", "", query) + "\n"), path)
                files[table] = File(setting, None, "", result=path)
            return QueryResults(files, snapshot.as_of)
    except Exception as error:  # Each driver has errors of its own, and Arrow passes some on.
        message = without_password(str(error), url).partition("Query was:")[0].strip()
        raise InputError(f"{setting}: {message}") from None


def _write(names: list[str], rows: pa.RecordBatchReader, path: Path) -> None:
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"two columns are named {repeated!r}. Give each its own name with AS.")
    schema = pa.schema(zip(names, rows.schema.types, strict=True))
    with pq.ParquetWriter(path, schema, use_dictionary=False, write_statistics=False) as writer:
        for batch in rows:
            writer.write_batch(pa.record_batch(batch.columns, schema=schema), 100_000)


@contextmanager
def _postgresql(url: str) -> Iterator[DatabaseSnapshot]:
    from adbc_driver_postgresql import dbapi

    # By default libpq waits for ever.
    if "connect_timeout=" not in url and "PGCONNECT_TIMEOUT" not in os.environ:
        url += f"{'&' if '?' in url else '?'}connect_timeout={CONNECT_SECONDS}"
    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        yield PostgresSnapshot(cursor)


class PostgresSnapshot:
    def __init__(self, cursor: "Cursor") -> None:
        self._cursor = cursor
        # Asked before the snapshot begins, so that the snapshot holds all up to that moment.
        cursor.execute("""
            SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_xact_replay_timestamp() ELSE now() END
        """)
        ((moment,),) = cursor.fetchall()
        self.as_of: datetime | None = moment and moment.astimezone(UTC)
        cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def run(self, query: str) -> tuple[list[str], pa.RecordBatchReader]:
        schema = self._cursor.adbc_execute_schema(f"SELECT * FROM ({query}) AS q")
        names = [f"c{place}" for place in range(len(schema))]
        result = f"({query}) AS q({', '.join(names)})"
        columns = ", ".join(map(_portable, names, schema.types, self._are_money(names, result)))
        self._cursor.execute(f"SELECT {columns} FROM {result}")
        return schema.names, self._cursor.fetch_record_batch()

    def _are_money(self, names: list[str], result: str) -> list[bool]:
        """The driver gives `money` as an integer of cents, which would pass for a whole price."""
        # COALESCE turns a domain into its base type, and the join gives one row of nulls.
        tests = (f"pg_typeof(COALESCE({name}, NULL)) = 'money'::regtype" for name in names)
        self._cursor.execute(
            f"SELECT {', '.join(tests)} FROM (SELECT) AS one"
            f" LEFT JOIN (SELECT * FROM {result} LIMIT 0) AS no_rows ON true"
        )
        return list(self._cursor.fetchall()[0])


def _portable(column: str, kind: pa.DataType, is_money: bool) -> str:
    """PostgreSQL's SQL for a column in a type that Arrow has. A uuid or numeric becomes text."""
    if is_money:
        return f"{column}::numeric::text"
    if pa.types.is_boolean(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return column
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return f"""CASE WHEN {column} = 'infinity' THEN '9999-12-31'
            WHEN {column} = '-infinity' THEN '0001-01-01' ELSE {column} END"""
    return f"{column}::text[]" if pa.types.is_list(kind) else f"{column}::text"


@contextmanager
def _sqlite(url: str) -> Iterator[DatabaseSnapshot]:
    path = Path(url.removeprefix(SQLITE))
    if not path.is_file():
        raise ValueError(f"{path}: no such file. An absolute path follows four slashes.")
    address = f"{path.absolute().as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, CONNECT_SECONDS, uri=True)) as connection:
        yield SqliteSnapshot(connection)


class SqliteSnapshot:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.as_of: datetime | None = datetime.now(UTC)
        connection.execute("BEGIN")

    def run(self, query: str) -> tuple[list[str], pa.RecordBatchReader]:
        """Every value comes as text, since one column of SQLite may hold several types."""
        described = self._connection.execute(f"SELECT * FROM ({query}) LIMIT 0").description
        names = [f"c{place}" for place in range(len(described))]
        texts = (
            f"CASE typeof({name}) WHEN 'blob' THEN lower(hex({name})) ELSE {name} || '' END"
            for name in names
        )
        cursor = self._connection.execute(
            f"WITH _result({', '.join(names)}) AS ({query}) SELECT {', '.join(texts)} FROM _result"
        )
        schema = pa.schema((name, pa.string()) for name in names)
        batches = (
            pa.RecordBatch.from_struct_array(pa.array(rows, pa.struct(schema)))
            for rows in iter(lambda: cursor.fetchmany(_SQLITE_BATCH_ROWS), [])
        )
        return [name for name, *_ in described], pa.RecordBatchReader.from_batches(schema, batches)
