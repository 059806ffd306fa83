"""Sessions' memory on one machine. It has a file of its own, which waits for no disk."""

import math
import secrets
import threading
import time
import zlib
from collections import OrderedDict
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from coview.runtime.connections import map_shared, open_sqlite, reaching_sqlite, transaction
from coview.storage.sessions.sessions import MAX_VISITORS, Memory, SessionStore

FORMAT = 1
# A replaced row goes to the end, so rows are in order of expiry and writes touch few pages.
# `visitor_key` holds the keys of all the session's visitors, with spaces between.
_SCHEMA = """
    CREATE TABLE sessions (
        session_id TEXT NOT NULL UNIQUE, visitor_key TEXT NOT NULL,
        expires_at REAL NOT NULL, memory BLOB NOT NULL
    )
"""
_RECALL = "SELECT memory FROM sessions WHERE session_id = ? AND expires_at > ?"
_REMEMBER = f"""
    REPLACE INTO sessions
    SELECT column1, visitors, ?, column3 FROM (
        SELECT column1, column3, CASE
            WHEN old.visitor_key IS NULL THEN column2
            WHEN instr(old.visitor_key, column2) THEN old.visitor_key
            ELSE add_visitors(old.visitor_key, column2)
        END AS visitors
        FROM (VALUES {{rows}}) LEFT JOIN sessions AS old ON old.session_id = column1
    )
    WHERE length(visitors) - length(replace(visitors, ' ', '')) < {MAX_VISITORS}
"""
_FORGET = """
    DELETE FROM sessions
    WHERE rowid IN (SELECT rowid FROM sessions ORDER BY rowid LIMIT ?) AND expires_at <= ?
"""
_ERASE = "DELETE FROM sessions WHERE instr(' ' || visitor_key || ' ', ?)"
# Each statement gives up the GIL, so one statement carries many rows.
_ROWS = 64
_SLOTS = 2**18
_MAX_COPIES = 50_000


class _Copy(NamedTuple):
    slot: int
    token: int
    expires_at: float
    memory: bytes


class SqliteSessions(SessionStore):
    """A query gives up the GIL, which costs a busy server a tenth of its rate. So a process keeps
    copies of what it stored. Each write leaves a random token in its sessions' slots of a shared
    table, and a copy is good while its token is still there.
    """

    def __init__(self, folder: Path, seconds: float, max_sessions: int) -> None:
        self._path, self._seconds = folder / "sessions.sqlite", seconds
        self._writer = open_sqlite(self._path, _SCHEMA, FORMAT, durable=False)
        self._writer.execute("PRAGMA secure_delete = ON")
        self._writer.create_function("add_visitors", 2, _add_visitors, deterministic=True)
        self._max_sessions = max_sessions
        # Rows stored since the table was last counted, and rows past the limit at that count.
        self._uncounted = self._excess = 0
        self._reader = open_sqlite(self._path, _SCHEMA, FORMAT, durable=False)
        self._writing, self._reading = threading.Lock(), threading.Lock()
        self._tokens = memoryview(map_shared(folder / "sessions.tokens", 8 * _SLOTS)).cast("Q")
        # By session, oldest first.
        self._copies: OrderedDict[str, _Copy] = OrderedDict()

    def recall(self, session_id: str) -> bytes | None:
        now = time.time()
        if copy := self._copies.get(session_id):
            slot, token, expires_at, memory = copy
            if self._tokens[slot] == token and expires_at > now:
                return memory
        with self._reading, reaching_sqlite(self._path):
            row = self._reader.execute(_RECALL, (session_id, now)).fetchone()
        return row[0] if row else None

    def remember(self, memories: dict[str, Memory]) -> None:
        now, database, token = time.time(), self._writer, secrets.randbits(64)
        expires_at, copies = now + self._seconds, self._copies
        rows = [(name, " ".join(keys), memory) for name, (keys, memory) in memories.items()]
        with self._writing, reaching_sqlite(self._path):
            with transaction(database, writes=True):
                stored = 0
                for start in range(0, len(rows), _ROWS):
                    some = rows[start : start + _ROWS]
                    statement = _REMEMBER.format(rows=", ".join(["(?, ?, ?)"] * len(some)))
                    values = [expires_at, *chain.from_iterable(some)]
                    stored += database.execute(statement, values).rowcount
                self._forget(len(rows), now)
                # If a row was refused for having too many visitors, no copy counts.
                slots = self._mark(memories, token if stored == len(rows) else 0)
            for slot, (session_id, _, memory) in zip(slots, rows, strict=True):
                copies[session_id] = _Copy(slot, token, expires_at, memory)
                copies.move_to_end(session_id)
            while copies and (
                len(copies) > _MAX_COPIES or next(iter(copies.values())).expires_at <= now
            ):
                copies.popitem(last=False)

    def erase(self, visitor_key: str) -> int:
        database, word = self._writer, f" {visitor_key} "
        with self._writing, reaching_sqlite(self._path):
            with transaction(database, writes=True):
                erased = database.execute(_ERASE, [word]).rowcount
                # Every copy ends, since one can outlive a row that was deleted for room.
                self._tokens[:] = memoryview(bytes(8 * _SLOTS)).cast("Q")
            # Until then the old pages are still in the write-ahead log.
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return erased

    def close(self) -> None:
        with self._writing, self._reading:
            self._writer.close()
            self._reader.close()

    def _forget(self, added: int, now: float) -> None:
        """Delete expired rows, and the oldest of too many, faster than rows are added."""
        database, pace = self._writer, 2 * added or 10_000
        self._uncounted += added
        if self._uncounted > self._max_sessions // 100:
            (count,) = database.execute("SELECT count(*) FROM sessions").fetchone()
            self._uncounted, self._excess = 0, count - self._max_sessions
        if self._excess > 0:
            pace, now = min(pace, self._excess), math.inf
        database.execute(_FORGET, (pace, now))
        self._excess -= pace

    def _mark(self, session_ids: Iterable[str], token: int) -> list[int]:
        """Only inside a transaction, so that tokens are left in the order of the commits."""
        slots = [zlib.crc32(session_id.encode()) % _SLOTS for session_id in session_ids]
        for slot in slots:
            self._tokens[slot] = token
        return slots


def _add_visitors(known: str, more: str) -> str:
    return " ".join(sorted({*known.split(), *more.split()}))
