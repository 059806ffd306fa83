"""The ledger of one machine."""

import sqlite3
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeAlias

from coview.core.errors import UnavailableError
from coview.core.ledger.entry import Key
from coview.core.ledger.kinds.block import BLOCK
from coview.core.ledger.retirement import Retired
from coview.runtime.connections import open_sqlite, reaching_sqlite, transaction
from coview.runtime.shared_call import SharedCall
from coview.storage.ledger.ledger import FORMAT, PAGE, SWEEP_PAGE, Ledger, Page, Reviser
from coview.storage.ledger.registration import LostLedgerError, Registration
from coview.storage.ledger.sqlite_guard import DATABASE, Guard

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SCHEMA = """
    CREATE TABLE records (
        stamp INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, kind TEXT NOT NULL,
        first_logged REAL NOT NULL, last_logged REAL NOT NULL, end_day INTEGER NOT NULL,
        value BLOB NOT NULL
    );
    CREATE TABLE marks (name TEXT PRIMARY KEY, mark REAL NOT NULL);
    CREATE TABLE head (epoch BLOB NOT NULL, stamp INTEGER NOT NULL);
    INSERT INTO head VALUES (randomblob(8), 0)
"""
_RAISE_MARK = """
    INSERT INTO marks VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET mark = max(mark, excluded.mark)
"""
_CHANGES = f"""
    SELECT CAST(key AS TEXT), value FROM records
    WHERE stamp > ? AND NOT (last_logged < ? AND instr(?, kind) AND end_day <= ? AND stamp <= ?)
    ORDER BY stamp LIMIT {PAGE}
"""
_OLD = f"""
    SELECT stamp, key FROM records WHERE stamp > ? AND first_logged < ?
    ORDER BY stamp LIMIT {SWEEP_PAGE}
"""
_STAMP = "SELECT stamp FROM records WHERE key = ?"
_BETWEEN = "SELECT key, value FROM records WHERE key >= ? AND key < ?"
_NOTHING_PASSED = (Retired(0, "", 0), 0)
_Write: TypeAlias = tuple[Collection[Key], Reviser]


def read_head(database: sqlite3.Connection) -> tuple[bytes, int]:
    epoch, head = database.execute("SELECT epoch, stamp FROM head").fetchone()
    return epoch, head


def read_page(
    database: sqlite3.Connection, after: int, passing: tuple[Retired, int] | None
) -> Page:
    """Inside a transaction."""
    (epoch, head), rows, marks = read_head(database), [], None
    retired, last_stamp = passing or _NOTHING_PASSED
    if head != after:
        rows = database.execute(_CHANGES, (after, *retired, last_stamp)).fetchall()
        marks = dict(database.execute("SELECT name, mark FROM marks"))
    through = head
    if len(rows) == PAGE:
        (through,) = database.execute(_STAMP, [rows[-1][0].encode()]).fetchone()
    return Page(epoch, 0.0, head, through, rows, marks)


def read_blocks(
    database: sqlite3.Connection, listing_ids: Sequence[str]
) -> list[tuple[Key, bytes]]:
    ranges = ([key.encode() for key in BLOCK.key_range(one)] for one in listing_ids)
    rows = [row for keys in ranges for row in database.execute(_BETWEEN, keys)]
    return [(key.decode(), value) for key, value in rows]


class SqliteLedger(Ledger):
    def __init__(self, folder: Path, registration: Registration) -> None:
        self._path = path = folder / DATABASE
        self._writing, self._reading = threading.Lock(), threading.Lock()
        self._commits = SharedCall[_Write, None]()
        self._is_format_raised = False
        with ExitStack() as opened, self._reaching():
            self._guard = opened.enter_context(closing(Guard(folder, registration)))
            # Two connections, so that a read never waits for a write's disk.
            self._writer, self._reader = (
                opened.enter_context(closing(open_sqlite(path, _SCHEMA, FORMAT, durable=True)))
                for _ in range(2)
            )
            self._guard.start(*read_head(self._reader))
            self._opened = opened.pop_all()
        self.change_token = self._guard.token

    def revise(self, keys: Collection[Key], reviser: Reviser) -> None:
        # Writers that arrive during a commit share the next one, and its wait for the disk.
        self._commits.join((keys, reviser), self._commit)

    def raise_format(self) -> None:
        if not self._is_format_raised:
            with self._writing, self._reaching():
                self._writer.execute(f"PRAGMA user_version = {FORMAT}")
            self._is_format_raised = True

    def read(self, after: int, passing: tuple[Retired, int] | None = None) -> Page:
        self._guard.before_read()
        with self._reading, self._reaching(), transaction(self._reader, writes=False):
            return read_page(self._reader, after, passing)

    def blocks_of(self, listing_ids: Sequence[str]) -> list[tuple[Key, bytes]]:
        with self._reading, self._reaching():
            return read_blocks(self._reader, listing_ids)

    def keys_logged_before(self, moment: float) -> Iterator[list[Key]]:
        after = 0
        while True:
            with self._writing, self._reaching():
                rows = self._writer.execute(_OLD, (after, moment)).fetchall()
            if not rows:
                return
            after = rows[-1][0]
            yield [key.decode() for _, key in rows]

    def check_pages(self) -> None:
        """Read the whole database, and raise if any of it is damaged."""
        with self._reading, self._reaching():
            if self._reader.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise LostLedgerError(f"{self._path} is damaged")

    def close(self) -> None:
        with self._writing, self._reading:
            self._opened.close()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            with reaching_sqlite(self._path):
                yield
        except UnavailableError as error:
            if getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                self._guard.lose(LostLedgerError(f"{self._path} is damaged"))
            raise

    def _commit(self, writes: list[_Write]) -> None:
        database = self._writer
        with self._writing, self._reaching(), transaction(database, writes=True):
            head = start = read_head(database)[1]
            for keys, reviser in writes:
                for key in keys:
                    head += self._revise(key, reviser, head + 1)
            if head > start:
                database.execute("UPDATE head SET stamp = ?", [head])
        # Also when nothing changed: an earlier writer of the same events may have died before this.
        self._guard.after_commit(head)

    def _revise(self, key: Key, reviser: Reviser, stamp: int) -> bool:
        database, name = self._writer, key.encode()
        row = database.execute("SELECT value FROM records WHERE key = ?", [name]).fetchone()
        if (revision := reviser(key, row[0] if row else None)) is None:
            return False
        if record := revision.record:
            columns = (stamp, name, key[0], *record[1:], record.value)
            database.execute("REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?, ?)", columns)
        else:
            database.execute("DELETE FROM records WHERE key = ?", [name])
        if revision.marks:
            database.executemany(_RAISE_MARK, revision.marks.items())
        return True
