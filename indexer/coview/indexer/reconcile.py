"""Reconciling: publish a fresh export, with no training, and measure the drift."""

from collections.abc import Callable
from dataclasses import dataclass

from coview.core.catalogue.export import Export
from coview.core.errors import InputError, UnavailableError
from coview.core.index.ids import MISSING, IdTable, Texts
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.catalogue import Catalogue
from coview.indexer.drift import Drift, measure_drift
from coview.indexer.inputs.parsing.staging import Progress
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.report import Report
from coview.indexer.inputs.settings import ReconcileSettings
from coview.indexer.losses import refuse_great_loss, served_export
from coview.storage.ledger.current import read_catalogue
from coview.storage.releases import Store


@dataclass(frozen=True)
class Reconciled:
    export: Export
    export_version: str
    report: Report
    # None if the export that was served is damaged.
    drift: Drift | None
    # Why the ledger is not part of the drift, if it is not.
    ledger_fault: str | None


def reconcile(settings: ReconcileSettings, progress: Progress) -> Reconciled:
    store = Store(settings.store)
    store.current()  # A store that was never built is most likely a mistyped one.
    with read_inputs(settings, progress) as inputs:
        export, report = inputs.export, inputs.report
    old = served_export(store)
    if not settings.force:
        refuse_great_loss(old, export, settings.clock)

    # Before publishing, since replicas then begin to delete what the old export needs.
    progress("Measuring the drift")
    drift, ledger_fault = _drift(settings, store, old, export) if old else (None, None)
    progress(f"Publishing to {store.place}")
    version = store.publish_export(export, force=settings.force)
    if version is None:
        raise InputError(
            f"The export now served began after this one's --as-of, {export.as_of}, so it has "
            "an earlier cut and was not published. Make a fresh export. If the served one's "
            "--as-of is in the future by mistake, pass --force."
        )
    return Reconciled(export, version, report, drift, ledger_fault)


def _drift(
    settings: ReconcileSettings, store: Store, old: Export, new: Export
) -> tuple[Drift, str | None]:
    horizon, fault = settings.clock.horizon(settings.horizon_nights), None
    sides = [(export, horizon, _row_finder(export)) for export in (old, new)]
    try:
        before, after = (read_catalogue(settings, store, *side) for side in sides)
    except (UnavailableError, InputError) as error:
        # A region that refuses to serve may be waiting for this very export, so it goes ahead.
        before, after = (Catalogue(Baseline(*side)) for side in sides)
        fault = str(error)
    return measure_drift(before, after, settings.clock.now()), fault


def _row_finder(export: Export) -> Callable[[str], int | None]:
    ids = IdTable(Texts.of(export.listings["listing_id"]))
    return lambda listing_id: None if (row := ids.row(listing_id)) == MISSING else row
