"""The guard against publishing an export that is probably a mistake."""

from coview.core.catalogue.export import Export
from coview.core.errors import CorruptReleaseError, InputError, UnavailableError
from coview.indexer.inputs.read import Inputs
from coview.indexer.inputs.settings import CatalogueSettings
from coview.indexer.losses import losses_of
from coview.indexer.staleness import ExportChange, signs_of_age
from coview.storage.ledger.current import ledger_folder, open_ledger
from coview.storage.ledger.registration import Registration
from coview.storage.ledger.settings import LedgerSettings
from coview.storage.releases import ExportOrder, Store


def served_export(store: Store) -> Export | None:
    """None if there is none, or if it is damaged: a new export is the remedy for that."""
    try:
        version = store.exports.current()
        return store.export(version) if version else None
    except CorruptReleaseError:
        return None


def lost_ledger(store: Store) -> str | None:
    """Why no server can start, if the ledger that lay in the store is lost."""
    settings = LedgerSettings()
    try:
        registered = Registration(store.place, settings.region).read()
        folder = ledger_folder(settings, store)
        if registered and folder and registered.folder == str(folder.absolute()):
            open_ledger(settings, store, writes=False).close()
    except UnavailableError as error:
        return f"A server cannot start on this store: {error}"
    return None


def refuse_mistakes(
    store: Store, change: ExportChange, inputs: Inputs, files: CatalogueSettings, flag: str
) -> None:
    """It names every fault at once, since `flag` overrules them all."""
    replaces = store.order_of(inputs.export) is ExportOrder.NEWER
    today, _ = files.clock.local_day(None)
    faults = [*losses_of(change.before.baseline.export, inputs, today, replaces=replaces)]
    faults += signs_of_age(change, files) if replaces else ()
    if faults:
        raise InputError(
            "Nothing was published, because this export:\n"
            + "".join(f"  - {fault}\n" for fault in faults)
            + "Check that every file is given, is whole, and is as new as --as-of says. If all of "
            f"this is right, pass {flag}."
        )
