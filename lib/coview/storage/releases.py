"""The store: exports and snapshots, each an immutable folder, with a pointer for each kind."""

import os
import re
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from pathlib import Path
from typing import Any

import xxhash
from filelock import FileLock
from platformdirs import user_cache_path

from coview.core.catalogue.export import Export
from coview.core.days import CLOCK_ERROR
from coview.core.errors import CorruptReleaseError, NotFoundError
from coview.core.ledger.first_reads import with_first_reads
from coview.core.model.snapshot import Snapshot
from coview.core.parts import Bundle
from coview.storage.folders import MANIFEST, parse_manifest, read_folder, sync, write_folder
from coview.storage.locations import Place, RemotePlace, draft_in, place_at, remove_abandoned_drafts
from coview.storage.pointer import Pointer, Position

_VERSION = re.compile(r"\d{8}T\d{6}Z-\d{3}[0-9a-f]{8}")
_TIME = "%Y%m%dT%H%M%SZ"
_REMEMBERED = 100
_DOWNLOADS_KEPT = 2
# A release that was never served may be waiting for its writer to point to it.
UNPUBLISHED_GRACE = timedelta(days=1)


def written_at(version: str) -> datetime:
    return datetime.strptime(version.partition("-")[0], _TIME).replace(tzinfo=UTC)


class ExportOrder(Enum):
    NEWER = auto()
    OLDER = auto()
    # The served export says when it began, and this one does not.
    UNKNOWN = auto()


class Shelf:
    """The releases of one kind."""

    def __init__(self, place: Place, downloads: Path) -> None:
        self.place = place
        # Where the releases are on this machine.
        self.folder = place.local or downloads
        self._pointer = Pointer(place / "pointer")

    def write(self, bundle: Bundle) -> str:
        """Store a release without serving it, and return its version."""
        with draft_in(self.folder) as draft:
            digest = write_folder(draft, bundle)
            now = datetime.now(UTC)
            version = f"{now:{_TIME}}-{now.microsecond // 1000:03d}{digest[:8]}"
            if isinstance(self.place, RemotePlace):
                for file in sorted(draft.iterdir(), key=lambda file: file.name == MANIFEST):
                    self.place.upload(file, f"{version}/{file.name}")
            elif not (self.folder / version).exists():
                draft.rename(self.folder / version)
                sync(self.folder)
        return version

    def read(self, version: str, *, verify: bool = True) -> Bundle:
        """Verify a release and map it. A download is always verified."""
        manifest = self._manifest(version)
        if isinstance(self.place, RemotePlace):
            return self._read_copy(self.place, version, [*manifest["files"], MANIFEST])
        return read_folder(self.folder / version, verify=verify)

    def facts(self, version: str) -> dict[str, Any]:
        return dict(self._manifest(version)["facts"])

    def digest(self, version: str) -> str:
        """Of all that a release holds."""
        return str(self._manifest(version)["digest"])

    def versions(self) -> list[str]:
        """Oldest first."""
        return [name for name in self.place.names() if _VERSION.fullmatch(name)]

    def current(self) -> str | None:
        return self.position().version

    def last_sound(self, read: Callable[[str], object]) -> str | None:
        """The current release, or else the last before it, that `read` does not find damaged."""
        at = self.position()
        for version in filter(None, (at.version, *reversed(at.earlier))):
            with suppress(CorruptReleaseError, NotFoundError):
                read(version)
                return version
        return None

    def position(self) -> Position:
        return self._pointer.read()

    def point_to(self, version: str, allowed: Callable[[], bool] = lambda: True) -> bool:
        """Serve a release, if it is `allowed` to replace the one served at that very moment."""

        def decide(at: Position) -> Position | None:
            if version in at.pruned:
                raise NotFoundError(f"{version} has been pruned")
            self._manifest(version)
            if not allowed():
                return None
            earlier = [each for each in (*at.earlier, at.version) if each and each != version]
            withdrawn = tuple(each for each in at.withdrawn if each != version)
            return Position(version, tuple(earlier[-_REMEMBERED:]), withdrawn, at.pruned)

        return self._pointer.move(decide) is not None

    def roll_back(self, check: Callable[[str, str], object] = lambda *_: None) -> str:
        """Serve the release that the current one replaced, and return its version.

        `check` is given the current version and that one, and raises to refuse the move.
        """

        def decide(at: Position) -> Position:
            if at.version is None or not at.earlier:
                raise NotFoundError(f"{self.place} has no earlier release to roll back to")
            self.read(at.earlier[-1])
            check(at.version, at.earlier[-1])
            withdrawn = (*at.withdrawn, at.version)[-_REMEMBERED:]
            return Position(at.earlier[-1], at.earlier[:-1], withdrawn, at.pruned)

        moved = self._pointer.move(decide)
        assert moved is not None and moved.version is not None
        return moved.version

    def prunable(
        self, keep: int, spared: Collection[str] = (), at: Position | None = None
    ) -> list[str]:
        """All but the last `keep` served, two at least, and what may still be being published."""
        at = at or self.position()
        kept = {at.version, *spared, *at.earlier[-max(keep - 1, 1) :]}
        finished = {*at.earlier, *at.withdrawn, *at.pruned}
        abandoned = datetime.now(UTC) - UNPUBLISHED_GRACE
        return [
            version
            for version in self.versions()
            if version not in kept and (version in finished or written_at(version) < abandoned)
        ]

    def prune(self, keep: int, spared: Collection[str] = ()) -> list[str]:
        """Remove what is `prunable`, and return its versions."""

        # Announced in the pointer first, so that a promotion at the same moment wins or fails.
        def decide(at: Position) -> Position | None:
            if not (doomed := self.prunable(keep, spared, at)):
                return None
            earlier = tuple(each for each in at.earlier if each not in doomed)
            withdrawn = tuple(each for each in at.withdrawn if each not in doomed)
            return Position(at.version, earlier, withdrawn, tuple(doomed))

        moved = self._pointer.move(decide)
        pruned = list(moved.pruned) if moved else []
        for version in pruned:
            self.place.remove(version)
        remove_abandoned_drafts(self.folder)
        return pruned

    def _manifest(self, version: str) -> dict[str, Any]:
        where = f"{self.place}/{version}"
        if _VERSION.fullmatch(version):
            try:
                return parse_manifest(self.place.read(f"{version}/{MANIFEST}"), where)
            except FileNotFoundError:
                if version in self.versions():
                    fault = f"{where} is incomplete: it has no {MANIFEST}"
                    raise CorruptReleaseError(fault) from None
        raise NotFoundError(f"{self.place} has no version {version!r}")

    def _read_copy(self, place: RemotePlace, version: str, files: list[str]) -> Bundle:
        """Download once for all the workers of this machine."""
        copy = self.folder / version
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            try:
                if not copy.exists():
                    self._forget_downloads()
                    with draft_in(self.folder) as draft:
                        draft.mkdir()
                        for name in files:
                            place.download(f"{version}/{name}", draft / name)
                        draft.rename(copy)
                copy.touch()
                return read_folder(copy)
            except (CorruptReleaseError, FileNotFoundError) as error:
                # The next attempt downloads it again, in case the damage is only in the copy.
                shutil.rmtree(copy, ignore_errors=True)
                raise CorruptReleaseError(f"{place}/{version} is damaged: {error}") from None

    def _forget_downloads(self) -> None:
        copies = [path for path in self.folder.iterdir() if _VERSION.fullmatch(path.name)]
        for copy in sorted(copies, key=os.path.getmtime)[:-_DOWNLOADS_KEPT]:
            shutil.rmtree(copy)


class Store:
    """A folder, or an fsspec URL such as s3://bucket/prefix."""

    def __init__(self, url: str | Path) -> None:
        self.place = place_at(url)
        self.url = str(url)
        self.local = self.place.local
        # Local files that can be deleted at any time and made again.
        self.cache = _cache_of(self.place)
        self.exports = Shelf(self.place / "exports", self.cache / "exports")
        self.snapshots = Shelf(self.place / "snapshots", self.cache / "snapshots")

    def current(self) -> tuple[str, str]:
        """The versions of the export and the snapshot to serve."""
        export, snapshot = self.exports.current(), self.snapshots.current()
        if export is None or snapshot is None:
            raise NotFoundError(f"{self.place} holds nothing to serve. Run `coview build` first.")
        return export, snapshot

    def export(self, version: str | None = None) -> Export:
        """Verified. By default, the one to serve."""
        return Export.from_bundle(self.exports.read(version or self.current()[0]))

    def snapshot(self, version: str | None = None) -> Snapshot:
        """Verified. By default, the one to serve."""
        return Snapshot.from_bundle(self.snapshots.read(version or self.current()[1]))

    def order_of(self, export: Export) -> ExportOrder:
        """Whether an export is newer than the one that is served."""
        # A new export is the remedy for a damaged one.
        served = self.exports.last_sound(self.exports.facts)
        if served is None:
            return ExportOrder.NEWER
        facts = self.exports.facts(served)
        read_at = datetime.fromisoformat(facts["read_at"])
        if not facts["as_of"]:
            overtaken = export.as_of is None and export.read_at < read_at <= datetime.now(UTC)
            return ExportOrder.OLDER if overtaken else ExportOrder.NEWER
        as_of = datetime.fromisoformat(facts["as_of"])
        # 0.1.0 accepted a time in the future, which must not hold back the exports that follow.
        if (export.as_of or export.read_at) < min(as_of, read_at) and as_of < read_at + CLOCK_ERROR:
            return ExportOrder.OLDER
        return ExportOrder.NEWER if export.as_of else ExportOrder.UNKNOWN

    def publish_export(self, export: Export) -> str | None:
        """Serve an export and return its version, if it is known to be the newest."""

        def is_newest() -> bool:
            return self.order_of(export) is ExportOrder.NEWER

        if not is_newest():
            return None
        if not export.as_of and (served := self.exports.current()):
            with suppress(CorruptReleaseError, NotFoundError):
                export = with_first_reads(export, self.export(served))
        version = self.exports.write(export.to_bundle())
        if self.exports.point_to(version, is_newest):
            return version
        self.exports.place.remove(version)
        return None


def _cache_of(place: Place) -> Path:
    if place.local and (os.access(place.local, os.W_OK) or not place.local.exists()):
        return place.local / "cache"
    name = xxhash.xxh3_64_hexdigest(place.url.encode())
    return user_cache_path("coview") / "stores" / name
