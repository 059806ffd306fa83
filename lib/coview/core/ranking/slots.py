"""The slots of a strip, or the cards of a feed's page, as the response and the log read them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coview.core.errors import InputError
from coview.core.index.columns import Columns
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.parts import Array

DEFAULT_COUNT = 10
MAX_COUNT = 100

SLOT = np.dtype(
    [
        ("row", np.int32),
        ("score", np.float32),
        ("probability", np.float64),
        ("id_length", np.uint16),
        ("reason", np.uint8),  # A place in REASONS.
        ("explore", np.bool_),
    ],
    align=True,
)


class Slots(NamedTuple):
    """They hold no reference to an index."""

    records: Array = np.zeros(0, SLOT)
    # uint8: the listings' ids, end to end.
    ids: Array = np.zeros(0, np.uint8)

    @classmethod
    def joined(cls, parts: Sequence["Slots"]) -> "Slots":
        """Joined as bytes, since numpy takes far longer to compare the record types."""
        records, ids = map(bytearray().join, zip(cls(), *parts, strict=True))
        return cls(np.frombuffer(records, SLOT), np.frombuffer(ids, np.uint8))


def read_count(count: int) -> int:
    if not 0 <= count <= MAX_COUNT:
        raise InputError(f"count must be from 1 to {MAX_COUNT}, not {count}")
    return count or DEFAULT_COUNT


@kernel()
def describe(columns: Columns, records: Array) -> Slots:
    """Complete records whose rows are of one market."""
    starts, id_bytes, length = columns.id_starts, columns.id_bytes, 0
    for slot in records:
        prefetch(starts, slot.row)
    for slot in records:
        prefetch(id_bytes, starts[slot.row])
        slot.id_length = starts[slot.row + 1] - starts[slot.row]
        length += slot.id_length
    ids, at = np.empty(length, np.uint8), 0
    for slot in records:
        for place in range(starts[slot.row], starts[slot.row + 1]):
            ids[at] = id_bytes[place]
            at += 1
    return Slots(records, ids)
