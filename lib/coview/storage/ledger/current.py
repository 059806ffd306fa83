"""Opening the ledger that the settings name, and reading it once with no server."""

import time
from collections.abc import Callable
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
from coview.storage.ledger.registration import Registration
from coview.storage.ledger.settings import CurrentSettings, LedgerSettings
from coview.storage.ledger.sqlite import SqliteLedger
from coview.storage.ledger.sqlite_guard import DATABASE, TOKEN
from coview.storage.releases import Store


def open_ledger(settings: LedgerSettings, store: Store) -> Ledger:
    if settings.redis is not None:
        from coview.storage.ledger.redis import RedisLedger

        return RedisLedger(settings)
    folder = ledger_folder(settings, store)
    if folder is None:
        raise InputError(
            "a remote store cannot hold the ledger. Give --redis and --kafka to join a region, or "
            "--ledger-folder to keep it on this machine."
        )
    return SqliteLedger(folder, Registration(store.place, settings.region))


def has_ledger(settings: LedgerSettings, store: Store) -> bool:
    """Commands that only read make none, so that they work on a read-only store."""
    folder = ledger_folder(settings, store)
    if settings.redis or (folder and any((folder / name).exists() for name in (DATABASE, TOKEN))):
        return True
    return Registration(store.place, settings.region).read() is not None


def open_current(settings: CurrentSettings) -> Index:
    """The index of the current export and snapshot, with the ledger applied."""
    store, clock = Store(settings.store), settings.clock
    horizon = clock.horizon(settings.horizon_nights)
    live = LiveIndex(open_index(store, *store.current(), clock, horizon))
    _read(settings, store, live.baseline, live.note)
    live.flip(time.time())
    return live.index


def read_catalogue(
    settings: LedgerSettings,
    store: Store,
    export: Export,
    horizon: Horizon,
    row_of: Callable[[str], int | None],
) -> Catalogue:
    """An export, published or not, plus the ledger. `row_of` finds a listing in the export."""
    catalogue = Catalogue(Baseline(export, horizon, row_of))
    _read(settings, store, catalogue.baseline, catalogue.note)
    return catalogue


def ledger_folder(settings: LedgerSettings, store: Store) -> Path | None:
    return settings.ledger_folder or (store.local / "ledger" if store.local else None)


def _read(
    settings: LedgerSettings, store: Store, baseline: Baseline, note: Callable[[list[Entry]], None]
) -> None:
    def take(records: Records) -> None:
        for record in records:
            note(decode(*record)[0])

    if settings.redis is None and settings.ledger_folder is None:
        Registration(store.place, settings.region).refuse_if_elsewhere()
    if has_ledger(settings, store):
        with open_ledger(settings, store) as ledger:
            cursor = Cursor(ledger, baseline, take)
            for _ in cursor.load():
                pass
            cursor.catch_up()
