"""A snapshot's vectors as a Parquet file, for search ranking or another store."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from coview.core.errors import InputError
from coview.core.model.blend import unit
from coview.core.model.snapshot import Snapshot
from coview.storage.locations import draft_in

_FORMAT_KEY, _FORMAT = "coview_vectors", "1"
_ROW_GROUP = 131_072


def write_vectors(snapshot: Snapshot, version: str, path: Path) -> None:
    """Replaces an earlier file of vectors whole, and no other file."""
    if path.exists() and not _holds_vectors(path):
        raise InputError(f"{path} exists and is not a file of vectors; choose another --out.")
    width = snapshot.vectors.shape[1]
    # In columns too, since most loaders drop a file's metadata.
    origin = {"model": snapshot.identity, "snapshot_version": version}
    schema = pa.schema(
        {
            "listing_id": pa.string(),
            "market": pa.string(),
            "vector": pa.list_(pa.float32(), width),
            "sessions": pa.int32(),
            **dict.fromkeys(origin, pa.string()),
        },
        {_FORMAT_KEY: _FORMAT, **origin},
    )
    try:
        with draft_in(path.parent) as draft:
            with pq.ParquetWriter(draft, schema, use_dictionary=["market", *origin]) as writer:
                for first in range(0, len(snapshot.vectors), _ROW_GROUP):
                    rows = slice(first, first + _ROW_GROUP)
                    vectors = unit(snapshot.vectors[rows].astype(np.float32))
                    columns = [
                        snapshot.listings["listing_id"][rows],
                        snapshot.listings["market"][rows],
                        pa.FixedSizeListArray.from_arrays(vectors.reshape(-1), width),
                        snapshot.sessions[rows],
                        *(pa.repeat(value, len(vectors)) for value in origin.values()),
                    ]
                    writer.write_table(pa.table(columns, schema=schema))
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}") from None


def _holds_vectors(path: Path) -> bool:
    """An empty file counts, as `mktemp` leaves one."""
    try:
        return path.is_file() and (
            not path.stat().st_size or _FORMAT_KEY.encode() in (pq.read_schema(path).metadata or {})
        )
    except (OSError, pa.ArrowInvalid):
        return False
