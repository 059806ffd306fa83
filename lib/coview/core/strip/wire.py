"""A strip's slots as the `listings` of a response.

A kernel writes protobuf's wire format, which the library then parses. Adding ten messages from
Python instead makes a strip markedly slower: see benchmarks/wire_format.py.
"""

from collections.abc import Iterable

import numpy as np

from coview.core.kernels.casts import int64, uint64
from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.core.ranking.reasons import REASONS
from coview.v1.similar_pb2 import GetSimilarListingsResponse, SimilarListing

_REASONS = [
    SimilarListing(reason=phrase, reason_code=code).SerializeToString()
    for code, phrase in REASONS.items()
]
_REASON_BYTES = np.frombuffer(b"".join(_REASONS), np.uint8)
_REASON_STARTS = np.cumsum([0, *map(len, _REASONS)])
# More than a slot takes without its id.
_SLOT_BYTES = 100 + max(map(len, _REASONS))

# A tag is a field's number and its wire type.
_VARINT, _EIGHT_BYTES, _DELIMITED, _FOUR_BYTES = 0, 1, 2, 5
_LISTINGS = GetSimilarListingsResponse.LISTINGS_FIELD_NUMBER << 3 | _DELIMITED
_LISTING_ID = SimilarListing.LISTING_ID_FIELD_NUMBER << 3 | _DELIMITED
_SCORE = SimilarListing.SCORE_FIELD_NUMBER << 3 | _FOUR_BYTES
_EXPLORE = SimilarListing.EXPLORE_FIELD_NUMBER << 3 | _VARINT
_PROBABILITY = SimilarListing.PROBABILITY_FIELD_NUMBER << 3 | _EIGHT_BYTES
_NIGHTLY_PRICE = SimilarListing.NIGHTLY_PRICE_FIELD_NUMBER << 3 | _DELIMITED
_TOTAL_PRICE = SimilarListing.TOTAL_PRICE_FIELD_NUMBER << 3 | _DELIMITED
_CURRENCY = SimilarListing.CURRENCY_FIELD_NUMBER << 3 | _DELIMITED
_PROMOTED = SimilarListing.PROMOTED_FIELD_NUMBER << 3 | _VARINT
_ZERO, _POINT = b"0."


def extended(wire: bytes, more: Iterable[bytes]) -> bytes:
    """What `encode` gave, with more serialised fields for each slot."""
    parts: list[bytes] = []
    start = 3
    for own in more:
        stop = start + (wire[start - 2] & 0x7F | wire[start - 1] << 7)
        size = stop - start + len(own)
        varint = 0x80 | size & 0x7F, 0x80 | size >> 7 & 0x7F, 0x80 | size >> 14 & 0x7F, size >> 21
        parts += bytes((_LISTINGS, *varint)), wire[start:stop], own
        start = stop + 3
    return b"".join(parts)


@kernel()
def encode(records: Array, ids: Array) -> bytes:
    """A serialised response that has only these slots. `ids` are uint8, end to end."""
    wire, at, id_start = np.empty(len(ids) + len(records) * _SLOT_BYTES, np.uint8), 0, 0
    for slot in records:
        start = at
        at = _header(wire, at + 3, _LISTING_ID, slot.id_length)
        at = _copy(wire, at, ids, id_start, id_start + slot.id_length)
        id_start += slot.id_length
        at = _number(wire, at, _SCORE, np.float32(slot.score).view(np.uint32), 4)
        at = _number(wire, at, _EXPLORE, slot.explore, 1)
        at = _number(wire, at, _PROMOTED, slot.promoted, 1)
        at = _number(wire, at, _PROBABILITY, np.float64(slot.probability).view(np.uint64), 8)
        at = _decimal(wire, at, int64(_NIGHTLY_PRICE), slot.nightly_price, int64(slot.digits))
        at = _decimal(wire, at, int64(_TOTAL_PRICE), slot.total_price, int64(slot.digits))
        if slot.currency:
            at = _number(wire, at, _CURRENCY, slot.currency << 8 | 3, 4)
        first, stop = _REASON_STARTS[slot.reason], _REASON_STARTS[slot.reason + 1]
        at = _copy(wire, at, _REASON_BYTES, first, stop)
        _header(wire, start, _LISTINGS, at - start - 3)
    return wire[:at].tobytes()


@kernel(inline="always")
def _header(wire: Array, at: int, tag: int, length: int) -> int:
    """The length is a varint that always takes two bytes, so it can be written last."""
    wire[at], wire[at + 1], wire[at + 2] = tag, 0x80 | length & 0x7F, length >> 7
    return at + 3


@kernel(inline="always")
def _copy(wire: Array, at: int, source: Array, start: int, stop: int) -> int:
    for place in range(stop - start):
        wire[uint64(at + place)] = source[uint64(start + place)]
    return at + stop - start


@kernel(inline="always")
def _number(wire: Array, at: int, tag: int, bits: object, size: int) -> int:
    wire[at] = tag
    for byte in range(size):
        wire[uint64(at + 1 + byte)] = uint64(bits) >> uint64(8 * byte)
    return at + 1 + size


@kernel()
def _decimal(wire: Array, at: int, tag: int, amount: float, digits: int) -> int:
    """As `f"{amount:.{digits}f}"`. NaN writes nothing."""
    if np.isnan(amount):
        return at
    rest, length = int64(np.rint(amount * 10**digits)), digits + 1
    while length < 18 and rest >= 10**length:
        length += 1
    length += digits > 0
    at = _header(wire, at, tag, length)
    for back in range(length):
        if digits and back == digits:
            wire[at + length - 1 - back] = _POINT
        else:
            wire[at + length - 1 - back], rest = _ZERO + rest % 10, rest // 10
    return at + length
