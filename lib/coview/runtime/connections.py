"""Connections to SQLite, and their faults as ours."""

import mmap
import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from coview.core.errors import CorruptReleaseError, UnavailableError

_SQLITE_TIMEOUT = 10.0


def open_sqlite(path: Path, schema: str, version: int, *, durable: bool) -> sqlite3.Connection:
    """Open a database that processes share, and create it if need be. One thread at a time.

    A durable commit survives a loss of power. Any other survives the process, and waits for no
    disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # Two processes that turn on the write-ahead log at once fail rather than wait.
    with FileLock(path.with_suffix(".lock")), reaching_sqlite(path):
        database = sqlite3.connect(
            path, timeout=_SQLITE_TIMEOUT, isolation_level=None, check_same_thread=False
        )
        database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        if sqlite_version(database, path, version) == 0:
            database.execute("PRAGMA journal_mode = WAL")
            database.executescript(f"BEGIN; {schema}; PRAGMA user_version = {version}; COMMIT")
    return database


def sqlite_version(database: sqlite3.Connection, path: Path, newest: int) -> int:
    found: int = database.execute("PRAGMA user_version").fetchone()[0]
    if found > newest:
        raise CorruptReleaseError(f"{path} was written by a newer coview. Upgrade to read it.")
    return found


def map_shared(path: Path, size: int) -> mmap.mmap:
    """Memory that every process which maps the file sees at once. It starts as zeros."""
    with path.open("a+b") as file:
        file.truncate(size)
        # Touching a page that the disk has no room for would kill the process with SIGBUS.
        if sys.platform == "linux":
            os.posix_fallocate(file.fileno(), 0, size)
        return mmap.mmap(file.fileno(), size)


@contextmanager
def reaching_sqlite(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise UnavailableError(f"{path} cannot be used: {error}") from error


@contextmanager
def transaction(database: sqlite3.Connection, *, writes: bool) -> Iterator[None]:
    database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
    with database:
        yield
