"""From ids to rows. A dict of five million ids would take more memory than their vectors."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.parts import Array

MISSING = -1
_SEPARATOR = 0xFF  # Never part of UTF-8.


class Texts(NamedTuple):
    """Strings end to end."""

    starts: Array  # int64[count + 1]
    data: Array  # uint8

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Texts":
        """Null becomes empty."""
        array = column.fill_null("").cast(pa.large_string()).combine_chunks()
        _, offsets, data = array.buffers()
        starts = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
        return cls(starts - starts[0], np.frombuffer(data, np.uint8)[starts[0] : starts[-1]].copy())


class IdTable:
    """An open-addressed hash table over ids that are stored elsewhere."""

    def __init__(self, ids: Texts, slots: Array | None = None) -> None:
        if slots is None:
            slots = np.full(1 << (len(ids.starts) * 3 // 2).bit_length(), MISSING, np.int32)
            _insert_all(slots, *ids)
        self.ids = ids
        self.slots = slots

    def row(self, listing_id: str) -> int:
        return _find_one(self.slots, *self.ids, listing_id.encode())

    def rows(self, listing_ids: Iterable[str], first: int, count: int) -> Array:
        """Rows counted from `first`, and MISSING unless they are among the next `count`."""
        joined = b"\xff".join([*map(str.encode, listing_ids), b""])
        return _find_joined(self.slots, *self.ids, joined, first, count)

    def rows_of(self, others: Texts) -> Array:
        rows = np.empty(len(others.starts) - 1, np.int32)
        _find_all(self.slots, *self.ids, *others, rows)
        return rows


@kernel(inline="always")
def _hash(data: Array | bytes, start: int, stop: int) -> int:
    """FNV-1a, with its high bits folded down."""
    value = np.uint64(0xCBF29CE484222325)
    for place in range(start, stop):
        value = (value ^ np.uint64(data[place])) * np.uint64(0x100000001B3)
    return np.int64((value ^ (value >> np.uint64(29))) >> np.uint64(1))  # type: ignore[return-value]


@kernel()
def hash_texts(starts: Array, data: Array) -> Array:
    """31 bits for each string. Only the empty one gets 0."""
    hashes = np.zeros(len(starts) - 1, np.int32)
    for row in range(len(hashes)):
        if starts[row + 1] > starts[row]:
            hashes[row] = _hash(data, starts[row], starts[row + 1]) % (2**31 - 1) + 1
    return hashes


@kernel()
def _insert_all(slots: Array, starts: Array, data: Array) -> None:
    last = len(slots) - 1
    for row in range(len(starts) - 1):
        slot = _hash(data, starts[row], starts[row + 1]) & last
        while slots[slot] != MISSING:
            slot = (slot + 1) & last
        slots[slot] = row


@kernel(inline="always")
def _is(starts: Array, data: Array, row: int, text: Array | bytes, start: int, stop: int) -> bool:
    if starts[row + 1] - starts[row] != stop - start:
        return False
    shift, place = starts[row] - start, start
    while place < stop and data[place + shift] == text[place]:
        place += 1
    return place == stop


@kernel()
def _find(
    slots: Array, starts: Array, data: Array, text: Array | bytes, start: int, stop: int
) -> int:
    last = len(slots) - 1
    slot = _hash(text, start, stop) & last
    while slots[slot] != MISSING:
        row: int = slots[slot]
        if _is(starts, data, row, text, start, stop):
            return row
        slot = (slot + 1) & last
    return MISSING


@kernel()
def _find_one(slots: Array, starts: Array, data: Array, text: bytes) -> int:
    return _find(slots, starts, data, text, np.int64(0), len(text))  # type: ignore[arg-type]


@kernel()
def _find_joined(
    slots: Array, starts: Array, data: Array, joined: bytes, first: int, count: int
) -> Array:
    rows, ends, found = np.empty(len(joined), np.int32), np.empty(len(joined) + 1, np.int64), 0
    ends[0] = -1
    for stop in range(len(joined)):
        if joined[stop] == _SEPARATOR:
            rows[found] = _hash(joined, ends[found] + 1, stop) & len(slots) - 1
            prefetch(slots, rows[found])
            found += 1
            ends[found] = stop
    # Finding an id waits for memory three times in a row. Here all the ids wait together.
    for slot in rows[:found]:
        prefetch(starts, slots[slot])
    for slot in rows[:found]:
        prefetch(data, starts[slots[slot]])
    for place in range(found):
        row = _find(slots, starts, data, joined, ends[place] + 1, ends[place + 1]) - first
        rows[place] = row if 0 <= row < count else MISSING
    return rows[:found]


@kernel()
def _find_all(
    slots: Array, starts: Array, data: Array, other_starts: Array, other: Array, rows: Array
) -> None:
    row = MISSING
    for place in range(len(rows)):
        start, stop = other_starts[place], other_starts[place + 1]
        # Two tables of one catalogue are mostly in the same order.
        row += 1
        if not (row < len(starts) - 1 and _is(starts, data, row, other, start, stop)):
            row = _find(slots, starts, data, other, start, stop)
        rows[place] = row
