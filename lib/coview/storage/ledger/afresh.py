"""Starting afresh, from a new export, after the SQLite ledger was lost."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from coview.core.catalogue.export import Export
from coview.core.errors import InputError
from coview.core.ledger.retirement import LOST_UNTIL
from coview.storage.ledger.current import ledger_folder
from coview.storage.ledger.ledger import Revision
from coview.storage.ledger.registration import LostLedgerError, Registration
from coview.storage.ledger.settings import LedgerSettings
from coview.storage.ledger.sqlite import SqliteLedger
from coview.storage.ledger.sqlite_guard import DATABASE_FILES, TOKEN
from coview.storage.releases import Store


def prepare_new_ledger(
    settings: LedgerSettings, store: Store, export: Export
) -> Callable[[], None]:
    """Refuse unless the ledger is lost and the export is newer than it.

    Returns what makes the new ledger. Call that once the export is published.
    """
    folder, registration = (
        ledger_folder(settings, store),
        Registration(store.place, settings.region),
    )
    if settings.redis is not None or folder is None:
        raise InputError("--new-ledger is for a ledger in SQLite. Redis refills from Kafka.")
    lost = registration.read()
    for place in [folder, *([Path(lost.folder)] if lost else [])]:
        with suppress(LostLedgerError), SqliteLedger(place, registration) as ledger:
            ledger.check_pages()
            named = "" if place == folder else f", and give --ledger-folder {place}"
            raise InputError(f"The ledger in {place} is intact, so leave out --new-ledger{named}.")
    assert export.as_of is not None and export.cut is not None
    if lost and export.as_of.timestamp() < math.floor(lost.at):
        moment = datetime.fromtimestamp(lost.at, UTC).isoformat(timespec="seconds")
        raise InputError(
            f"The lost ledger took events until {moment}, which an export of {export.as_of} may "
            "lack. Make a new export."
        )
    # No earlier export can be served again, since it would need the lost events.
    marks = {LOST_UNTIL: math.nextafter(export.cut.timestamp(), 0)}

    def make() -> None:
        aside = folder / f"lost-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
        for name in (*DATABASE_FILES, TOKEN):
            if (folder / name).exists():
                aside.mkdir(exist_ok=True)
                (folder / name).rename(aside / name)
        registration.remove()
        with SqliteLedger(folder, registration) as ledger:
            ledger.revise([LOST_UNTIL], lambda *_: Revision(None, marks))

    return make
