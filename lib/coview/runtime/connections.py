"""Connections to Redis and SQLite, and their faults as ours."""

import mmap
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from filelock import FileLock

from coview.core.errors import CorruptReleaseError, InputError, UnavailableError
from coview.runtime.settings import RedisSettings

if TYPE_CHECKING:
    from redis import Redis

_REDIS_TIMEOUT = 2.0
_SQLITE_TIMEOUT = 10.0


def open_redis(settings: RedisSettings) -> "Redis":
    """Safe to share between threads. It connects on first use, and never repeats a command."""
    from redis import Redis

    assert settings.redis is not None
    url, password = settings.redis.get_secret_value(), settings.redis_password
    files = {
        "ssl_ca_certs": settings.redis_ca,
        "ssl_certfile": settings.redis_certificate,
        "ssl_keyfile": settings.redis_key,
    }
    tls = {name: str(path) for name, path in files.items() if path}
    if tls and not url.startswith("rediss://"):
        raise InputError("certificates for Redis need a --redis URL that begins with rediss://")
    try:
        # A bare / ? or # ends the address early, and the rest of the password is taken for a host.
        if url.count("@") > urlsplit(url).netloc.count("@"):
            raise ValueError
        client = Redis.from_url(
            url,
            password=password.get_secret_value() if password else None,
            socket_timeout=_REDIS_TIMEOUT,
            socket_connect_timeout=_REDIS_TIMEOUT,
            protocol=2,
            **tls,
        )
        # Only this finds an unknown option after the question mark.
        client.connection_pool.connection_class(**client.connection_pool.connection_kwargs)
    except (ValueError, TypeError):
        # The library's message may quote part of a password.
        raise InputError(
            "--redis must be a URL like redis://HOST:6379/0. Put a password in"
            " COVIEW_REDIS_PASSWORD, or percent-encode it."
        ) from None
    return client


def redis_prefix(settings: RedisSettings) -> str:
    return f"coview:{settings.region}:"


@contextmanager
def reaching_redis() -> Iterator[None]:
    from redis import RedisError

    try:
        yield
    except RedisError as error:
        raise UnavailableError(f"Redis cannot be used: {error}") from error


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
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found > version:
            database.close()
            raise CorruptReleaseError(f"{path} was written by a newer coview. Upgrade to read it.")
        if found == 0:
            database.execute("PRAGMA journal_mode = WAL")
            database.executescript(f"BEGIN; {schema}; PRAGMA user_version = {version}; COMMIT")
    return database


def map_shared(path: Path, size: int) -> mmap.mmap:
    """Memory that every process which maps the file sees at once. It starts as zeros."""
    with path.open("a+b") as file:
        file.truncate(size)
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
