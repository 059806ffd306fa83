"""An export as the ledger sees it: its times, and one listing's nights and blocks at a time."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow.compute as pc

from coview.core.catalogue.export import Export
from coview.core.chunked import take_rows
from coview.core.days import Horizon
from coview.core.ledger.blocks import Booked, ExportedBlocks
from coview.v1.inventory_pb2 import Event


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
        # A listing's records are applied together.
        self.row_of = lru_cache(maxsize=64)(row_of)
        self.calendar_moment = export.moment_of("calendar").timestamp()
        self.blocks_moment = export.moment_of("blocks").timestamp()
        self.cut = export.cut.timestamp() if export.cut else -math.inf
        self._blocks = ExportedBlocks(export.blocks, horizon) if export.blocks else None
        self._markets = export.listings["market"]
        columns = zip(export.listings.column_names, export.listings.columns, strict=True)
        # Those in which at least one listing has a value.
        self.filled = {name: values for name, values in columns if values.null_count < len(values)}

    def value(self, column: str, row: int | None) -> Any:
        return (
            self.filled[column][row].as_py() if column in self.filled and row is not None else None
        )

    def carries(self, column: str, row: int | None) -> bool:
        """Whether the export's files have a column, in a listing's market."""
        if column == "calendar.available":
            return self.export.calendar is not None
        is_patchy = self.export.carried.get(column)
        return self.export.carries(column, self.value("market", row) if is_patchy else "")

    def carries_everywhere(self, column: str) -> bool:
        return self.export.carried.get(column) == []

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
        if row is None or not self.export.calendar_ends:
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
        calendar = self.export.calendar
        if row is None or calendar is None or check_out > calendar.span.end_day:
            return False
        stay = Horizon(max(check_in, calendar.span.first_day), 0)
        stay = stay._replace(nights=check_out - stay.first_day)
        return stay.nights > 0 and calendar.open_nights(row, stay) == (1 << stay.nights) - 1

    def blocks(self, row: int | None, preparation_nights: int) -> dict[bytes, Booked]:
        """By id, those that are neither cancelled nor past."""
        if self._blocks is None or row is None:
            return {}
        return self._blocks.live(row, self.horizon.first_day - preparation_nights)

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
        listing_ids = take_rows(self.export.listings["listing_id"], self._blocks.rows[list(holds)])
        return list(zip(holds.values(), listing_ids.to_pylist(), strict=True))
