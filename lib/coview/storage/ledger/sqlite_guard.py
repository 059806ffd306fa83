"""Noticing that the SQLite ledger is lost, cut short, replaced or an older copy."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from coview.core.errors import CoviewError
from coview.storage.ledger.change_token import LEASE_SECONDS, ChangeToken, last_write
from coview.storage.ledger.registration import LostLedgerError, Registered, Registration

_log = logging.getLogger(__name__)
DATABASE, TOKEN = "ledger.sqlite", "ledger.bell"
DATABASE_FILES = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm")
_REGISTER_SECONDS = 1.0


class Guard:
    """It compares the database with the change token and the store, which both outlive it.

    Make it before the database is opened, since SQLite would make a new one of an empty file.
    """

    def __init__(self, folder: Path, registration: Registration) -> None:
        self._folder, self._registration = folder.absolute(), registration
        # Before the head is read, which can then only be further on.
        self._registered, self._last_write = registration.read(), last_write(folder / TOKEN)
        self._is_new = not (folder / DATABASE).exists() or not (folder / DATABASE).stat().st_size
        if self._is_new and (self._registered or self._last_write):
            where = self._registered.folder if self._registered else self._folder
            raise LostLedgerError(
                f"{folder / DATABASE} is missing or empty, though a ledger in {where} took events"
            )
        self._lost: LostLedgerError | None = None
        self._is_registered = self._warned = False
        self._checking, self._registering = threading.Lock(), threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="registration", daemon=True)

    def check(self, epoch: bytes, head: int) -> None:
        """Given those of the database that is now open."""
        self._registration.check(epoch, str(self._folder))
        last = self._last_write
        if last and any(last.epoch) and last.epoch != epoch:
            raise LostLedgerError(f"{self._folder / DATABASE} was replaced by another ledger")
        if any(known and known.head > head for known in (last, self._registered)):
            raise LostLedgerError(f"{self._folder / DATABASE} lacks events that it acknowledged")

    def start(self, epoch: bytes, head: int) -> None:
        """Check, and then keep watch for as long as the database is written."""
        self.check(epoch, head)
        self._epoch, self._head, self._size = epoch, head, 0
        self._inodes = [(self._folder / name).stat().st_ino for name in DATABASE_FILES]
        self.token = ChangeToken(self._folder / TOKEN, self._is_new)
        self._register()
        self._thread.start()

    def before_read(self) -> None:
        if time.monotonic() > self.token.lease_end - LEASE_SECONDS / 2:
            with self._checking:
                self._check_files()

    def after_commit(self, head: int) -> None:
        """Raises unless the commit is in the store's ledger, where every reader will find it."""
        with self._checking:
            self._check_files()
            self._head = max(self._head, head)
            self.token.change(self._epoch, self._head)
        if not self._is_registered:
            self._register()

    def lose(self, error: LostLedgerError) -> NoReturn:
        """Only a restart trusts a ledger again once it was lost."""
        self._lost = error
        if self._thread.is_alive():
            self.token.lease_end = 0.0
        raise error

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()

    def _check_files(self) -> None:
        with self._for_good():
            try:
                found = [(self._folder / name).stat() for name in DATABASE_FILES]
            except (FileNotFoundError, NotADirectoryError) as error:
                raise LostLedgerError(f"{error.filename} was deleted") from None
            if [file.st_ino for file in found] != self._inodes or found[0].st_size < self._size:
                raise LostLedgerError(f"{self._folder / DATABASE} was replaced or cut short")
            self._size = found[0].st_size
            self.token.renew()

    def _register(self) -> None:
        now = Registered(self._epoch.hex(), self._head, time.time(), str(self._folder))
        try:
            with self._registering, self._for_good():
                self._registration.advance(now)
                self._is_registered = self._is_registered or now.head > 0
        except LostLedgerError:
            raise
        except (CoviewError, OSError) as error:
            # Bookings must not fail with the bucket. The next attempt is a second away.
            self._is_registered = True
            if not self._warned:
                self._warned = True
                _log.warning("The store cannot note which ledger holds its events: %s", error)

    def _run(self) -> None:
        is_closing = False
        while not (is_closing or self._lost):
            is_closing = self._closing.wait(_REGISTER_SECONDS)
            with suppress(LostLedgerError):
                self._register()

    @contextmanager
    def _for_good(self) -> Iterator[None]:
        if self._lost:
            raise self._lost.with_traceback(None)
        try:
            yield
        except LostLedgerError as error:
            self.lose(error)
