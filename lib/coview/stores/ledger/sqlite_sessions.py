"""Sessions' memory on one machine. It has a file of its own, which waits for no disk."""

import sqlite3
import threading
import time
from pathlib import Path

from coview.core.errors import UnavailableError
from coview.stores.connections import open_sqlite, reaching_sqlite, transaction
from coview.stores.ledger.ledger import FORMAT, Memory

# A replaced row goes to the end, so rows are in order of expiry and writes touch few pages.
_SCHEMA = """
    CREATE TABLE sessions (
        session_id TEXT NOT NULL UNIQUE, visitor_key TEXT NOT NULL,
        expires_at REAL NOT NULL, memory BLOB NOT NULL
    )
"""
_RECALL = "SELECT memory FROM sessions WHERE session_id = ? AND expires_at > ?"
# A session keeps its visitor through requests that name none, so that erasure finds it.
_REMEMBER = """
    REPLACE INTO sessions
    SELECT column1, coalesce(nullif(column2, ''), old.visitor_key, ''), ?, column3
    FROM (VALUES {rows}) LEFT JOIN sessions AS old ON old.session_id = column1
"""
_FORGET = """
    DELETE FROM sessions
    WHERE rowid IN (SELECT rowid FROM sessions ORDER BY rowid LIMIT ?) AND expires_at <= ?
"""
# Each statement gives up the GIL, so one statement carries many rows.
_ROWS = 64


class SqliteSessions:
    def __init__(self, folder: Path, seconds: float) -> None:
        self._path, self._seconds = folder / "sessions.sqlite", seconds
        self._writer = open_sqlite(self._path, _SCHEMA, FORMAT, durable=False)
        self._writer.execute("PRAGMA secure_delete = ON")
        self._reader = open_sqlite(self._path, _SCHEMA, FORMAT, durable=False)
        self._writing, self._reading = threading.Lock(), threading.Lock()

    def recall(self, session_id: str) -> bytes | None:
        try:
            with self._reading:
                row = self._reader.execute(_RECALL, (session_id, time.time())).fetchone()
        except sqlite3.Error as error:
            raise UnavailableError(f"{self._path} cannot be used: {error}") from error
        return row[0] if row else None

    def remember(self, memories: dict[str, Memory]) -> None:
        now, database = time.time(), self._writer
        rows = [(session_id, *memory) for session_id, memory in memories.items()]
        with self._writing, reaching_sqlite(self._path), transaction(database, writes=True):
            for start in range(0, len(rows), _ROWS):
                some = rows[start : start + _ROWS]
                statement = _REMEMBER.format(rows=", ".join(["(?, ?, ?)"] * len(some)))
                database.execute(statement, [now + self._seconds, *(v for r in some for v in r)])
            # Forgetting outpaces remembering, and goes on in steps when nothing is remembered.
            database.execute(_FORGET, (2 * len(rows) or 10_000, now))

    def erase(self, visitor_key: str) -> int:
        with self._writing, reaching_sqlite(self._path):
            deleted = self._writer.execute(
                "DELETE FROM sessions WHERE visitor_key = ? AND visitor_key != ''", [visitor_key]
            )
            # Until then the old pages are still in the write-ahead log.
            self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return deleted.rowcount

    def close(self) -> None:
        with self._writing, self._reading:
            self._writer.close()
            self._reader.close()
