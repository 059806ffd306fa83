"""Writing listings and their nights into a market's columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.index.columns import Columns
from coview.core.index.ids import Texts, hash_texts
from coview.core.index.layout import (
    ALLOWS,
    ANGLE,
    COLD,
    DATED_RULES,
    FACT_BYTES,
    FACTS,
    GUEST_PLANES,
    HAS_UNIT_ID,
    NEVER,
    NIGHTS,
    NO_PRICE,
    NOWHERE,
    OFFERED,
    SLEEPS,
    STAY_PLANES,
    UNPROVEN,
)
from coview.core.index.stays import find_soonest
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.parts import Array

ENTRY = np.dtype(
    [
        ("price", np.float64),
        ("minimum", np.uint16),
        ("maximum", np.uint16),
        ("offered", np.bool_),
        ("cold", np.bool_),
        ("unproven", np.bool_),
        ("has_unit_id", np.bool_),
        ("room_type", np.int32),
    ],
    align=True,
)


def encode(listings: pa.Table) -> tuple[Array, Array]:
    """FACTS and ENTRY, as far as the listings alone decide them."""

    def numbers(name: str, unknown: float) -> Array:
        return np.asarray(listings[name].fill_null(unknown))

    facts = np.zeros(listings.num_rows, FACTS)
    entries = np.zeros(listings.num_rows, ENTRY)
    placed = np.asarray(listings["latitude"].is_valid())
    for name in ("latitude", "longitude"):
        angles = np.rint(numbers(name, 0) * ANGLE).astype(np.int64)
        facts[name] = np.where(placed, angles.astype(np.int32), NOWHERE)
    facts["log_price"] = np.log(numbers("price", np.nan))
    facts["host"] = hash_texts(*Texts.of(listings["host_id"]))
    facts["capacity"] = numbers("capacity", 0).clip(0, NEVER)
    entries["price"] = numbers("price", NO_PRICE)
    entries["minimum"] = numbers("minimum_nights", 0).clip(0, NEVER)
    entries["maximum"] = numbers("maximum_nights", 0).clip(0, NEVER)
    entries["room_type"] = hash_texts(*Texts.of(pc.utf8_lower(listings["room_type"])))
    entries["has_unit_id"] = listings["unit_id"].is_valid()
    entries["offered"] = numbers("active", True)
    return facts, entries


@kernel()
def set_bit(bits: Array, plane: int, row: int, value: bool) -> None:
    bit = np.uint64(1) << np.uint64(row & 63)
    # A page that is never written stays shared between workers.
    if (bits[plane, row >> 6] & bit != 0) != value:
        bits[plane, row >> 6] ^= bit


@kernel()
def _mark_stays(bits: Array, stays: Array, row: int) -> None:
    stay = stays[row]
    dated = stay.rule_count > 0
    set_bit(bits, np.int64(DATED_RULES), row, dated)  # type: ignore[arg-type]
    for nights in range(1, STAY_PLANES + 1):
        allowed = stay.minimum <= nights and (stay.maximum == 0 or nights <= stay.maximum)
        set_bit(bits, ALLOWS + nights - 1, row, dated or allowed)


@kernel()
def write_listings(
    columns: Columns, first_row: int, vectors: Array, facts: Array, entries: Array, today: int
) -> None:
    """Write consecutive rows, whose nights and dated rules are already in place."""
    lines, bits, stays, ranges = columns.lines, columns.bits, columns.stays, columns.price_ranges
    row_facts, prices = columns.facts, columns.prices
    for place in range(len(facts)):
        row, entry = first_row + place, entries[place]
        largest = np.float32(1e-30)
        for value in vectors[place]:
            largest = max(largest, abs(value))
        length = np.float32(1e-30)
        for axis in range(vectors.shape[1]):
            byte = np.rint(vectors[place, axis] * (np.float32(127) / largest))
            lines[row, FACT_BYTES + axis] = np.int8(byte)
            length += byte * byte
        row_facts[row] = facts[place]
        row_facts[row].scale = 1 / np.sqrt(length)

        prices[row] = entry.price
        columns.mixed_currencies |= facts[place].currency > 0
        ranges[row >> 6, 0] = min(ranges[row >> 6, 0], entry.price)
        ranges[row >> 6, 1] = max(ranges[row >> 6, 1], entry.price)
        stays[row].minimum, stays[row].maximum = entry.minimum, entry.maximum
        _mark_stays(bits, stays, row)
        for guests in range(1, GUEST_PLANES + 1):
            set_bit(bits, SLEEPS + guests - 1, row, facts[place].capacity >= guests)
        set_bit(bits, np.int64(COLD), row, entry.cold)  # type: ignore[arg-type]
        set_bit(bits, np.int64(UNPROVEN), row, entry.unproven)  # type: ignore[arg-type]
        set_bit(bits, np.int64(HAS_UNIT_ID), row, entry.has_unit_id)  # type: ignore[arg-type]
        columns.room_types[row] = entry.room_type
        set_bit(bits, np.int64(OFFERED), row, entry.offered)  # type: ignore[arg-type]
    find_soonest(columns, first_row, first_row + len(facts), today)


@kernel()
def write_calendar(
    columns: Columns, row: int, open_nights: bytes, rule_start: int, rule_count: int, today: int
) -> None:
    bits, stays = columns.bits, columns.stays
    for plane in range(NIGHTS, len(bits)):
        prefetch(bits[plane], row >> 6)
    for night in range(len(bits) - NIGHTS):
        set_bit(bits, NIGHTS + night, row, open_nights[night >> 3] >> (night & 7) & 1 != 0)
    if rule_count or stays[row].rule_count:
        stays[row].rule_start, stays[row].rule_count = rule_start, rule_count
        _mark_stays(bits, stays, row)
    find_soonest(columns, row, row + 1, today)
