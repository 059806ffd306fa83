"""Which listings have each amenity. Most amenities are rare, so the sets are roaring bitmaps."""

import array
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from coview.core.parts import Array

_CHUNK = 200_000
# Each takes up to a bit for every listing.
_OPEN_SETS = 64


def invert(amenities: pa.ChunkedArray) -> pa.Table:
    """Each amenity's name, and the serialised set of the export's rows that have it."""
    sets: dict[str, BitMap] = defaultdict(BitMap)
    for first in range(0, len(amenities), _CHUNK):
        lists = amenities.slice(first, _CHUNK).combine_chunks()
        names = pc.list_flatten(lists).dictionary_encode()
        codes = np.asarray(names.indices).astype(np.min_scalar_type(len(names.dictionary)))
        rows = np.asarray(pc.list_parent_indices(lists)).astype(np.uint32) + np.uint32(first)
        groups = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes)))
        for name, group in zip(names.dictionary.to_pylist(), groups, strict=False):
            sets[name].update(array.array("I", group.tobytes()))
    serialised = [rows.serialize() for rows in sets.values()]
    return pa.table(
        {
            "name": pa.array(sets.keys(), pa.string()),
            "rows": pa.array(serialised, pa.large_binary()),
        }
    )


class Amenities:
    def __init__(self, inverted: pa.Table) -> None:
        sets = inverted["rows"]
        self._set_at = lru_cache(_OPEN_SETS)(lambda place: BitMap.deserialize(sets[place].as_py()))
        self._places = {name: place for place, name in enumerate(inverted["name"].to_pylist())}
        self._added: set[str] = set()
        # The names whose sets are largest.
        order = np.argsort(-np.asarray(pc.binary_length(sets)), kind="stable")
        self.common: list[str] = inverted["name"].take(order[:200]).to_pylist()

    def __contains__(self, name: str) -> bool:
        return name in self._places or name in self._added

    def add(self, names: Iterable[str]) -> None:
        self._added.update(names)

    def rows(self, name: str, first: int, count: int) -> Array:
        """Which of `count` rows of the export, counted from `first`, have an amenity."""
        if name not in self._places:
            return np.zeros(0, np.int64)
        here = self._set_at(self._places[name]) & BitMap(range(first, first + count))
        return np.asarray(here.to_array(), np.int64) - first
