"""From the paths, globs and URLs that the user gave to local files that DuckDB can read."""

import gzip
import io
import lzma
import re
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import fsspec
import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem

from coview.core.errors import InputError
from coview.indexer.inputs.parsing.folders import is_passed_over, looks_like_a_table, table_format

MAX_FILES = 100_000
_GZIP = b"\x1f\x8b"
# The other kinds of compression, by how their files start.
_CODECS = {
    rb"\x28\xb5\x2f\xfd": "zstd",
    rb"BZh\d1AY&SY": "bz2",
    rb"\x04\x22\x4d\x18": "lz4",
    rb"\xfd7zXZ": "xz",
}
_OTHER_FORMATS = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or zip archive. Save it as CSV",
    rb"7z\xbc\xaf|Rar!\x1a|.{256}\0ustar": "a compressed archive. Unpack it",
    rb"\xff\x06\0\0sNaPpY|\x1f\x9d": "compressed with snappy or compress. Unpack it",
    rb"Obj\x01|ORC[^\w ,;|]|ARROW1": "Avro, ORC or Arrow. Export it as Parquet",
    rb"SQLite format 3": "a SQLite database. Read it with --database sqlite:///FILE and [queries]",
}
# A URL's password and query, either of which may be a secret.
_SECRETS = re.compile(r"(?<=://)[^/@\s]*@|\?\S*=\S*")


@dataclass(frozen=True)
class File:
    name: str  # As it is shown to the user.
    system: Any
    path: str
    # For a query or a transform: the Parquet file in the workspace that holds its result.
    result: Path | None = None

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, LocalFileSystem)


def find_files(pattern: str, notes: list[str] | None = None) -> list[File]:
    """The files that a path, folder, glob or URL names, with part-2 before part-10.

    Any that were passed over, and might have been data, are named in `notes`.
    """
    shown = _SECRETS.sub("", pattern)
    try:
        system, path = fsspec.url_to_fs(pattern)
        if is_one := system.isfile(path):
            found = [path]
        else:
            search = system.find if system.isdir(path) else system.glob
            entries = search(path, detail=True).items()
            found = [each for each, facts in entries if facts["type"] != "directory"]
    except Exception as error:  # Each file system has errors of its own.
        raise InputError(f"{shown}: {_SECRETS.sub('', str(error))}") from None
    passed = {each for each in found if is_passed_over(each, path)}
    found = [each for each in found if each not in passed]
    if notes is not None and (tables := sorted(filter(looks_like_a_table, passed))):
        notes.append(
            f"Not read, as hidden or temporary: {', '.join(tables[:3])}"
            f"{', ...' * (len(tables) > 3)} ({len(tables):,} in all). Name a file to have it read."
        )
    if not found:
        raise InputError(f"{shown}: no such file. Check the path.")
    if len(found) > MAX_FILES:
        raise InputError(f"{shown}: over {MAX_FILES:,} files. Combine them into fewer.")
    if name := table_format(system, found):
        raise InputError(
            f"{shown}: is in {name} table, whose folder also holds rows that were deleted or "
            "replaced. Export its current rows to another folder, as Parquet."
        )
    if is_one:
        return [File(shown, system, path)]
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
    if file.result:
        yield file.result
        return
    fetched, unpacked, decoded = (folder / uuid.uuid4().hex for _ in range(3))
    try:
        path = _unpack(Path(file.path) if file.is_local else _fetch(file, fetched), unpacked, file)
        with open_bytes(path) as stream:
            if other := _by_start(stream.read(512), _OTHER_FORMATS):
                raise InputError(f"{file.name}: {other}.")
            stream.seek(0)
            start = stream.read(4)
            stream.seek(0)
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
        for copy in fetched, unpacked, decoded:
            copy.unlink(missing_ok=True)


def not_in_encoding(name: str, encoding: str) -> str:
    return (
        f"{name}: not {encoding.upper()} text. Save it as UTF-8, or name its encoding, "
        "as in --encoding cp1252 or --encoding utf-16."
    )


def _by_start(start: bytes, names: dict[bytes, str]) -> str | None:
    return next((names[mark] for mark in names if re.match(mark, start, re.DOTALL)), None)


def _unpack(path: Path, target: Path, file: File) -> Path:
    """Gzip is left packed, since DuckDB streams it."""
    with path.open("rb") as packed:
        if not (codec := _by_start(packed.read(16), _CODECS)):
            return path
        packed.seek(0)
        try:
            with lzma.open(packed) if codec == "xz" else pa.input_stream(packed, codec) as stream:
                return _write(stream, target, "wb")
        except (OSError, lzma.LZMAError) as error:
            raise InputError(f"{file.name}: cannot unpack it as {codec}: {error}") from None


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
