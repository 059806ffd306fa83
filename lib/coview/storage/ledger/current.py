"""Opening the ledger that the settings name, and reading it with no server."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from coview.core.catalogue.export import Export
from coview.core.days import Horizon
from coview.core.errors import InputError
from coview.core.index.index import Index
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.catalogue import Catalogue
from coview.core.ledger.entry import Entry
from coview.core.ledger.live import LiveIndex
from coview.core.ledger.merge import decode
from coview.storage.indexes import open_index
from coview.storage.ledger.following import Cursor
from coview.storage.ledger.ledger import Ledger, Records
from coview.storage.ledger.read_only import ReadOnlyLedger
from coview.storage.ledger.registration import Registration
from coview.storage.ledger.settings import CurrentSettings, LedgerSettings
from coview.storage.ledger.sqlite import SqliteLedger
from coview.storage.ledger.sqlite_guard import DATABASE, TOKEN
from coview.storage.releases import Store


def open_ledger(settings: LedgerSettings, store: Store, *, writes: bool = True) -> Ledger:
    if settings.redis is not None:
        from coview.storage.ledger.redis import RedisLedger

        return RedisLedger(settings)
    folder = ledger_folder(settings, store)
    if folder is None:
        raise InputError(
            "a remote store cannot hold the ledger. Give --redis and --kafka to join a region, or "
            "--ledger-folder to keep it on this machine."
        )
    registration = Registration(store.place, settings.region)
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if os.access(nearest, os.W_OK):
        return SqliteLedger(folder, registration)
    if writes:
        raise InputError(
            f"{nearest} is read-only, and events must be written. Give --ledger-folder."
        )
    return ReadOnlyLedger(folder, registration)


def has_ledger(settings: LedgerSettings, store: Store) -> bool:
    """Commands that only read make none, so that they work on a read-only store."""
    folder = ledger_folder(settings, store)
    if settings.redis or (folder and any((folder / name).exists() for name in (DATABASE, TOKEN))):
        return True
    return Registration(store.place, settings.region).read() is not None


class CurrentIndex(ExitStack):
    """The index of the current export and snapshot with the ledger applied, outside a server."""

    _live: LiveIndex

    def __init__(self, settings: CurrentSettings) -> None:
        super().__init__()
        self._settings, self._store = settings, Store(settings.store)
        self._release: tuple[str, str, Horizon] | None = None
        self._cursor: Cursor | None = None
        self._reading = threading.Lock()

    def read(self) -> Index:
        settings, store, clock = self._settings, self._store, self._settings.clock
        with self._reading:
            export, snapshot, horizon = release = (
                *store.current(),
                clock.horizon(settings.horizon_nights),
            )
            if release != self._release or (self._cursor and self._cursor.lost):
                self.close()
                self._live = LiveIndex(open_index(store, export, snapshot, clock, horizon))
            if self._cursor:
                self._cursor.catch_up()
            else:
                # A load that fails may have applied part of a ledger that is then replaced.
                self._release = None
                self._cursor = _load(self, settings, store, self._live.baseline, self._live.note)
                self._release = release
            self._live.flip_all(time.time())
            return self._live.index

    def close(self) -> None:
        self._release = self._cursor = None
        super().close()


def open_current(settings: CurrentSettings) -> Index:
    with CurrentIndex(settings) as current:
        return current.read()


def read_catalogue(
    settings: LedgerSettings,
    store: Store,
    export: Export,
    horizon: Horizon,
    row_of: Callable[[str], int | None],
) -> Catalogue:
    """An export, published or not, plus the ledger. `row_of` finds a listing in the export."""
    catalogue = Catalogue(Baseline(export, horizon, row_of))
    with ExitStack() as stack:
        _load(stack, settings, store, catalogue.baseline, catalogue.note)
    return catalogue


def ledger_folder(settings: LedgerSettings, store: Store) -> Path | None:
    return settings.ledger_folder or (store.local / "ledger" if store.local else None)


def _load(
    stack: ExitStack,
    settings: LedgerSettings,
    store: Store,
    baseline: Baseline,
    note: Callable[[list[Entry]], None],
) -> Cursor | None:
    """Read the ledger, if there is one. It stays open until the stack is closed."""

    def take(records: Records) -> None:
        for record in records:
            note(decode(*record)[0])

    if settings.redis is None and settings.ledger_folder is None:
        Registration(store.place, settings.region).refuse_if_elsewhere()
    if not has_ledger(settings, store):
        return None
    cursor = Cursor(stack.enter_context(open_ledger(settings, store, writes=False)), baseline, take)
    for _ in cursor.load():
        pass
    cursor.catch_up()
    return cursor
