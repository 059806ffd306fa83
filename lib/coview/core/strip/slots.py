"""A strip's slots as the `listings` field of a response, in protobuf's wire format.

Adding ten messages from Python takes nearly as long as the scan, and so does reading them back
for the log. Every slot here has the same layout, so both directions are a short kernel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.index.layout import Columns
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.parts import Array
from coview.core.strip.reasons import phrases

_REASON_BYTES, _REASON_STARTS = phrases()

# A slot starts like this, and goes on with its id and then its reason. Each tag is a field's
# number and wire type, and each length is a varint padded to two bytes.
_HEAD = np.dtype(
    [
        ("slot_tag", np.uint8),
        ("slot_length", "<u2"),
        ("score_tag", np.uint8),
        ("score", "<f4"),
        ("explore_tag", np.uint8),
        ("explore", np.uint8),
        ("probability_tag", np.uint8),
        ("probability", "<f8"),
        ("id_tag", np.uint8),
        ("id_length", "<u2"),
    ]
)
_HEAD_BYTES = _HEAD.itemsize
_TAGS = (1 << 3 | 2, 2 << 3 | 5, 3 << 3 | 0, 4 << 3 | 1, 1 << 3 | 2, 5 << 3 | 2)


class Slots(NamedTuple):
    rows: Array  # int32
    scores: Array  # float32
    probabilities: Array  # float64; 0 where the slot was ranked
    reasons: Array  # int32, places in REASONS


@kernel(inline="always")
def _varint(value: int) -> int:
    return 0x80 | value & 0x7F | value >> 7 << 8


@kernel(inline="always")
def _length(varint: int) -> int:
    return np.int64(varint & 0x7F | varint >> 8 << 7)  # type: ignore[return-value]


@kernel(inline="always")
def _copy(target: Array, at: int, source: Array, start: int, stop: int) -> int:
    for place in range(stop - start):
        target[at + place] = source[start + place]
    return at + stop - start


@kernel()
def write_slots(columns: Columns, slots: Slots) -> Array:
    starts, ids, size = columns.id_starts, columns.id_bytes, 0
    for row in slots.rows:
        prefetch(ids, starts[row])
        size += _HEAD_BYTES + starts[row + 1] - starts[row] + 2 + 127
    wire, at = np.empty(size, np.uint8), 0
    for slot, row in enumerate(slots.rows):
        first, stop = _REASON_STARTS[slots.reasons[slot]], _REASON_STARTS[slots.reasons[slot] + 1]
        id_length, probability = starts[row + 1] - starts[row], slots.probabilities[slot]
        head = np.frombuffer(wire[at : at + _HEAD_BYTES], _HEAD)[0]
        head.slot_tag, head.score_tag, head.explore_tag, head.probability_tag, head.id_tag = _TAGS[
            :5
        ]
        head.slot_length = _varint(_HEAD_BYTES - 3 + id_length + 2 + stop - first)
        head.score, head.id_length = slots.scores[slot], _varint(id_length)
        head.explore, head.probability = probability > 0, probability if probability > 0 else 1.0
        at = _copy(wire, at + _HEAD_BYTES, ids, starts[row], starts[row + 1])
        wire[at], wire[at + 1] = _TAGS[5], stop - first
        at = _copy(wire, at + 2, _REASON_BYTES, first, stop)
    return wire[:at]


def read_slots(strips: Sequence[bytes], counts: Sequence[int]) -> dict[str, pa.Array]:
    """For each field but the reason, a list for each strip."""
    offsets = pa.array(np.cumsum([0, *counts]), pa.int32())
    heads, id_starts, ids = _split(np.frombuffer(b"".join(strips), np.uint8), sum(counts))
    columns = {
        "listing_ids": pa.StringArray.from_buffers(
            len(heads), *map(pa.py_buffer, (id_starts, ids))
        ),
        "scores": pa.array(heads["score"].copy()),
        "explore": pa.array(heads["explore"].astype(bool)),
        "probabilities": pa.array(heads["probability"].copy()),
    }
    return {name: pa.ListArray.from_arrays(offsets, values) for name, values in columns.items()}


@kernel(nogil=True)
def _split(wire: Array, count: int) -> tuple[Array, Array, Array]:
    heads, starts = np.empty(count, _HEAD), np.zeros(count + 1, np.int32)
    ids, at = np.empty(len(wire), np.uint8), 0
    for slot in range(count):
        heads[slot] = head = np.frombuffer(wire[at : at + _HEAD_BYTES], _HEAD)[0]
        first = at + _HEAD_BYTES
        stop = first + _length(head.id_length)
        starts[slot + 1] = _copy(ids, starts[slot], wire, first, stop)
        at += 3 + _length(head.slot_length)
    return heads, starts, ids
