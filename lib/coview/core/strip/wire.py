"""A strip's slots as the `listings` of a response.

A kernel writes protobuf's wire format, which the library then parses. Adding ten messages from
Python instead makes a strip, and a batch of them, markedly slower: see benchmarks/wire_format.py.
"""

import numpy as np

from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.core.ranking.reasons import REASONS
from coview.core.ranking.slots import Slots
from coview.v1.similar_pb2 import GetSimilarListingsResponse, SimilarListing

_REASON_BYTES = np.frombuffer("".join(REASONS).encode(), np.uint8)
_REASON_STARTS = np.cumsum([0, *(len(reason.encode()) for reason in REASONS)])
# More than a slot takes without its id.
_SLOT_BYTES = 200

# A tag is a field's number and its wire type.
_VARINT, _EIGHT_BYTES, _DELIMITED, _FOUR_BYTES = 0, 1, 2, 5
_LISTINGS = GetSimilarListingsResponse.LISTINGS_FIELD_NUMBER << 3 | _DELIMITED
_LISTING_ID = SimilarListing.LISTING_ID_FIELD_NUMBER << 3 | _DELIMITED
_SCORE = SimilarListing.SCORE_FIELD_NUMBER << 3 | _FOUR_BYTES
_EXPLORE = SimilarListing.EXPLORE_FIELD_NUMBER << 3 | _VARINT
_PROBABILITY = SimilarListing.PROBABILITY_FIELD_NUMBER << 3 | _EIGHT_BYTES
_REASON = SimilarListing.REASON_FIELD_NUMBER << 3 | _DELIMITED


def response_with(slots: Slots) -> GetSimilarListingsResponse:
    return GetSimilarListingsResponse.FromString(_encode(slots.records, slots.ids).tobytes())


@kernel()
def _encode(records: Array, ids: Array) -> Array:
    wire, at, id_start = np.empty(len(ids) + len(records) * _SLOT_BYTES, np.uint8), 0, 0
    for slot in records:
        start = at
        at = _text(wire, at + 3, _LISTING_ID, ids, id_start, id_start + slot.id_length)
        id_start += slot.id_length
        at = _number(wire, at, _SCORE, np.float32(slot.score).view(np.uint32), 4)
        at = _number(wire, at, _EXPLORE, slot.explore, 1)
        at = _number(wire, at, _PROBABILITY, np.float64(slot.probability).view(np.uint64), 8)
        first, stop = _REASON_STARTS[slot.reason], _REASON_STARTS[slot.reason + 1]
        at = _text(wire, at, _REASON, _REASON_BYTES, first, stop)
        _header(wire, start, _LISTINGS, at - start - 3)
    return wire[:at]


@kernel(inline="always")
def _header(wire: Array, at: int, tag: int, length: int) -> int:
    """The length is a varint that always takes two bytes, so it can be written last."""
    wire[at], wire[at + 1], wire[at + 2] = tag, 0x80 | length & 0x7F, length >> 7
    return at + 3


@kernel(inline="always")
def _text(wire: Array, at: int, tag: int, source: Array, start: int, stop: int) -> int:
    at = _header(wire, at, tag, stop - start)
    for place in range(stop - start):
        wire[np.uint64(at + place)] = source[np.uint64(start + place)]
    return at + stop - start


@kernel(inline="always")
def _number(wire: Array, at: int, tag: int, bits: object, size: int) -> int:
    wire[at] = tag
    for byte in range(size):
        wire[np.uint64(at + 1 + byte)] = np.uint64(bits) >> np.uint64(8 * byte)  # type: ignore[arg-type]
    return at + 1 + size
