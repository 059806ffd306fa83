"""Visitors on one machine, in a file beside the ledger."""

import threading
import time
from collections.abc import Sequence
from pathlib import Path

from coview.core.feed.state import FORMAT, Count
from coview.runtime.connections import open_sqlite, reaching_sqlite, transaction
from coview.storage.erasures import Erasure
from coview.storage.visitors.visitors import COUNTED_DAYS, PAGE, Swap, Visitors

FILE = "visitors.sqlite"
_SCHEMA = """
    CREATE TABLE visitors (key TEXT PRIMARY KEY, expires_at REAL NOT NULL, state BLOB NOT NULL);
    CREATE INDEX visitors_by_expiry ON visitors (expires_at);
    CREATE TABLE counts (
        stamp INTEGER PRIMARY KEY AUTOINCREMENT, listing_id TEXT NOT NULL, day INTEGER NOT NULL,
        tenths INTEGER NOT NULL, impressions INTEGER NOT NULL, UNIQUE (listing_id, day)
    );
    CREATE INDEX counts_by_day ON counts (day)
"""
_READ = "SELECT state FROM visitors WHERE key = ? AND expires_at > ?"
# A replaced row gets a new stamp.
_COUNT = """
    REPLACE INTO counts (listing_id, day, tenths, impressions)
    SELECT column1, column2, column3 + coalesce(tenths, 0), column4 + coalesce(impressions, 0)
    FROM (VALUES (?, ?, ?, ?)) LEFT JOIN counts ON listing_id = column1 AND day = column2
"""
_CHANGED = """
    WITH changed AS (SELECT stamp, listing_id FROM counts WHERE stamp > ? ORDER BY stamp LIMIT ?)
    SELECT (SELECT max(stamp) FROM changed), listing_id, day, tenths, impressions
    FROM counts WHERE listing_id IN (SELECT listing_id FROM changed) ORDER BY listing_id, day
"""
_FORGET = "DELETE FROM {0} WHERE rowid IN (SELECT rowid FROM {0} WHERE {1} <= ? LIMIT ?)"


class SqliteVisitors(Visitors):
    def __init__(self, folder: Path, seconds: float) -> None:
        self._path, self._seconds = folder / FILE, seconds
        self._writer = open_sqlite(self._path, _SCHEMA, FORMAT, durable=True)
        self._writer.execute("PRAGMA secure_delete = ON")
        self._reader = open_sqlite(self._path, _SCHEMA, FORMAT, durable=True)
        self._writing, self._reading = threading.Lock(), threading.Lock()

    def erase(self, erasure: Erasure) -> int:
        erased = super().erase(erasure)
        # Until then the old pages are still in the write-ahead log.
        with self._writing, reaching_sqlite(self._path):
            self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return erased

    def counts_since(self, stamp: int, first_day: int) -> tuple[int, list[Count]]:
        with self._reading, reaching_sqlite(self._path):
            rows = self._reader.execute(_CHANGED, (stamp, PAGE)).fetchall()
        counts = (Count(*row[1:]) for row in rows)
        return rows[0][0] if rows else stamp, [one for one in counts if one.day >= first_day]

    def close(self) -> None:
        with self._writing, self._reading:
            self._writer.close()
            self._reader.close()

    def _read(self, keys: Sequence[str]) -> list[bytes | None]:
        with self._reading, reaching_sqlite(self._path):
            rows = [self._reader.execute(_READ, (key, time.time())).fetchone() for key in keys]
        return [row and row[0] for row in rows]

    def _swap(self, swaps: list[Swap]) -> list[str]:
        if not swaps:
            return []
        database, now, lost = self._writer, time.time(), []
        expired_day = now // 86_400 - COUNTED_DAYS
        with self._writing, reaching_sqlite(self._path), transaction(database, writes=True):
            for key, before, after, counts in swaps:
                if (database.execute(_READ, (key, now)).fetchone() or (None,))[0] != before:
                    lost.append(key)
                    continue
                row = key, now + self._seconds, after
                database.execute("REPLACE INTO visitors VALUES (?, ?, ?)", row)
                database.executemany(_COUNT, [one for one in counts if one.day > expired_day])
            # Forgetting outpaces recording.
            pace = 16 * sum(1 + len(swap.counts) for swap in swaps)
            database.execute(_FORGET.format("visitors", "expires_at"), (now, pace))
            database.execute(_FORGET.format("counts", "day"), (expired_day, pace))
        return lost
