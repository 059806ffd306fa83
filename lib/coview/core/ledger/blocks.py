"""The nights and units that blocks take, and the blocks of an export."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.export import HOLD, HOST
from coview.core.catalogue.listing import MAX_PREPARATION_NIGHTS
from coview.core.days import Horizon
from coview.core.ledger.runs import mask_of
from coview.core.parts import Array

# A search starts from a copy of every so-manyth row, and then maps one page and not a dozen.
_SIGNPOST_BLOCKS = 256


class Booked(NamedTuple):
    """One version of a block that is not cancelled."""

    check_in: int
    check_out: int
    # 0 is one unit, or all of them for a host's block.
    units: int
    is_hosts: bool
    expires_at: float


class Occupancy(NamedTuple):
    """How blocks count for one listing. Each block is given as its versions, which unite."""

    horizon: Horizon
    units: int
    preparation_nights: int

    def taken(self, blocks: Iterable[Sequence[Booked]], moment: float) -> Array:
        """For each night, the units that the blocks which are live at a moment take."""
        taken, first_day = np.zeros(self.horizon.nights, np.int64), self.horizon.first_day
        for versions in blocks:
            before = taken.copy() if len(versions) > 1 else taken
            for block in versions:
                if block.expires_at > moment:
                    start, stop = (max(day - first_day, 0) for day in self._days(block))
                    units = block.units or (self.units if block.is_hosts else 1)
                    taken[start:stop] = np.maximum(taken[start:stop], before[start:stop] + units)
        return taken

    def full(self, blocks: Iterable[Sequence[Booked]], moment: float) -> int:
        """The nights on which they take every unit."""
        if self.units > 1:
            return mask_of(self.taken(blocks, moment) >= self.units)
        nights, mask = 0, self.horizon.mask
        for versions in blocks:
            for block in versions:
                if block.expires_at > moment:
                    nights |= mask(*self._days(block))
        return nights

    def _days(self, block: Booked) -> tuple[int, int]:
        margin = 0 if block.is_hosts else self.preparation_nights
        return block.check_in - margin, block.check_out + margin


class ExportedBlocks:
    """Views of the table's buffers. Slicing the table itself costs more than a whole flip."""

    def __init__(self, table: pa.Table, horizon: Horizon) -> None:
        self._units = table["units"]
        self._has_units = self._units.null_count < len(table)
        table = table.drop_columns("units").combine_chunks()
        kinds = table["kind"].chunk(0)
        self._kinds = np.asarray(kinds.indices.fill_null(-2))
        self._host = kinds.dictionary.index(HOST).as_py()
        self._horizon = horizon
        self.rows = _numbers(table["row"])
        self._check_ins = _numbers(table["check_in"])
        self._check_outs = _numbers(table["check_out"])
        cancelled = table["cancelled"].chunk(0)
        self._cancelled_bits = memoryview(cancelled.buffers()[1]).cast("B")
        self._first_bit = cancelled.offset
        self._revisions = table["revision"].chunk(0)
        ids = table["block_id"].chunk(0)
        _, starts, text = ids.buffers()
        self._id_starts = memoryview(starts).cast("B").cast("i")[ids.offset :]
        self._id_text = memoryview(text).cast("B")
        self._row_view = self.rows.data
        self._signposts = self.rows[::_SIGNPOST_BLOCKS].copy().data
        # By place in the table, when each hold that still matters expires.
        self.expiries = self._expiries(table)

    def live(self, row: int, ending_after: int) -> dict[bytes, Booked]:
        start, stop = self._places(row)
        if start == stop:
            return {}
        some = slice(start, stop)
        columns = zip(
            range(start, stop),
            self._check_ins[some].tolist(),
            self._check_outs[some].tolist(),
            self._units[some].fill_null(0).to_pylist() if self._has_units else [0] * (stop - start),
            self._kinds[some].tolist(),
            strict=True,
        )
        expiry = self.expiries.get
        return {
            self._id(place): Booked(
                check_in, check_out, units, kind == self._host, expiry(place, math.inf)
            )
            for place, check_in, check_out, units, kind in columns
            if check_out > ending_after and not self._is_cancelled(place)
        }

    def revision(self, row: int, block_id: bytes) -> int | None:
        if self._revisions.null_count == len(self._revisions):
            return None
        for place in range(*self._places(row)):
            if self._id(place) == block_id:
                revision: int | None = self._revisions[place].as_py()
                return revision
        return None

    def _is_cancelled(self, place: int) -> bool:
        bit = self._first_bit + place
        return bool(self._cancelled_bits[bit >> 3] >> (bit & 7) & 1)

    def _id(self, place: int) -> bytes:
        return self._id_text[self._id_starts[place] : self._id_starts[place + 1]].tobytes()

    def _places(self, row: int) -> tuple[int, int]:
        # NumPy's own search gives up the GIL, which a request would then wait to get back.
        rows, signposts = self._row_view, self._signposts
        low = max(bisect_left(signposts, row) - 1, 0) * _SIGNPOST_BLOCKS
        high = min(bisect_right(signposts, row) * _SIGNPOST_BLOCKS, len(rows))
        start = bisect_left(rows, row, low, high)
        return start, bisect_right(rows, row, start, high)

    def _expiries(self, table: pa.Table) -> dict[int, float]:
        may_expire = pc.and_not(pc.is_valid(table["expires_at"]), table["cancelled"])
        places = pc.indices_nonzero(may_expire).to_numpy()
        places = places[self._check_outs[places] > self._horizon.first_day - MAX_PREPARATION_NIGHTS]
        found = table.select(["kind", "expires_at"]).take(places)
        is_hold = pc.equal(found["kind"].cast(pa.string()), HOLD).fill_null(False).to_numpy()
        moments = found["expires_at"].cast(pa.int64()).to_numpy() / 1e6
        return dict(zip(places[is_hold].tolist(), moments[is_hold].tolist(), strict=True))


def _numbers(column: pa.ChunkedArray) -> Array:
    numbers: Array = column.chunk(0).view(pa.int32()).to_numpy()
    return numbers
