"""The slots of a strip, or the cards of a feed's page, as the response and the log read them."""

from collections import namedtuple
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from coview.core.errors import InputError
from coview.core.filters.filter import stay_of
from coview.core.filters.flexible import SHIFTS
from coview.core.filters.fused import Filters, offers
from coview.core.index.columns import Columns
from coview.core.index.market import Market
from coview.core.index.masks import has, is_set, mask_of
from coview.core.index.pricing import currency_of, price_at
from coview.core.kernels.casts import int64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.parts import Array

DEFAULT_COUNT = 10
MAX_COUNT = 100
_NOT_SHIFTED = np.zeros((0, 0), np.uint64)

SLOT = np.dtype(
    [
        ("row", np.int32),
        ("score", np.float32),
        ("probability", np.float64),
        # Rounded to `digits` places, or NaN if unknown.
        ("nightly_price", np.float64),
        ("total_price", np.float64),
        ("currency", np.uint32),  # As "S4", the code. 0 if unknown.
        ("id_length", np.uint16),
        ("digits", np.uint8),
        ("shift", np.int8),  # The days by which flexible dates have moved its stay.
        ("reason", np.uint8),  # A place in REASONS.
        ("explore", np.bool_),
        ("promoted", np.bool_),
        ("rule", np.uint8),  # If promoted, a place in `AppliedRules.favouring`.
    ],
    align=True,
)
# One record, as Python values.
if TYPE_CHECKING:
    Slot: TypeAlias = Any
else:
    Slot = namedtuple("Slot", SLOT.names)


class Slots(NamedTuple):
    """They hold no reference to an index."""

    # SLOT records. A kernel returns bytes in a fraction of the time that it takes over an array.
    packed: bytes | bytearray = b""
    # The listings' ids, end to end.
    ids: bytes = b""

    @property
    def records(self) -> Array:
        return np.frombuffer(self.packed, SLOT)

    @property
    def size(self) -> int:
        return len(self.packed) // SLOT.itemsize

    @classmethod
    def joined(cls, parts: Sequence["Slots"]) -> "Slots":
        return cls(*map(b"".join, zip(cls(), *parts, strict=True)))


def read_count(count: int) -> int:
    if not 0 <= count <= MAX_COUNT:
        raise InputError(f"count must be from 1 to {MAX_COUNT}, not {count}")
    return count or DEFAULT_COUNT


def describe_afresh(market: Market, filters: Filters, records: Array) -> Slots:
    """For rows that an earlier call found. It leaves out any whose offer has since gone."""
    shifted = _NOT_SHIFTED
    if filters.flexible_days or len(filters.price_bounds) or len(filters.total_bounds):
        rows = records["row"].copy()
        among = mask_of(rows, market.arrays.bits.shape[1])
        mask, shifted = offers(market.columns, filters, among)
        if not all(passing := [is_set(mask, row) for row in rows.tolist()]):
            records = records[passing]
    ids = describe(market.columns, filters, shifted, records)
    return Slots(bytearray(records.tobytes()), ids.tobytes())


@kernel()
def describe(columns: Columns, filters: Filters, shifted: Array, records: Array) -> Array:
    """Give records whose rows are of one market their dates and prices, and return their ids."""
    starts, id_bytes, length = columns.id_starts, columns.id_bytes, 0
    for slot in records:
        prefetch(starts, slot.row)
        prefetch(columns.prices, slot.row)
        prefetch(columns.fees, slot.row)
    for slot in records:
        prefetch(id_bytes, starts[slot.row])
        slot.id_length = starts[slot.row + 1] - starts[slot.row]
        length += slot.id_length
    for slot in records:
        row = int64(slot.row)
        for place in range(len(shifted)):
            slot.shift = SHIFTS[place + 1] if has(shifted[place], row) else slot.shift
        price = price_at(columns, row, stay_of(filters, slot.shift))
        currency = columns.currencies[currency_of(columns, row)]
        slot.nightly_price, slot.total_price = price
        slot.currency = 0 if np.isnan(price.nightly) else currency.code
        slot.digits = currency.digits
    ids, at = np.empty(length, np.uint8), 0
    for slot in records:
        for place in range(starts[slot.row], starts[slot.row + 1]):
            ids[at] = id_bytes[place]
            at += 1
    return ids
