"""Opening an index. The join is cached on disk and mapped, so that workers share its memory."""

import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from filelock import FileLock

from coview.core.catalogue.export import Export
from coview.core.days import Clock, Horizon
from coview.core.errors import CorruptReleaseError, UnavailableError
from coview.core.index.index import Index
from coview.core.index.join import LAYOUT, join
from coview.core.model.snapshot import Snapshot
from coview.core.parts import Bundle
from coview.stores.folders import read_folder, write_folder
from coview.stores.releases import Store

# The one being served, and one to roll back to or to hold beside it.
_KEPT = 3
# A smaller join is over before another process would have started.
_SMALL_JOIN = 20_000


def open_index(
    store: Store,
    export_version: str,
    snapshot_version: str,
    clock: Clock,
    horizon: Horizon,
    *,
    apart: bool = False,
) -> Index:
    """A fresh index of the export alone, with no event applied.

    `apart` joins in another process, at low priority, so that this one can go on serving.
    """
    joins = store.cache / "joins"
    joins.mkdir(parents=True, exist_ok=True)
    digests = store.exports.digest(export_version), store.snapshots.digest(snapshot_version)
    key = "-".join(map(str, (*digests, *horizon, LAYOUT)))
    with FileLock(joins / ".lock"):
        joined = _cached(joins / key)
        if joined is None:
            apart = apart and store.exports.facts(export_version)["listings"] > _SMALL_JOIN
            arguments = store, export_version, snapshot_version, clock, horizon, joins / key
            (_join_apart if apart else _join)(*arguments)
            joined = read_folder(joins / key)
        (joins / key).touch()
        # A process that has mapped a deleted join keeps it.
        for old in sorted(joins.glob("[!.]*"), key=lambda path: path.stat().st_mtime)[:-_KEPT]:
            shutil.rmtree(old)
    # Mapped afresh, so that only the pages that are served count as this process's memory. A join
    # under these digests shows that the snapshot's parts are of one build.
    export = Export.from_bundle(store.exports.read(export_version))
    snapshot = Snapshot.from_bundle(store.snapshots.read(snapshot_version), checked=True)
    return Index(export, snapshot, joined, clock, export_version, snapshot_version)


def last_sound(store: Store) -> tuple[str, str]:
    """The export and the snapshot that were last served and are whole, or else the current ones."""
    exports, snapshots = store.exports, store.snapshots
    export = exports.last_sound(lambda version: Export.from_bundle(exports.read(version)))
    snapshot = snapshots.last_sound(lambda version: Snapshot.from_bundle(snapshots.read(version)))
    return (export, snapshot) if export and snapshot else store.current()


def _cached(folder: Path) -> Bundle | None:
    try:
        return read_folder(folder)
    except CorruptReleaseError:
        shutil.rmtree(folder, ignore_errors=True)
        return None


def _join_apart(*arguments: object) -> None:
    spawn = multiprocessing.get_context("spawn")
    try:
        with ProcessPoolExecutor(1, spawn, initializer=os.nice, initargs=(19,)) as pool:
            pool.submit(_join, *arguments).result()  # type: ignore[arg-type]
    except BrokenProcessPool:
        raise UnavailableError("the process joining the releases died; is memory short?") from None


def _join(
    store: Store, export: str, snapshot: str, clock: Clock, horizon: Horizon, folder: Path
) -> None:
    releases = (
        Export.from_bundle(store.exports.read(export)),
        Snapshot.from_bundle(store.snapshots.read(snapshot)),
    )
    write_folder(folder, join(*releases, clock, horizon), durable=False)
