"""The store: exports and snapshots, each an immutable folder, with a pointer for each kind."""

import json
import re
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from coview.core.catalogue.export import Export
from coview.core.errors import CorruptReleaseError, NotFoundError
from coview.core.parts import Bundle
from coview.stores.folders import FORMAT, MANIFEST, parse_manifest, read_folder, sync, write_folder

_VERSION = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{8}")


class Shelf:
    """The releases of one kind."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._pointer = folder / "current.json"

    def write(self, bundle: Bundle) -> str:
        """Store a release without serving it, and return its version."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder, prefix=".writing-") as scratch:
            draft = Path(scratch) / "release"
            digest = write_folder(draft, bundle)
            version = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{digest[:8]}"
            if not (self.folder / version).exists():
                draft.rename(self.folder / version)
        sync(self.folder)
        return version

    def point_to(self, version: str) -> None:
        self.facts(version)
        with tempfile.TemporaryDirectory(dir=self.folder, prefix=".writing-") as scratch:
            draft = Path(scratch) / self._pointer.name
            draft.write_text(json.dumps({"format": FORMAT, "version": version}))
            sync(draft)
            draft.replace(self._pointer)
        sync(self.folder)

    def current(self) -> str | None:
        try:
            return str(json.loads(self._pointer.read_bytes())["version"])
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError):
            raise CorruptReleaseError(f"{self._pointer} is damaged") from None

    def versions(self) -> list[str]:
        """Oldest first."""
        return sorted(path.name for path in self.folder.glob("*") if _VERSION.fullmatch(path.name))

    def facts(self, version: str) -> dict[str, Any]:
        folder = self._folder(version)
        try:
            return dict(parse_manifest((folder / MANIFEST).read_bytes(), str(folder))["facts"])
        except FileNotFoundError:
            raise CorruptReleaseError(f"{folder} is incomplete: it has no {MANIFEST}") from None

    def read(self, version: str) -> Bundle:
        return read_folder(self._folder(version))

    def _folder(self, version: str) -> Path:
        if not (_VERSION.fullmatch(version) and (self.folder / version).is_dir()):
            raise NotFoundError(f"{self.folder} has no version {version!r}")
        return self.folder / version


class Store:
    def __init__(self, url: str | Path) -> None:
        self.url = str(url)
        self.local: Path | None = Path(url)
        # Local files that can be deleted at any time and made again.
        self.cache = Path(url) / "cache"
        self.exports = Shelf(Path(url) / "exports")
        self.snapshots = Shelf(Path(url) / "snapshots")

    def current(self) -> tuple[str, str]:
        """The versions of the export and the snapshot to serve."""
        export, snapshot = self.exports.current(), self.snapshots.current()
        if export is None or snapshot is None:
            raise NotFoundError(f"{self.url} holds nothing to serve. Run `coview build` first.")
        return export, snapshot

    def publish_export(self, export: Export) -> str | None:
        """Serve an export, unless the current one has a later cut: then return None."""
        self.exports.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.exports.folder / ".lock"):
            current = self.exports.current()
            as_of = self.exports.facts(current)["as_of"] if current else None
            if as_of and (export.as_of is None or export.as_of < datetime.fromisoformat(as_of)):
                return None
            version = self.exports.write(export.to_bundle())
            self.exports.point_to(version)
            return version
