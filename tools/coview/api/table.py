"""Strips as a table, with a row for each slot.

A kernel finds the slots' fields in the serialized responses, and Arrow gathers each column. Reading
the fields one by one from Python would add half to the time of a strip.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from google.protobuf.descriptor import FieldDescriptor

from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.v1.similar_pb2 import (
    GetSimilarListingsResponse,
    SimilarListing,
)

_NUMBERS = {
    FieldDescriptor.TYPE_BOOL: np.bool_,
    FieldDescriptor.TYPE_FLOAT: np.float32,
    FieldDescriptor.TYPE_DOUBLE: np.float64,
}
_LISTINGS = GetSimilarListingsResponse.LISTINGS_FIELD_NUMBER
# Protobuf's wire types. The only other one takes four bytes.
_VARINT, _EIGHT_BYTES, _DELIMITED = 0, 1, 2


def strip_table(anchor_ids: Sequence[str], responses: Sequence[bytes]) -> pa.Table:
    wire, fields = b"".join(responses), SimilarListing.DESCRIPTOR.fields
    data = np.frombuffer(bytearray(wire), np.uint8)
    slots = _find_slots(data, np.cumsum([*map(len, responses)], dtype=np.int64))
    spans = _find_fields(data, slots, max(field.number for field in fields))
    columns = {"anchor_id": pa.array(anchor_ids, pa.string()).take(slots[:, 0])}
    columns["slot"] = pa.array(slots[:, 1])
    for field in fields:
        if field.message_type is None:
            columns[field.name] = _column(wire, spans[field.number], field.type)
    return pa.table(columns)


def _column(wire: bytes, spans: Array, kind: int) -> pa.Array:
    """A field that is not on the wire is null if it is text, and otherwise zero."""
    is_set = spans[:, 0] < spans[:, 1]
    # Every other piece of the wire is a value.
    bounds = pa.py_buffer(np.append(spans, len(wire)))
    pieces = pa.Array.from_buffers(
        pa.large_binary(), spans.size, [None, bounds, pa.py_buffer(wire)]
    )
    values = pieces.take(pa.array(np.arange(0, spans.size, 2), mask=~is_set))
    if kind == FieldDescriptor.TYPE_STRING:
        return values.cast(pa.string())
    numbers: Array = np.zeros(len(spans), _NUMBERS[kind])
    numbers[is_set] = np.frombuffer(values.buffers()[2], numbers.dtype, is_set.sum())
    return pa.array(numbers)


@kernel()
def _find_slots(wire: Array, ends: Array) -> Array:
    """For each slot: its response, its number from 1, and where its bytes start and stop."""
    # A slot has an id, so it takes five bytes at least.
    slots, count, at = np.empty((len(wire) // 5, 4), np.int64), 0, 0
    for response, end in enumerate(ends):
        first = count
        while at < end:
            number, start, at = _next_field(wire, at)
            if number == _LISTINGS:
                slots[count] = response, count - first + 1, start, at
                count += 1
    return slots[:count].copy()


@kernel()
def _find_fields(wire: Array, slots: Array, last_number: int) -> Array:
    """By a field's number and its slot, where its value starts and stops."""
    spans = np.empty((last_number + 1, len(slots), 2), np.int64)
    for slot in range(len(slots)):
        at = spans[:, slot] = slots[slot, 2]
        while at < slots[slot, 3]:
            number, start, at = _next_field(wire, at)
            spans[number, slot] = start, at
    return spans


@kernel()
def _next_field(wire: Array, at: int) -> tuple[int, int, int]:
    tag, start = _varint(wire, at)
    if tag & 7 == _VARINT:
        stop = _varint(wire, start)[1]
    elif tag & 7 == _DELIMITED:
        length, start = _varint(wire, start)
        stop = start + length
    else:
        stop = start + (8 if tag & 7 == _EIGHT_BYTES else 4)
    return tag >> 3, start, stop


@kernel()
def _varint(wire: Array, at: int) -> tuple[int, int]:
    value = shift = 0
    while wire[at] >= 0x80:
        value, shift, at = value | (wire[at] & 0x7F) << shift, shift + 7, at + 1
    return value | wire[at] << shift, at + 1
