"""The ledger of one machine."""

import os
import threading
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from coview.core.ledger.merge import Key, block_keys
from coview.core.ledger.retirement import Retired
from coview.runtime.connections import map_shared, open_sqlite, reaching_sqlite, transaction
from coview.runtime.shared_call import SharedCall
from coview.storage.ledger.ledger import FORMAT, PAGE, SWEEP_PAGE, Ledger, Page, Reviser

FILE = "ledger.sqlite"
_BELL_BYTES = 8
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
    SELECT stamp, key, value FROM records
    WHERE stamp > ? AND NOT (last_logged < ? AND instr(?, kind) AND end_day <= ? AND stamp <= ?)
    ORDER BY stamp LIMIT {PAGE}
"""
_OLD = f"""
    SELECT stamp, key FROM records WHERE stamp > ? AND first_logged < ?
    ORDER BY stamp LIMIT {SWEEP_PAGE}
"""
_BETWEEN = "SELECT key, value FROM records WHERE key >= ? AND key < ?"
_NOTHING_PASSED = (Retired(0, "", 0), 0)
_Write: TypeAlias = tuple[Collection[Key], Reviser]


class SqliteLedger(Ledger):
    """Asking SQLite for the head would give up the GIL on every request. So each write, once it
    is committed and before it is acknowledged, rings a bell: it puts a new random value in a
    mapped file. While `bell` holds what it held before a read, that read is still current.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        # Two connections, so that a read never waits for a write's disk.
        self._writer = open_sqlite(self._path, _SCHEMA, FORMAT, durable=True)
        self._reader = open_sqlite(self._path, _SCHEMA, FORMAT, durable=True)
        self._writing, self._reading = threading.Lock(), threading.Lock()
        self._commits = SharedCall[_Write, None]()
        self.bell = map_shared(folder / "ledger.bell", _BELL_BYTES)

    def revise(self, keys: Collection[Key], reviser: Reviser) -> None:
        # Writers that arrive during a commit share the next one, and its wait for the disk.
        self._commits.join((keys, reviser), self._commit)

    def read(self, after: int, passing: tuple[Retired, int] | None = None) -> Page:
        database, rows, marks = self._reader, [], None
        retired, last_stamp = passing or _NOTHING_PASSED
        with self._reading, reaching_sqlite(self._path), transaction(database, writes=False):
            epoch, head = database.execute("SELECT epoch, stamp FROM head").fetchone()
            if head != after:
                rows = database.execute(_CHANGES, (after, *retired, last_stamp)).fetchall()
                marks = dict(database.execute("SELECT name, mark FROM marks"))
        through = rows[-1][0] if len(rows) == PAGE else head
        changes = [(key.decode(), value) for _, key, value in rows]
        return Page(epoch, 0.0, head, through, changes, marks)

    def blocks_of(self, listing_ids: Sequence[str]) -> list[tuple[Key, bytes]]:
        ranges = ([key.encode() for key in block_keys(one)] for one in listing_ids)
        with self._reading, reaching_sqlite(self._path):
            rows = [row for keys in ranges for row in self._reader.execute(_BETWEEN, keys)]
        return [(key.decode(), value) for key, value in rows]

    def keys_logged_before(self, moment: float) -> Iterator[list[Key]]:
        after = 0
        while True:
            with self._writing, reaching_sqlite(self._path):
                rows = self._writer.execute(_OLD, (after, moment)).fetchall()
            if not rows:
                return
            after = rows[-1][0]
            yield [key.decode() for _, key in rows]

    def close(self) -> None:
        with self._writing, self._reading:
            self._writer.close()
            self._reader.close()

    def _commit(self, writes: list[_Write]) -> None:
        database = self._writer
        with self._writing, reaching_sqlite(self._path), transaction(database, writes=True):
            (start,) = database.execute("SELECT stamp FROM head").fetchone()
            head = start
            for keys, reviser in writes:
                for key in keys:
                    head += self._revise(key, reviser, head + 1)
            if head > start:
                database.execute("UPDATE head SET stamp = ?", [head])
        # Also when nothing changed: an earlier writer of the same events may have died unrung.
        self.bell[:] = os.urandom(_BELL_BYTES)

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
