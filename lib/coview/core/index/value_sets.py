"""Which listings have each value of a category or a set. Most are rare, hence roaring bitmaps."""

import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from coview.core.parts import Array

_CHUNK = 200_000
# Each takes up to a bit for every listing.
_OPEN_SETS = 64


def invert(column: pa.ChunkedArray, key: Callable[[str], str]) -> pa.Table:
    """Each value's key, and the serialised set of the export's rows that have it."""
    sets: dict[str, BitMap] = defaultdict(BitMap)
    for first in range(0, len(column) if column.null_count < len(column) else 0, _CHUNK):
        cells = column.slice(first, _CHUNK).combine_chunks()
        if pa.types.is_list(cells.type):
            values, places = pc.list_flatten(cells), pc.list_parent_indices(cells)
        else:
            values, places = cells.drop_null(), pc.indices_nonzero(cells.is_valid())
        names = values.dictionary_encode()
        codes = np.asarray(names.indices).astype(np.min_scalar_type(len(names.dictionary)))
        rows = np.asarray(places).astype(np.uint32) + np.uint32(first)
        groups = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes)))
        for name, group in zip(names.dictionary.to_pylist(), groups, strict=False):
            sets[key(name)].update(array.array("I", group.tobytes()))
    serialised = [rows.serialize() for rows in sets.values()]
    return pa.table(
        {
            "name": pa.array(sets.keys(), pa.string()),
            "rows": pa.array(serialised, pa.large_binary()),
        }
    )


class ValueSets:
    def __init__(self, inverted: pa.Table) -> None:
        self._names, self._sets = inverted["name"], (sets := inverted["rows"])
        self._set_at = lru_cache(_OPEN_SETS)(lambda place: BitMap.deserialize(sets[place].as_py()))

    @cached_property
    def common(self) -> list[str]:
        """The keys whose sets are largest."""
        order = np.argsort(-np.asarray(pc.binary_length(self._sets)), kind="stable")
        return self._names.take(order[:200]).to_pylist()  # type: ignore[no-any-return]

    def absent(self, keys: Iterable[str]) -> list[str]:
        asked = pa.array(keys, pa.string())
        return asked.filter(pc.invert(pc.is_in(asked, self._names))).to_pylist()  # type: ignore[no-any-return]

    def rows(self, keys: Iterable[str], first: int, count: int) -> Array:
        """Which of `count` rows of the export, counted from `first`, have any of these keys."""
        places = pc.indices_nonzero(pc.is_in(self._names, pa.array(keys, pa.string()))).to_pylist()
        market = BitMap(range(first, first + count))
        found = BitMap().union(*(self._set_at(place) & market for place in places))
        return np.asarray(found.to_array(), np.int64) - first
