"""A SQLite ledger in a folder that this process may only read, while a server may write it."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NoReturn, TypeVar

from coview.core.errors import UnavailableError
from coview.core.ledger.entry import Key
from coview.core.ledger.retirement import Retired
from coview.runtime.connections import reaching_sqlite, sqlite_version, transaction
from coview.storage.ledger.change_token import last_write
from coview.storage.ledger.ledger import FORMAT, Ledger, Page
from coview.storage.ledger.registration import Registration
from coview.storage.ledger.sqlite import read_blocks, read_head, read_page
from coview.storage.ledger.sqlite_guard import DATABASE, TOKEN, Guard

T = TypeVar("T")


class ReadOnlyLedger(Ledger):
    def __init__(self, folder: Path, registration: Registration) -> None:
        self._folder, self._registration = folder.absolute(), registration

    def read(self, after: int, passing: tuple[Retired, int] | None = None) -> Page:
        return self._query(lambda database: read_page(database, after, passing))

    def blocks_of(self, listing_ids: Sequence[str]) -> list[tuple[Key, bytes]]:
        return self._query(lambda database: read_blocks(database, listing_ids))

    def close(self) -> None:
        """Each query has a connection of its own."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise UnavailableError(f"{self._folder} is read-only")

    revise = raise_format = keys_logged_before = _refuse

    def _query(self, query: Callable[[sqlite3.Connection], T]) -> T:
        path, log = self._folder / DATABASE, self._folder / f"{DATABASE}-wal"
        while True:
            guard = Guard(self._folder, self._registration)
            before = log.exists(), last_write(self._folder / TOKEN)
            # With no write-ahead log, nobody has the database open. SQLite would want to create
            # the log, unless it is promised that the file will not change.
            address = f"{path.as_uri()}?{'mode=ro' if before[0] else 'immutable=1'}"
            with (
                reaching_sqlite(path),
                closing(sqlite3.connect(address, uri=True, isolation_level=None)) as database,
                transaction(database, writes=False),
            ):
                sqlite_version(database, path, FORMAT)
                head, result = read_head(database), query(database)
            # Otherwise a server has started meanwhile, and broken that promise.
            if before[0] or before == (log.exists(), last_write(self._folder / TOKEN)):
                guard.check(*head)
                return result
