"""Embeddings kept between builds, by the hash of what was embedded."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import Connection

import numpy as np

from coview.core.errors import InputError
from coview.core.parts import Array
from coview.runtime.connections import open_sqlite, reaching_sqlite, transaction

_VERSION = 1
_SCHEMA = "CREATE TABLE embeddings (key INTEGER PRIMARY KEY, vector BLOB NOT NULL)"
_AMONG = "FROM embeddings WHERE key IN (SELECT value FROM json_each(?))"


class EmbeddingCache:
    """One encoder's vectors. Keys are signed 64-bit numbers."""

    def __init__(self, database: Connection) -> None:
        self._database = database

    def missing(self, keys: list[int]) -> set[int]:
        found = self._database.execute(f"SELECT key {_AMONG}", [json.dumps(keys)])
        return set(keys) - {key for (key,) in found}

    def add(self, keys: list[int], vectors: Array) -> None:
        rows = zip(keys, map(np.ndarray.tobytes, vectors.astype("<f2")), strict=True)
        with transaction(self._database, writes=True):
            self._database.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", rows)

    def read(self, keys: list[int]) -> Array:
        found = dict(self._database.execute(f"SELECT key, vector {_AMONG}", [json.dumps(keys)]))
        return np.frombuffer(b"".join(found[key] for key in keys), "<f2").reshape(len(keys), -1)


@contextmanager
def open_cache(folder: Path, encoder_identity: str) -> Iterator[EmbeddingCache]:
    path = folder / f"{encoder_identity}.sqlite"
    try:
        database = open_sqlite(path, _SCHEMA, _VERSION, durable=False)
    except OSError as error:
        raise InputError(f"{error}. Choose another folder with --embedding-cache.") from None
    with closing(database), reaching_sqlite(path):
        yield EmbeddingCache(database)
