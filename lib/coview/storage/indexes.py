"""Opening an index. The join is cached on disk and mapped, so that workers share its memory."""

import multiprocessing
import shutil
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from coview.core.catalogue.export import Export
from coview.core.days import Clock, Horizon
from coview.core.errors import CorruptReleaseError, UnavailableError
from coview.core.index.index import Index
from coview.core.index.join import LAYOUT, JoinedColumn, join
from coview.core.index.layout import IndexColumn
from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array, Bundle
from coview.runtime.running import schedule_as
from coview.storage.folders import read_folder, sync, write_folder
from coview.storage.locations import draft_in, remove_abandoned_drafts
from coview.storage.maps import cache_in_huge_pages, giving_back_pages, map_file
from coview.storage.releases import Store

# The one being served, and two to roll back to or to hold beside it.
_KEPT = 3
# A smaller join is over before another process would have started.
_SMALL_JOIN = 20_000
# Several times what the join of five million listings takes.
_IDLE_SECONDS = 60
_GIVE_BACK_SECONDS = 0.05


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
        # Joining verifies both releases, and need not be followed by another pass over them.
        verify = joined is not None
        if joined is None:
            apart = apart and store.exports.facts(export_version)["listings"] > _SMALL_JOIN
            arguments = store, export_version, snapshot_version, clock, horizon, joins / key
            (_join_apart if apart else _join)(*arguments)
            joined = read_folder(joins / key, verify=False)
        (joins / key).touch()
        # A process that has mapped a deleted join keeps it.
        for old in sorted(joins.glob("[!.]*"), key=lambda path: path.stat().st_mtime)[:-_KEPT]:
            shutil.rmtree(old)
    # Mapped afresh, so that only the pages that are served count as this process's memory. A join
    # under these digests shows that the snapshot's parts are of one build.
    export = Export.from_bundle(store.exports.read(export_version, verify=verify))
    snapshot = Snapshot.from_bundle(
        store.snapshots.read(snapshot_version, verify=verify), checked=True
    )
    return Index(export, snapshot, joined, clock, export_version, snapshot_version)


def last_sound(store: Store) -> tuple[str, str]:
    """The export and the snapshot that were last served and are whole, or else the current ones."""
    export = store.exports.last_sound(store.export)
    snapshot = store.snapshots.last_sound(store.snapshot)
    return (export, snapshot) if export and snapshot else store.current()


def _cached(folder: Path) -> Bundle | None:
    for file in folder.glob("*.npy"):
        cache_in_huge_pages(file)
    try:
        return read_folder(folder)
    except CorruptReleaseError:
        shutil.rmtree(folder, ignore_errors=True)
        return None


def _join_apart(*arguments: Any) -> None:
    """In time that requests leave idle. A server that has none must still swap in the end."""
    spawn = multiprocessing.get_context("spawn")
    for patience in _IDLE_SECONDS, None:
        ours, theirs = spawn.Pipe(duplex=False)
        process = spawn.Process(target=_join_and_tell, args=(theirs, *arguments), daemon=True)
        process.start()
        theirs.close()
        # From here, so that even its imports give way.
        if patience and process.pid:
            schedule_as("SCHED_IDLE", process.pid)
        try:
            if ours.poll(patience):
                if error := ours.recv():
                    raise error
                return
        except EOFError:
            fault = "the process joining the releases died; is memory short?"
            raise UnavailableError(fault) from None
        finally:
            process.kill()
            process.join()
            ours.close()


def _join_and_tell(pipe: Connection, *arguments: Any) -> None:
    try:
        _join(*arguments)
        # Otherwise the kernel writes it all at once later, at a priority that delays requests.
        for file in arguments[-1].iterdir():
            sync(file)
    except Exception as error:
        pipe.send(error)
    else:
        pipe.send(None)


def _join(
    store: Store, export: str, snapshot: str, clock: Clock, horizon: Horizon, folder: Path
) -> None:
    bundles = store.exports.read(export), store.snapshots.read(snapshot)
    remove_abandoned_drafts(folder.parent)
    # The child of a killed server holds no lock, and must not write over what the next has mapped.
    with (
        giving_back_pages(_GIVE_BACK_SECONDS, bundles),
        draft_in(folder.parent) as draft,
    ):
        releases = Export.from_bundle(bundles[0]), Snapshot.from_bundle(bundles[1])
        paths = (draft.with_name(str(number)) for number in count())
        joined = join(*releases, clock, horizon, lambda column: _OnDisk(column, next(paths)))
        write_folder(draft, joined, durable=False)
        # A network file system cannot delete what is still mapped.
        del joined
        if not folder.exists():
            draft.rename(folder)


class _OnDisk(JoinedColumn):
    """So that a join holds one market in memory, beside the index that is being served."""

    def __init__(self, column: IndexColumn, path: Path) -> None:
        self._column, self._path = column, path
        path.touch()

    def append(self, values: Array) -> None:
        with self._path.open("ab") as file:
            values.tofile(file)

    def whole(self) -> Array:
        content = map_file(self._path) if self._path.stat().st_size else b""
        return np.frombuffer(content, self._column.dtype)
