"""Writing listings and their nights into a market's columns."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.export import BASE_PRICE
from coview.core.catalogue.stay_price import FEES, fees_of
from coview.core.index.columns import Columns
from coview.core.index.ids import Texts, hash_texts
from coview.core.index.layout import (
    ALLOWS,
    ANGLE,
    ARRIVAL,
    COLD,
    DATED_RULES,
    DEPARTURE,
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
from coview.core.index.masks import set_bit
from coview.core.index.nightly import LINE_WORDS, block_length, encode_runs
from coview.core.index.sketches import draw_sketch
from coview.core.index.stays import find_soonest
from coview.core.kernels.casts import float32, int64, uint64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.parts import Array

_ANY_DAY = 127

ENTRY = np.dtype(
    [
        ("price", np.float64),
        ("fees", FEES),
        ("notice", np.uint16),
        ("window", np.uint16),
        # Bits, with Monday lowest.
        ("no_arrival", np.uint8),
        ("no_departure", np.uint8),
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
        column = listings[name]
        blank = column.null_count == len(column)
        return np.full(len(column), unknown) if blank else np.asarray(column.fill_null(unknown))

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
    entries["fees"] = fees_of(listings)
    entries["notice"] = numbers("advance_notice_days", 0)
    entries["window"] = numbers("booking_window_days", NEVER)
    entries["no_arrival"] = numbers("check_in_days", _ANY_DAY) ^ _ANY_DAY
    entries["no_departure"] = numbers("check_out_days", _ANY_DAY) ^ _ANY_DAY
    return facts, entries


def columns_needed(entries: Array) -> list[str]:
    """The optional columns that some of these entries have a value for."""
    has_fees = entries["fees"].copy().view(np.int64).any()
    needs = {
        "fees": has_fees,
        "sketches": has_fees,
        "notices": entries["notice"].any(),
        "windows": (entries["window"] != NEVER).any(),
        "barred_weekdays": (entries["no_arrival"] | entries["no_departure"]).any(),
    }
    return [name for name, needed in needs.items() if needed]


@kernel()
def _mark_stays(bits: Array, stays: Array, row: int) -> None:
    stay = stays[row]
    dated = stay.rule_count > 0
    set_bit(bits, int64(DATED_RULES), row, dated)
    for nights in range(1, STAY_PLANES + 1):
        allowed = stay.minimum <= nights and (stay.maximum == 0 or nights <= stay.maximum)
        set_bit(bits, ALLOWS + nights - 1, row, dated or allowed)


@kernel()
def write_listings(
    columns: Columns, first_row: int, vectors: Array, facts: Array, entries: Array
) -> None:
    """Write consecutive rows, whose nights and dated rules are already in place."""
    lines, bits, stays, ranges = columns.lines, columns.bits, columns.stays, columns.price_ranges
    row_facts, prices = columns.facts, columns.prices
    for place in range(len(facts)):
        row, entry = first_row + place, entries[place]
        largest = float32(1e-30)
        for value in vectors[place]:
            largest = max(largest, abs(value))
        length = float32(1e-30)
        for axis in range(vectors.shape[1]):
            byte = np.rint(vectors[place, axis] * (float32(127) / largest))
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
        _write_optional(columns, row, entry)
        for guests in range(1, GUEST_PLANES + 1):
            set_bit(bits, SLEEPS + guests - 1, row, facts[place].capacity >= guests)
        set_bit(bits, int64(COLD), row, entry.cold)
        set_bit(bits, int64(UNPROVEN), row, entry.unproven)
        set_bit(bits, int64(HAS_UNIT_ID), row, entry.has_unit_id)
        columns.room_types[row] = entry.room_type
        set_bit(bits, int64(OFFERED), row, entry.offered)
    find_soonest(columns, first_row, first_row + len(facts))


@kernel(inline="always")
def _write_optional(columns: Columns, row: int, entry: Any) -> None:
    if len(columns.fees):
        columns.fees[row] = entry.fees
    if len(columns.sketches):
        draw_sketch(columns, row)
    if len(columns.notices):
        columns.notices[row] = entry.notice
    if len(columns.windows):
        columns.windows[row] = entry.window
    for day in range(7 if len(columns.barred_weekdays) else 0):
        set_bit(columns.barred_weekdays[ARRIVAL], day, row, entry.no_arrival >> day & 1 != 0)
        set_bit(columns.barred_weekdays[DEPARTURE], day, row, entry.no_departure >> day & 1 != 0)


@kernel()
def write_calendar(
    columns: Columns, row: int, open_nights: bytes, barred: bytes, rule_start: int, rule_count: int
) -> None:
    """`barred` has the dates of arrival and then of departure. If it is empty, they stay."""
    bits, stays, dates = columns.bits, columns.stays, columns.barred_dates
    _write_dates(bits[NIGHTS:], row, open_nights, int64(0))
    for end in range(len(dates) if len(barred) else 0):
        _write_dates(dates[end], row, barred, end * len(open_nights))
    if rule_count or stays[row].rule_count:
        stays[row].rule_start, stays[row].rule_count = rule_start, rule_count
        _mark_stays(bits, stays, row)
    find_soonest(columns, row, row + 1)


@kernel()
def _write_dates(planes: Array, row: int, dates: bytes, first_byte: int) -> None:
    for day in range(len(planes)):
        prefetch(planes[day], row >> 6)
    for day in range(len(planes)):
        set_bit(planes, day, row, dates[first_byte + (day >> 3)] >> (day & 7) & 1 != 0)


@kernel()
def write_prices(columns: Columns, row: int, block: Array) -> bool:
    """Over the row's old block if it fits. False if there is no room for it."""
    heap, start = columns.price_runs, int64(columns.sketches[row].start)
    if len(block) == 0:
        start = int64(0)
    elif not start or len(block) > block_length(heap, start, len(columns.bits) - NIGHTS):
        if len(heap) == 0 or heap[0] + len(block) > len(heap):
            return False
        start = int64(heap[0])
        heap[0] += uint64(len(block))
    for word in range(len(block)):
        heap[start + word] = block[word]
    columns.sketches[row].start = start
    draw_sketch(columns, row)
    return True


@kernel()
def draw_sketches(columns: Columns, rows: int) -> None:
    for row in range(rows):
        draw_sketch(columns, row)


@kernel()
def encode_exported(
    starts: Array, days: Array, prices: Array, base: Array, first_day: int, nights: int
) -> tuple[Array, Array]:
    """A market's `price_runs`, and each row's start in them. Base prices alone take no block."""
    blocks, places = [np.zeros(LINE_WORDS, np.uint64)], np.zeros(len(base), np.uint32)
    used = LINE_WORDS
    for row in range(len(base)):
        runs, varies = slice(starts[row], starts[row + 1]), False
        for price in prices[runs]:
            varies |= price != BASE_PRICE and price != base[row]
        if varies:
            block = encode_runs(days[runs], prices[runs], first_day, nights)
            blocks.append(block)
            places[row], used = used if len(block) else 0, used + len(block)
    heap, used = np.empty(used, np.uint64), 0
    for block in blocks:
        for word in block:
            heap[used] = word
            used += 1
    heap[0] = used
    return heap, places
