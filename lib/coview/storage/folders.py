"""A bundle on local disk: one file for each part, and a manifest that vouches for them all."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from coview.core.errors import CorruptReleaseError
from coview.core.parts import Bundle, Part
from coview.core.pauses import pause
from coview.storage.maps import map_file

FORMAT = 2
MANIFEST = "manifest.json"
_PIECE_BYTES = 2**18


def write_folder(folder: Path, bundle: Bundle, *, durable: bool = True) -> str:
    """Write a bundle, manifest last, and return the digest of its parts and facts."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {}
    for name, part in bundle.parts.items():
        path = folder / (f"{name}.arrow" if isinstance(part, pa.Table) else f"{name}.npy")
        with path.open("wb") as file:
            if isinstance(part, pa.Table):
                with pa.ipc.new_file(file, part.schema) as writer:
                    writer.write_table(part.unify_dictionaries())
            else:
                np.save(file, part, allow_pickle=False)
        files[path.name] = _checksum(path)
    # Through JSON first, so that the digest is of what a reader will see.
    content = {"format": FORMAT, "files": files, "facts": json.loads(json.dumps(bundle.facts))}
    digest = _digest(content)
    (folder / MANIFEST).write_text(json.dumps(content | {"digest": digest}, indent=1))
    for name in (*files, MANIFEST, ".") if durable else ():
        sync(folder / name)
    return digest


def read_folder(folder: Path, *, verify: bool = True) -> Bundle:
    """Verify a bundle and map it. Writes to its arrays stay in this process."""
    try:
        manifest = parse_manifest((folder / MANIFEST).read_bytes(), str(folder))
        for name, checksum in manifest["files"].items():
            if verify and _checksum(folder / name) != checksum:
                raise CorruptReleaseError(f"{folder / name} does not match its checksum")
        parts = {Path(name).stem: _map(folder / name) for name in manifest["files"]}
    except FileNotFoundError as error:
        raise CorruptReleaseError(f"{folder} is incomplete: {error.filename} is missing") from None
    return Bundle(parts, manifest["facts"])


def parse_manifest(text: bytes, where: str) -> dict[str, Any]:
    try:
        manifest = dict(json.loads(text))
        check_format(manifest["format"], FORMAT, where)
        intact = manifest["digest"] == _digest(
            {key: value for key, value in manifest.items() if key != "digest"}
        ) and all(Path(name).name == name for name in manifest["files"])
    except (ValueError, KeyError, TypeError):
        intact = False
    if not intact:
        raise CorruptReleaseError(f"{where} has a damaged {MANIFEST}")
    return manifest


def check_format(found: int, newest: int, where: str) -> None:
    if found > newest:
        raise CorruptReleaseError(
            f"{where} has format {found}, and this coview reads up to {newest}. Upgrade coview."
        )


def sync(path: Path) -> None:
    """Make a file's content, or a folder's names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _map(path: Path) -> Part:
    if path.suffix == ".arrow":
        return pa.ipc.open_file(map_file(path)).read_all()
    return np.asarray(np.load(path, mmap_mode="c", allow_pickle=False))


def _checksum(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb", buffering=0) as file:
        while piece := file.read(_PIECE_BYTES):
            digest.update(piece)
            pause()
    return digest.hexdigest()


def _digest(content: dict[str, Any]) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(content, sort_keys=True).encode())
