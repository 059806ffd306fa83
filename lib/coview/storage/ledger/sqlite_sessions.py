"""Sessions' memory on one machine. It has a file of its own, which waits for no disk."""

import secrets
import sqlite3
import threading
import time
import zlib
from collections import OrderedDict
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from coview.core.errors import UnavailableError
from coview.runtime.connections import map_shared, open_sqlite, reaching_sqlite, transaction
from coview.storage.ledger.ledger import FORMAT, Memory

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
_ERASE = "DELETE FROM sessions WHERE visitor_key = nullif(?, '') RETURNING session_id"
# Each statement gives up the GIL, so one statement carries many rows.
_ROWS = 64
_SLOTS = 2**18
_MAX_COPIES = 50_000


class SqliteSessions:
    """A query gives up the GIL, which costs a busy server a tenth of its rate. So a process keeps
    copies of what it stored. Each write leaves a random token in its sessions' slots of a shared
    table, and a copy is good while its token is still there.
    """

    def __init__(self, folder: Path, seconds: float) -> None:
        self._path, self._seconds = folder / "sessions.sqlite", seconds
        self._writer = open_sqlite(self._path, _SCHEMA, FORMAT, durable=False)
        self._writer.execute("PRAGMA secure_delete = ON")
        self._reader = open_sqlite(self._path, _SCHEMA, FORMAT, durable=False)
        self._writing, self._reading = threading.Lock(), threading.Lock()
        self._tokens = memoryview(map_shared(folder / "sessions.tokens", 8 * _SLOTS)).cast("Q")
        # By session, oldest first: its slot, token, expiry and memory.
        self._copies: OrderedDict[str, tuple[int, int, float, bytes]] = OrderedDict()

    def recall(self, session_id: str) -> bytes | None:
        now = time.time()
        if copy := self._copies.get(session_id):
            slot, token, expires_at, memory = copy
            if self._tokens[slot] == token and expires_at > now:
                return memory
        try:
            with self._reading:
                row = self._reader.execute(_RECALL, (session_id, now)).fetchone()
        except sqlite3.Error as error:
            raise UnavailableError(f"{self._path} cannot be used: {error}") from error
        return row[0] if row else None

    def remember(self, memories: dict[str, Memory]) -> None:
        now, database, token = time.time(), self._writer, secrets.randbits(64)
        expires_at, copies = now + self._seconds, self._copies
        rows = [(session_id, *memory) for session_id, memory in memories.items()]
        with self._writing, reaching_sqlite(self._path):
            with transaction(database, writes=True):
                for start in range(0, len(rows), _ROWS):
                    some = rows[start : start + _ROWS]
                    statement = _REMEMBER.format(rows=", ".join(["(?, ?, ?)"] * len(some)))
                    database.execute(statement, [expires_at, *chain.from_iterable(some)])
                # Forgetting outpaces remembering, and goes on when nothing is remembered.
                database.execute(_FORGET, (2 * len(rows) or 10_000, now))
                slots = self._mark(memories, token)
            for slot, (session_id, _, memory) in zip(slots, rows, strict=True):
                copies[session_id] = slot, token, expires_at, memory
                copies.move_to_end(session_id)
            while len(copies) > _MAX_COPIES or (copies and next(iter(copies.values()))[2] <= now):
                copies.popitem(last=False)

    def erase(self, visitor_key: str) -> int:
        database = self._writer
        with self._writing, reaching_sqlite(self._path):
            with transaction(database, writes=True):
                erased = [session_id for (session_id,) in database.execute(_ERASE, [visitor_key])]
                self._mark(erased, 0)
            # Until then the old pages are still in the write-ahead log.
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return len(erased)

    def close(self) -> None:
        with self._writing, self._reading:
            self._writer.close()
            self._reader.close()

    def _mark(self, session_ids: Iterable[str], token: int) -> list[int]:
        """Only inside a transaction, so that tokens are left in the order of the commits."""
        slots = [zlib.crc32(session_id.encode()) % _SLOTS for session_id in session_ids]
        for slot in slots:
            self._tokens[slot] = token
        return slots
