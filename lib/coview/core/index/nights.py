"""Writing an export's open nights into a market's bitmaps."""

import numpy as np
import pyarrow as pa

from coview.core.catalogue.export import Export
from coview.core.days import Horizon
from coview.core.index.layout import NIGHTS
from coview.core.index.market import Market
from coview.core.index.masks import packed
from coview.core.kernels.compile import kernel
from coview.core.parts import Array


def block_starts(export: Export, starts: list[int]) -> Array:
    """Where each market's blocks start. Chunk by chunk, so that the column is never copied."""
    chunks = export.blocks["row"].chunks if export.blocks is not None else []
    rows = np.array(starts, np.int32)
    before = (np.searchsorted(np.asarray(chunk), rows) for chunk in chunks)
    return sum(before, np.zeros(len(starts), np.int64))


def write_nights(market: Market, export: Export, horizon: Horizon, first: int, stop: int) -> None:
    profile, arrays = market.profile, market.arrays
    rows = slice(profile.first, profile.first + profile.exported)
    if export.calendar is not None and export.calendar_end(market.name) is not None:
        shift = horizon.first_day - export.calendar.span.first_day
        open_from_calendar(arrays.bits[NIGHTS:], export.calendar.open[rows], shift)
    elif profile.has_calendar:
        exported = np.arange(arrays.bits.shape[1] * 64) < profile.exported
        arrays.bits[NIGHTS:] = packed(exported)
    if export.blocks is not None and stop > first:
        blocks = export.blocks.slice(first, stop - first)
        live = ~np.asarray(blocks["cancelled"])
        check_in, check_out = (
            np.asarray(blocks[name].cast(pa.int32()))[live] - np.int32(horizon.first_day)
            for name in ("check_in", "check_out")
        )
        closed = np.asarray(blocks["row"])[live] - np.int32(profile.first)
        close_blocks(arrays.bits, closed, check_in, check_out)


@kernel()
def open_from_calendar(planes: Array, calendar: Array, shift: int) -> None:
    """Transpose the export's calendar. `shift` is the horizon's first night within it."""
    nights = len(planes)
    eight = np.empty(8, np.uint64)
    for word in range((len(calendar) + 63) >> 6):
        for byte in range(max(shift, 0) >> 3, min(calendar.shape[1], (shift + nights + 7) >> 3)):
            eight[:] = 0
            for row in range(word << 6, min(len(calendar), (word + 1) << 6)):
                for bit in range(8):
                    eight[bit] |= np.uint64(calendar[row, byte] >> bit & 1) << np.uint64(row & 63)
            for bit in range(8):
                if 0 <= byte * 8 + bit - shift < nights:
                    planes[byte * 8 + bit - shift, word] = eight[bit]


@kernel()
def close_blocks(bits: Array, rows: Array, first_nights: Array, stop_nights: Array) -> None:
    for place, row in enumerate(rows):
        others = ~(np.uint64(1) << np.uint64(row & 63))
        for night in range(
            max(first_nights[place], 0), min(stop_nights[place], len(bits) - NIGHTS)
        ):
            bits[NIGHTS + night, row >> 6] &= others
