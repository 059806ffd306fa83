"""The guard against publishing an export that is probably a mistake."""

from coview.core.catalogue.export import Export
from coview.core.errors import CorruptReleaseError, InputError
from coview.indexer.inputs.read import Inputs
from coview.indexer.inputs.settings import CatalogueSettings
from coview.indexer.losses import losses_of
from coview.indexer.staleness import ExportChange, signs_of_age
from coview.storage.releases import ExportOrder, Store


def served_export(store: Store) -> Export | None:
    """None if there is none, or if it is damaged: a new export is the remedy for that."""
    try:
        version = store.exports.current()
        return Export.from_bundle(store.exports.read(version)) if version else None
    except CorruptReleaseError:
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
