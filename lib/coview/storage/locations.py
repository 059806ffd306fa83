"""A folder on local disk or in object storage, in which a file appears whole or not at all."""

import os
import re
import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock

from coview.core.errors import InputError, UnavailableError
from coview.storage.folders import sync

_DRAFT = ".writing-"
_DRAFT_SECONDS = 86_400
_CREATE_ATTEMPTS = 5


class Place(ABC):
    """Names are relative, with slashes. A file that is not there raises FileNotFoundError."""

    url: str
    # The folder itself, when it is on this machine.
    local: Path | None = None

    def __str__(self) -> str:
        return re.sub(r"://[^/]*@", "://", self.url)

    @property
    def absolute(self) -> str:
        """The same from any working folder, and with no credentials."""
        return str(self.local.resolve() if self.local else self)

    def __truediv__(self, name: str) -> "Place":
        return place_at(f"{self.url.rstrip('/')}/{name}")

    @abstractmethod
    def names(self) -> list[str]:
        """The files and folders directly inside, sorted."""

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    @abstractmethod
    def open(self, name: str) -> AbstractContextManager[BinaryIO]:
        """For reading parts of a file."""

    @abstractmethod
    def write(self, name: str, content: bytes) -> None: ...

    @abstractmethod
    def create(self, name: str, content: bytes) -> bool:
        """Write a file unless it exists. Of writers with different content, one gets True."""

    @abstractmethod
    def remove(self, name: str) -> None:
        """Remove a file or a folder, if it is there."""

    def locked(self, name: str) -> AbstractContextManager[object]:
        """Keep out the other processes of this machine. Object storage has no locks."""
        if self.local is None:
            return nullcontext()
        self.local.mkdir(parents=True, exist_ok=True)
        return FileLock(self.local / f".{name}.lock")


def place_at(url: str | Path) -> Place:
    url = str(url).removeprefix("file://")
    return RemotePlace(url) if "://" in url else LocalPlace(Path(url).expanduser())


class LocalPlace(Place):
    local: Path

    def __init__(self, folder: Path) -> None:
        self.url, self.local = str(folder), folder

    def names(self) -> list[str]:
        return sorted(path.name for path in self.local.glob("*"))

    def read(self, name: str) -> bytes:
        return (self.local / name).read_bytes()

    def open(self, name: str) -> BinaryIO:
        return (self.local / name).open("rb")

    def write(self, name: str, content: bytes) -> None:
        path = self.local / name
        with draft_in(path.parent) as draft:
            draft.write_bytes(content)
            sync(draft)
            draft.replace(path)
        sync(path.parent)

    def create(self, name: str, content: bytes) -> bool:
        with self.locked("create"):
            if (self.local / name).exists():
                return False
            self.write(name, content)
            return True

    def remove(self, name: str) -> None:
        path = self.local / name
        with suppress(FileNotFoundError):
            (shutil.rmtree if path.is_dir() else os.unlink)(path)


class RemotePlace(Place):
    """An fsspec URL. S3's endpoint and credentials come from the standard AWS_* variables."""

    def __init__(self, url: str) -> None:
        self.url = url

    def names(self) -> list[str]:
        with suppress(FileNotFoundError), self._reach("") as (files, path):
            inside = (name.rstrip("/") for name in files.ls(path, detail=False))
            return sorted({name.rpartition("/")[2] for name in inside if name != path})
        return []

    def read(self, name: str) -> bytes:
        with self._reach(name) as (files, path):
            return bytes(files.cat_file(path))

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        with self._reach(name) as (files, path), files.open(path, cache_type="none") as file:
            yield file

    def write(self, name: str, content: bytes) -> None:
        with self._reach(name) as (files, path):
            files.pipe_file(path, content)

    def create(self, name: str, content: bytes) -> bool:
        for _ in range(_CREATE_ATTEMPTS):
            with self._reach(name) as (files, path):
                try:
                    files.pipe_file(path, content, mode="create")
                    return True
                except OSError as error:
                    fault = error
                # Servers word a lost race in different ways, and a write that was resent loses to
                # itself. What is stored tells.
                with suppress(FileNotFoundError):
                    return bool(files.cat_file(path) == content)
            time.sleep(0.2)
        raise UnavailableError(f"cannot write to {self}: {fault}")

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), self._reach(name) as (files, path):
            files.rm(path, recursive=True)
            # Servers that have real folders go on listing an empty one.
            files.rm_file(f"{path}/")

    def upload(self, file: Path, name: str) -> None:
        with self._reach(name) as (files, path):
            files.put_file(str(file), path)

    def download(self, name: str, file: Path) -> None:
        with self._reach(name) as (files, path):
            files.get_file(path, str(file))

    @contextmanager
    def _reach(self, name: str) -> Iterator[tuple[Any, str]]:
        from fsspec.core import url_to_fs

        try:
            files, root = url_to_fs(self.url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(f"cannot open {self}: {error}. For S3, install coview[s3].") from None
        try:
            yield files, f"{root}/{name}".rstrip("/")
        except FileNotFoundError:
            raise
        except Exception as error:
            # Each storage library has its own faults, with no common base.
            raise UnavailableError(f"cannot use {self}: {error}") from error


def remove_abandoned_drafts(folder: Path) -> None:
    """Those of writers that died."""
    for draft in folder.glob(f"{_DRAFT}*"):
        with suppress(FileNotFoundError):
            if draft.stat().st_mtime < time.time() - _DRAFT_SECONDS:
                shutil.rmtree(draft)


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """A path to write and then rename into `folder`. It is removed if it is still there."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=_DRAFT) as scratch:
        yield Path(scratch) / "draft"
