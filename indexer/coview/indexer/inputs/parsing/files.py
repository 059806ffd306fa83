"""From the paths, globs and URLs that the user gave to local files that DuckDB can read."""

import gzip
import io
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from coview.core.errors import InputError

MAX_FILES = 100_000
_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# A URL's password and query, either of which may be a secret.
_SECRETS = re.compile(r"(?<=://)[^/@\s]*@|\?\S*=\S*")


@dataclass(frozen=True)
class File:
    name: str  # As it is shown to the user.
    system: Any
    path: str

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, LocalFileSystem)


def find_files(pattern: str) -> list[File]:
    """The files that a path, folder, glob or URL names, with part-2 before part-10."""
    shown = _SECRETS.sub("", pattern)
    try:
        system, path = fsspec.url_to_fs(pattern)
        if system.isfile(path):
            return [File(shown, system, path)]
        search = system.find if system.isdir(path) else system.glob
        paths = search(path, detail=True)
    except Exception as error:  # Each file system has errors of its own.
        raise InputError(f"{shown}: {_SECRETS.sub('', str(error))}") from None
    # Spark and the like leave _SUCCESS and .crc files beside the data.
    found = [
        path
        for path, facts in paths.items()
        if facts["type"] != "directory" and not Path(path).name.startswith((".", "_"))
    ]
    if not found:
        raise InputError(f"{shown}: no such file. Check the path.")
    if len(found) > MAX_FILES:
        raise InputError(f"{shown}: over {MAX_FILES:,} files. Combine them into fewer.")
    found.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path))
    local = isinstance(system, LocalFileSystem)
    return [File(path if local else system.unstrip_protocol(path), system, path) for path in found]


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == _GZIP


def open_bytes(path: Path) -> IO[bytes]:
    return io.BufferedReader(gzip.open(path)) if is_gzipped(path) else path.open("rb")


@contextmanager
def local_copy(file: File, encoding: str, folder: Path) -> Iterator[Path]:
    """The file on local disk: Parquet, or UTF-8 text that may be gzipped. Copied if need be."""
    fetched, decoded = folder / "fetched", folder / "decoded"
    try:
        path = Path(file.path) if file.is_local else _fetch(file, fetched)
        with open_bytes(path) as stream:
            start = stream.read(4)
            stream.seek(0)
            if start in _WORKBOOKS:
                raise InputError(f"{file.name}: a workbook or zip archive. Save it as CSV.")
            if start == b"PAR1":
                if is_gzipped(path):
                    path = _write(stream, decoded, "wb")
            elif encoding != "utf-8" or start == "\ufeff{".encode():
                codec = "utf-8-sig" if encoding == "utf-8" else encoding
                text = io.TextIOWrapper(stream, codec, newline="")
                path = _write(text, decoded, "w", encoding="utf-8", newline="")
        yield path
    except UnicodeError:
        raise InputError(not_in_encoding(file.name, encoding)) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{file.name}: damaged or cut short ({error}). Export it again.") from None
    finally:
        fetched.unlink(missing_ok=True)
        decoded.unlink(missing_ok=True)


def not_in_encoding(name: str, encoding: str) -> str:
    return (
        f"{name}: not {encoding.upper()} text. Save it as UTF-8, or name its encoding, "
        "as in --encoding cp1252 or --encoding utf-16."
    )


def _fetch(file: File, target: Path) -> Path:
    try:
        file.system.get_file(file.path, str(target))
    except Exception as error:
        raise InputError(f"{file.name}: cannot fetch it: {_SECRETS.sub('', str(error))}") from None
    return target


def _write(stream: IO[Any], target: Path, mode: str, **options: Any) -> Path:
    with target.open(mode, **options) as copy:
        shutil.copyfileobj(stream, copy, 1 << 20)
    return target
