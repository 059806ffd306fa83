"""The catalogue as it stood at moments in the past, worked out from the times of its blocks."""

import math
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.export import HOLD, HOST, Export
from coview.core.days import Clock, Horizon, date_text
from coview.core.index.index import Index
from coview.core.index.market import Market
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.blocks import Booked, Occupancy
from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array
from coview.indexer.sessions.sessions import NO_ROW, Sessions
from coview.v1.similar_pb2 import GetSimilarListingsRequest

_DAY = 86_400
_NIGHTS_AHEAD = 400
# A row from a wrong clock must not stretch the horizon over decades.
_MOST_DAYS = 730
_ALWAYS = 2**62


def why_undated(export: Export, sessions: Sessions) -> str | None:
    """What keeps the calendars of the past from being known, if anything does."""
    if not sessions.timed:
        return "the interactions have no times"
    if export.blocks is None:
        return "the store has no blocks"
    if export.blocks["created_at"].null_count == len(export.blocks):
        return "the blocks have no created_at"
    return None


def without_nights(export: Export) -> Export:
    """With nothing that tells which nights were open on the day of the export."""
    return replace(
        export, calendar=None, blocks=None, markets_without_blocks=frozenset(), units_left=None
    )


@dataclass(frozen=True)
class _Moment(Clock):
    seconds: list[float] = field(default_factory=lambda: [0.0])

    def now(self) -> float:
        return self.seconds[0]


class PastIndex:
    """An index whose clock and calendars are wound forward to the end of one session after another.

    Where the past cannot be known, it has no calendar.
    """

    def __init__(self, export: Export, snapshot: Snapshot, sessions: Sessions) -> None:
        self._dated = why_undated(export, sessions) is None
        self._clock, self._export, self._sessions = _Moment(), export, sessions
        self._ids = export.listings["listing_id"]
        now = without_nights(export)
        if not self._dated or export.blocks is None:
            self.index = Index.of(now, snapshot, self._clock, Horizon(0, 1))
            return
        middle, reach = int(np.median(sessions.times)), _MOST_DAYS * _DAY // 2
        self._first, self._last = sessions.times[[0, -1]].clip(middle - reach, middle + reach)
        self._clock.seconds[0] = float(self._first)
        days = int(self._last - self._first) // _DAY
        horizon = self._clock.horizon(days + _NIGHTS_AHEAD)

        blocks = export.blocks
        self._rows, self._check_ins, self._check_outs = (
            blocks[name].cast(pa.int32()).to_numpy() for name in ("row", "check_in", "check_out")
        )
        self._units = blocks["units"].fill_null(0).to_numpy()
        self._is_hosts = np.asarray(pc.is_in(blocks["kind"], pa.array([HOST])))
        self._starts = np.searchsorted(self._rows, np.arange(len(export.listings) + 1))
        self._made, self._lifted = _lives(blocks)
        self._spare_own_bookings(sessions)
        closed = (self._made < self._first) & (self._lifted > self._first)
        blocks = blocks.set_column(blocks.column_names.index("cancelled"), "cancelled", [~closed])
        self.index = Index.of(replace(now, blocks=blocks), snapshot, self._clock, horizon)
        self._baseline = Baseline(export, horizon, self.index.export_row)
        self._wound_to: dict[str, int] = {}

    def request(self, session: int, view: int, recent: int) -> GetSimilarListingsRequest | None:
        """What a view would have asked, with its market wound to the end of its session.

        Ask in the order of time. None is a session too far from the others to replay.
        """
        sessions = self._sessions
        seen = sessions.rows[max(sessions.starts[session], view - recent) : view + 1]
        *earlier, anchor_id = (self._ids[row].as_py() for row in seen.tolist())
        request = GetSimilarListingsRequest(
            anchor_id=anchor_id, recent_listing_ids=earlier, session_id=str(session)
        )
        market, _ = self.index.find(anchor_id)
        if market.profile.has_capacities:
            request.trip.guests = int(sessions.guests[session])
        if not self._dated:
            return request
        if not self._first <= sessions.times[session] <= self._last:
            return None
        self.wind(market, int(sessions.times[session]))
        if nights := int(sessions.nights[session]):
            check_in = int(sessions.check_ins[session])
            request.trip.check_in = date_text(check_in)
            request.trip.check_out = date_text(check_in + nights)
        return request

    def wind(self, market: Market, moment: int) -> None:
        self._clock.seconds[0] = float(moment)
        first, stop = market.profile.first, market.profile.first + market.profile.exported
        blocks = slice(self._starts[first], self._starts[stop])
        made, lifted = self._made[blocks], self._lifted[blocks]
        since = self._wound_to.get(market.name, self._first)
        changed = ((made >= since) & (made < moment)) | ((lifted > since) & (lifted <= moment))
        rows = np.unique(self._rows[blocks][changed])
        if self._export.calendar and market.name not in self._wound_to:
            rows = np.arange(first, stop)
        for row in rows.tolist():
            market.set_calendar(
                row - first, self._open_nights(row, moment), self._export.rules.of(row)
            )
        self._wound_to[market.name] = moment

    def _open_nights(self, row: int, moment: int) -> int:
        horizon, baseline = self.index.horizon, self._baseline
        rooms = Occupancy(
            horizon,
            baseline.value("identical_units", row) or 1,
            baseline.value("preparation_nights", row) or 0,
        )
        some = slice(self._starts[row], self._starts[row + 1])
        columns = self._check_ins, self._check_outs, self._units, self._is_hosts
        blocks = [
            [Booked._make((*fields, math.inf))]
            for fields in zip(*(column[some].tolist() for column in columns), strict=True)
        ]
        is_live = (self._made[some] < moment) & (moment < self._lifted[some])
        closed = rooms.full(compress(blocks, is_live), moment)
        # Nothing tells since when the calendar has shown a night closed under no block.
        closed |= baseline.nights(row).closed & ~rooms.full(blocks, moment)
        return (1 << horizon.nights) - 1 & ~closed

    def _spare_own_bookings(self, sessions: Sessions) -> None:
        """A booking's block may be stamped before its session ends, and must not hide it."""
        for session in np.flatnonzero(sessions.booked != NO_ROW):
            row, check_in = sessions.booked[session], sessions.check_ins[session]
            blocks = slice(self._starts[row], self._starts[row + 1])
            made, moment = self._made[blocks], sessions.times[session]
            own = self._check_ins[blocks] == check_in
            own &= self._check_outs[blocks] == check_in + sessions.nights[session]
            made[own & (made < moment) & (self._lifted[blocks] > moment)] = moment


def _lives(blocks: pa.Table) -> tuple[Array, Array]:
    """When each block was made and lifted, in Unix seconds.

    One with no time of making was always there. One cancelled at an unknown time never was.
    """

    def seconds(name: str, unknown: int) -> Array:
        micros = blocks[name].cast(pa.int64()).fill_null(unknown).to_numpy()
        return np.asarray(micros // 1_000_000)

    lifted = np.where(blocks["cancelled"], seconds("cancelled_at", -_ALWAYS), _ALWAYS)
    holds = np.asarray(pc.is_in(blocks["kind"], pa.array([HOLD])))
    expired = np.where(holds, seconds("expires_at", _ALWAYS), _ALWAYS)
    return seconds("created_at", -_ALWAYS), np.minimum(lifted, expired)
