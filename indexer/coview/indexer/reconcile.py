"""Changing the served export with no training: publishing a fresh one, or rolling back."""

from contextlib import suppress
from dataclasses import dataclass

from coview.core.catalogue.export import Export
from coview.core.errors import InputError, UnavailableError
from coview.indexer.drift import Drift, measure_drift
from coview.indexer.export_guard import refuse_mistakes, served_export
from coview.indexer.inputs.parsing.staging import Progress
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.report import InputReport
from coview.indexer.inputs.settings import ReconcileSettings
from coview.indexer.staleness import compare_exports, row_finder
from coview.storage.ledger.afresh import prepare_new_ledger
from coview.storage.ledger.current import open_ledger, read_catalogue
from coview.storage.ledger.settings import CurrentSettings
from coview.storage.releases import ExportOrder, Store


@dataclass(frozen=True)
class Reconciled:
    export: Export
    # None if a newer export was published while this one was being prepared.
    export_version: str | None
    report: InputReport
    # None if the export that was served is damaged.
    drift: Drift | None
    # Why the ledger is not part of the drift, if it is not.
    ledger_fault: str | None


@dataclass(frozen=True)
class RolledBack:
    version: str
    replaced: str
    # None if the export that was served could not be compared with.
    drift: Drift | None


def reconcile(settings: ReconcileSettings, progress: Progress) -> Reconciled:
    store = Store(settings.store)
    # A store that was never built is most likely a mistyped one.
    served_at_start, _ = store.current()
    with read_inputs(settings.inputs, progress) as inputs:
        export, report = inputs.export, inputs.report
        is_older = store.order_of(export) is ExportOrder.OLDER
        if is_older and store.exports.current() == served_at_start:
            raise InputError(
                f"The export now served began after this one's --as-of, {export.as_of}, so this "
                "one has an earlier cut and was not published. Make a fresh export, or go back "
                "with `coview exports rollback`."
            )
        # Before publishing, since replicas then begin to delete what the old export needs.
        progress("Measuring the drift")
        drift = ledger_fault = None
        if old := served_export(store):
            before, after, ledger_fault = change = compare_exports(settings, old, export)
            if not settings.force:
                refuse_mistakes(store, change, inputs, settings.inputs, "--force")
            drift = measure_drift(before, after, settings.clock.now())

    make_ledger = prepare_new_ledger(settings, store, export) if settings.new_ledger else None
    progress(f"Publishing to {store.place}")
    version = store.publish_export(export)
    if make_ledger:
        make_ledger()
        ledger_fault = "the ledger was lost, and a new one has been started."
    return Reconciled(export, version, report, drift, ledger_fault)


def roll_back_export(settings: CurrentSettings, *, force: bool) -> RolledBack:
    """Serve the export before the current one. Replicas apply the ledger to it afresh."""
    store, horizon = Store(settings.store), settings.clock.horizon(settings.horizon_nights)
    if store.local is None:
        # The ledger is not beside a remote store, so this fails unless the settings name it.
        open_ledger(settings, store).close()
    checked = []

    def check(current: str, earlier: str) -> None:
        target, served = store.export(earlier), served_export(store)
        try:
            after = read_catalogue(settings, store, target, horizon, row_finder(target))
        except UnavailableError as error:
            raise InputError(f"export {earlier} cannot be served again: {error}") from None
        drift = None
        # A served export that is damaged, or that the ledger refuses, cannot be compared with.
        with suppress(UnavailableError):
            if served:
                before = read_catalogue(settings, store, served, horizon, row_finder(served))
                drift = measure_drift(before, after, settings.clock.now(), past_calendar=True)
        if not force:
            _refuse_opening(earlier, drift)
        checked.append(RolledBack(earlier, current, drift))

    store.exports.roll_back(check)
    return checked[-1]


def _refuse_opening(version: str, drift: Drift | None) -> None:
    opening = "nights_opened", "dates_unrestricted", "listings_added"
    if drift and not any(drift.counts[kind] for kind in opening):
        return
    found = "\n".join(drift.lines()) if drift else "The served export cannot be compared with it."
    raise InputError(
        f"rolling back to export {version} may open nights that are booked, so nothing changed.\n"
        f"{found}\nIf the served export is the wrong one, pass --force."
    )
