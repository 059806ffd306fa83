"""An export as the ledger sees it: its times, and one listing's nights and blocks at a time."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.export import Export
from coview.core.days import Horizon
from coview.core.parts import Array
from coview.v1.inventory_pb2 import Event

HOLD = "hold"
# A block's id, its nights on the horizon, and when it expires.
ExportedBlock: TypeAlias = tuple[bytes, int, float]
# A search starts from a copy of every so-manyth row, and then maps one page and not a dozen.
_SIGNPOST_BLOCKS = 256


class ShownNights(NamedTuple):
    """Before any block. A night that the calendar does not reach is in neither."""

    open: int
    closed: int


class Baseline:
    def __init__(
        self, export: Export, horizon: Horizon, row_of: Callable[[str], int | None]
    ) -> None:
        self.export = export
        self.horizon = horizon
        self.row_of = row_of
        self.calendar_moment = export.moment_of("calendar").timestamp()
        self.blocks_moment = export.moment_of("blocks").timestamp()
        self.cut = export.cut.timestamp() if export.cut else -math.inf
        self._blocks = _Blocks(export.blocks, horizon) if export.blocks else None
        self._markets = export.listings["market"]

    def has_blocks(self, row: int | None) -> bool:
        """Whether the export tells of a listing's blocks. With no row: of every market's."""
        export = self.export
        if row is None or not export.markets_without_blocks:
            return export.blocks is not None and not export.markets_without_blocks
        return export.has_blocks(self._markets[row].as_py())

    def calendar_end(self, row: int | None) -> int | None:
        """The day after the last night that the calendar tells of, if the listing has one."""
        if (calendar := self.export.calendar) is None:
            return None
        if row is None:
            return calendar.span.end_day
        return self.export.calendar_end(self._markets[row].as_py())

    def shortest_calendar_end(self) -> int | None:
        ends = [self.export.calendar_end(name) for name in pc.unique(self._markets).to_pylist()]
        return min((end or 0 for end in ends), default=0) or None

    def nights(self, row: int | None) -> ShownNights:
        if row is None:
            return ShownNights(0, 0)
        calendar, end = self.export.calendar, self.calendar_end(row)
        if calendar is None or end is None:
            return ShownNights((1 << self.horizon.nights) - 1 if self.has_blocks(row) else 0, 0)
        shown_open = calendar.open_nights(row, self.horizon)
        reached = self.horizon.mask(calendar.span.first_day, end)
        return ShownNights(shown_open, reached & ~shown_open)

    def shows_open(self, row: int | None, check_in: int, check_out: int) -> bool:
        """Whether the calendar shows every night of a stay open, but for those that are past."""
        check_in = max(check_in, self.horizon.first_day)
        if check_out <= check_in:
            return True
        calendar = self.export.calendar
        if row is None or calendar is None or check_out > calendar.span.end_day:
            return False
        stay = Horizon(max(check_in, calendar.span.first_day), 0)
        stay = stay._replace(nights=check_out - stay.first_day)
        return stay.nights > 0 and calendar.open_nights(row, stay) == (1 << stay.nights) - 1

    def blocks(self, row: int | None) -> list[ExportedBlock]:
        """Those that are neither cancelled nor past."""
        return self._blocks.live(row) if self._blocks and row is not None else []

    def revisions_ahead(self, event: Event) -> int:
        """The export's revision of a block less the event's, or 0 unless both have one."""
        if self._blocks is None or not (event.HasField("block") and event.HasField("revision")):
            return 0
        if (row := self.row_of(event.listing_id)) is None:
            return 0
        revision = self._blocks.revision(row, event.block.block_id.encode())
        return 0 if revision is None else revision - event.revision

    def holds(self) -> list[tuple[float, str]]:
        """When each hold on the horizon expires, and whose it is."""
        if self._blocks is None:
            return []
        holds = self._blocks.expiries
        listing_ids = self.export.listings["listing_id"].take(self._blocks.rows[list(holds)])
        return list(zip(holds.values(), listing_ids.to_pylist(), strict=True))


class _Blocks:
    """Views of the table's buffers. Slicing the table itself costs more than a whole flip."""

    def __init__(self, table: pa.Table, horizon: Horizon) -> None:
        table = table.combine_chunks()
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

    def live(self, row: int) -> list[ExportedBlock]:
        start, stop = self._places(row)
        if start == stop:
            return []
        columns = zip(
            range(start, stop),
            self._check_ins[start:stop].tolist(),
            self._check_outs[start:stop].tolist(),
            strict=True,
        )
        first_day, mask, expiry = self._horizon.first_day, self._horizon.mask, self.expiries.get
        return [
            (self._id(place), mask(check_in, check_out), expiry(place, math.inf))
            for place, check_in, check_out in columns
            if check_out > first_day and not self._is_cancelled(place)
        ]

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
        places = places[self._check_outs[places] > self._horizon.first_day]
        found = table.select(["kind", "expires_at"]).take(places)
        is_hold = pc.equal(found["kind"].cast(pa.string()), HOLD).fill_null(False).to_numpy()
        moments = found["expires_at"].cast(pa.int64()).to_numpy() / 1e6
        return dict(zip(places[is_hold].tolist(), moments[is_hold].tolist(), strict=True))


def _numbers(column: pa.ChunkedArray) -> Array:
    numbers: Array = column.chunk(0).view(pa.int32()).to_numpy()
    return numbers
