"""A build: read the user's tables, learn, pass the gate, and publish."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from coview.core.catalogue.export import Export
from coview.core.errors import CorruptReleaseError, CoviewError, InputError, NotFoundError
from coview.core.model.snapshot import Snapshot
from coview.indexer.content.embeddings import embed_listings
from coview.indexer.export_guard import lost_ledger, refuse_mistakes, served_export
from coview.indexer.feed import with_feed
from coview.indexer.gate import Gate, Verdict, judge_finished
from coview.indexer.inputs.read import Inputs, read_inputs
from coview.indexer.inputs.report import InputReport
from coview.indexer.preparer import LocalPreparer, LogPreparer
from coview.indexer.score.reviews import review_terms
from coview.indexer.score.terms import TrainingJob
from coview.indexer.settings import BuildSettings
from coview.indexer.staleness import compare_exports
from coview.indexer.training.train import RehearsalResults, learn, rehearse
from coview.storage.indexes import open_index
from coview.storage.ledger.settings import CurrentSettings
from coview.storage.locations import place_at
from coview.storage.maps import give_back_memory, giving_back_pages
from coview.storage.releases import ExportOrder, Store
from coview.storage.settings import IndexSettings

# Of more listings than this, the join is most of a server's start.
_SLOW_JOIN = 400_000


@dataclass(frozen=True)
class Built:
    report: InputReport
    session_counts: dict[str, int]
    gate: Verdict
    export: Export
    # None if the served export stays.
    export_version: str | None
    export_order: ExportOrder
    # None if the gate refused it.
    snapshot: Snapshot | None
    snapshot_version: str | None

    def refusals(self) -> list[str]:
        """Why it failed to publish what it was asked to, if it did."""
        found = []
        if self.snapshot is None:
            found.append(
                "the gate refused the new model, and the served snapshot stays: "
                f"{self.gate.reason}. Check the interactions, or pass --force to publish it anyway."
            )
        if not self.export_version and self.export_order is not ExportOrder.OLDER:
            found.append(
                "the export was not published, because the served one has an --as-of and this one "
                "may be older. Pass --as-of, the time when this export began."
            )
        return found


def build(settings: BuildSettings, progress: Callable[[str], None] = lambda _: None) -> Built:
    """No pointer moves until all is learned and written, so a failed build changes nothing."""

    def stage(name: str) -> None:
        give_back_memory()
        progress(name)

    # Before hours of training, not after.
    if folder := place_at(settings.store).local:
        _refuse_unwritable(folder)
    with giving_back_pages(), _preparer(settings, stage) as preparer:
        built = _build(settings, preparer, stage)
    if built.export.listings.num_rows > _SLOW_JOIN:
        _join_ahead(settings, stage)
    return built


def _refuse_unwritable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"--store: {existing} is not a folder that you may write to.")


def _preparer(
    settings: BuildSettings, progress: Callable[[str], None]
) -> AbstractContextManager[LogPreparer]:
    if settings.dask.scheduler is None:
        return nullcontext(LocalPreparer(settings, progress))
    from coview.indexer.distributed.preparer import on_cluster

    return on_cluster(settings, progress)


def _build(
    settings: BuildSettings, preparer: LogPreparer, progress: Callable[[str], None]
) -> Built:
    store = Store(settings.store)
    with read_inputs(preparer.read_here, progress) as inputs:
        export = inputs.export
        if not (settings.force or settings.force_export):
            _guard_export(settings, store, inputs)
        if fault := lost_ledger(store):
            inputs.report.warnings.append(fault)
        if store.order_of(export) is ExportOrder.UNKNOWN:
            progress("The served export has an --as-of. With none, this one cannot replace it.")
        embeddings = embed_listings(
            export.listings, inputs.reviews, inputs.embeddings, settings.encoders, progress
        )
        reviews = review_terms(export.listings, inputs.reviews)
        sessions, pages, counts, report, count_whole_log = preparer.prepare(inputs)
    del inputs

    job = TrainingJob(
        export.listings,
        settings.training,
        progress,
        embeddings,
        preparer.workers,
        count_whole_log,
        pages,
        reviews,
    )
    gate = Gate(job, sessions, _served(store, progress))
    rehearsal = rehearse(job, sessions, gate.cut)
    rehearsed = RehearsalResults.of(job, sessions, rehearsal) if rehearsal else None
    verdict = gate.judge(rehearsal, rehearsed)
    # The two older models are the largest things in memory.
    del gate, rehearsal

    snapshot = version = None
    if verdict.outcome != "refused" or settings.force:
        snapshot = with_feed(learn(job, sessions, rehearsed), export, sessions)
        verdict = judge_finished(job, sessions, snapshot, rehearsed) or verdict
        facts: dict[str, Any] = {"gate": asdict(verdict), "preparation": counts}
        snapshot = replace(snapshot, facts=snapshot.facts | facts)
    if verdict.outcome == "refused" and not settings.force:
        snapshot = None
    del job, sessions, pages, rehearsed
    progress(f"Publishing to {store.place}")
    if snapshot is not None:
        version = store.snapshots.write(snapshot.to_bundle())
    export_version = store.publish_export(export)
    if version is not None:
        store.snapshots.point_to(version)
    order = ExportOrder.NEWER if export_version else store.order_of(export)
    return Built(report, counts, verdict, export, export_version, order, snapshot, version)


def _guard_export(settings: BuildSettings, store: Store, inputs: Inputs) -> None:
    """A build is not told of a region's ledger, so it reads only one that lies in the store."""
    if served := served_export(store):
        current = CurrentSettings(store=settings.store, today=settings.today)
        change = compare_exports(current, served, inputs.export)
        refuse_mistakes(store, change, inputs, settings.inputs, "--force-export")


def _join_ahead(settings: BuildSettings, progress: Callable[[str], None]) -> None:
    """So that a server on this machine finds the join made, and starts at once."""
    store, clock = Store(settings.store), settings.clock
    if store.local is not None:
        progress("Joining the export and the snapshot")
        nights = IndexSettings(store=settings.store).horizon_nights
        # The releases are published, and a server can join them for itself.
        with suppress(CoviewError, OSError):
            open_index(store, *store.current(), clock, clock.horizon(nights))


def _served(store: Store, progress: Callable[[str], None]) -> Snapshot | None:
    version = store.snapshots.current()
    try:
        return store.snapshot(version) if version else None
    except (CorruptReleaseError, NotFoundError) as error:
        # Building again is the remedy for a damaged snapshot, so it must not stand in the way.
        progress(f"The served snapshot cannot be compared with: {error}")
        return None
