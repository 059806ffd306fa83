"""Writing an export's open nights into a market's bitmaps."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.export import HOST, Export, Runs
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
        listings = export.listings.slice(profile.first, profile.exported)
        _close_blocks(market, export.blocks.slice(first, stop - first), listings, horizon)
    if export.units_left is not None:
        _close_sold_out(market, export.units_left, horizon)


def _close_blocks(market: Market, blocks: pa.Table, listings: pa.Table, horizon: Horizon) -> None:
    def numbers(table: pa.Table, name: str, unknown: int) -> Array:
        return np.asarray(table[name].cast(pa.int32()).fill_null(unknown), np.int64)

    live = ~np.asarray(blocks["cancelled"])
    rows = numbers(blocks, "row", 0)[live] - market.profile.first
    is_hosts = np.asarray(pc.equal(blocks["kind"], HOST).fill_null(False))[live]
    margins = np.where(is_hosts, 0, numbers(listings, "preparation_nights", 0)[rows])
    starts = numbers(blocks, "check_in", 0)[live] - margins - horizon.first_day
    stops = numbers(blocks, "check_out", 0)[live] + margins - horizon.first_day
    rooms, units = numbers(listings, "identical_units", 1)[rows], numbers(blocks, "units", 0)[live]
    units = np.where(units > 0, units, np.where(is_hosts, rooms, 1))
    close_full_nights(market.arrays.bits[NIGHTS:], rows, starts, stops, units, rooms)


def _close_sold_out(market: Market, units_left: Runs, horizon: Horizon) -> None:
    profile = market.profile
    starts = units_left.starts[profile.first : profile.first + profile.exported + 1]
    # A listing's last run is blank, so each of these has a next.
    runs = np.flatnonzero(units_left.values[starts[0] : starts[-1]] == 0) + starts[0]
    rows, one = np.searchsorted(starts, runs, side="right") - 1, np.ones_like(runs)
    first, stop = (
        units_left.days[at].astype(np.int64) - horizon.first_day for at in (runs, runs + 1)
    )
    close_full_nights(market.arrays.bits[NIGHTS:], rows, first, stop, one, one)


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
def close_full_nights(
    planes: Array, rows: Array, starts: Array, stops: Array, units: Array, rooms: Array
) -> None:
    """Each block takes `units` of its listing's `rooms`. A listing's blocks lie together."""
    taken, counted_row = np.zeros(len(planes), np.int64), -1
    for place, row in enumerate(rows):
        others = ~(np.uint64(1) << np.uint64(row & 63))
        takes_all = units[place] >= rooms[place]
        if not takes_all and row != counted_row:
            taken[:], counted_row = 0, row
        for night in range(max(starts[place], 0), min(stops[place], len(planes))):
            taken[night] += units[place]
            if takes_all or taken[night] >= rooms[place]:
                planes[night, row >> 6] &= others
