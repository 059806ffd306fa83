"""What happened, as the input tables that a real site would export."""

import numpy as np
import pyarrow as pa

from coview.core.parts import Array
from coview.lab.simulator.browsing import KINDS, SHOWN
from coview.lab.simulator.calendars import DAY

_MOMENT = pa.timestamp("us", "UTC")
# An interaction before its ids are spelt out. A check-in of 0 is none.
LINE = np.dtype(
    [
        ("time", "i4"),
        ("visitor", "i4"),
        ("row", "i4"),
        ("request", "i4"),  # into the day's request ids, or -1
        ("check_in", "i2"),
        ("check_out", "i2"),
        ("guests", "i2"),
        ("kind", "i2"),
    ]
)


class Tables:
    def __init__(self, ids: pa.Array, origin: int, *, search_results: bool) -> None:
        self._ids, self._origin, self._search_results = ids, origin, search_results

    def interactions(self, lines: Array, request_ids: list[str]) -> pa.Table:
        undated, request = lines["check_in"] == 0, lines["request"]
        table = pa.table(
            {
                "visitor_id": _text(lines["visitor"]),
                "timestamp": self._moments(lines["time"]),
                "listing_id": self._ids.take(lines["row"]),
                "kind": pa.array(KINDS).take(lines["kind"]),
                "check_in": self._dates(lines["check_in"], undated),
                "check_out": self._dates(lines["check_out"], undated),
                "guests": pa.array(lines["guests"].astype(np.int32), mask=lines["guests"] == 0),
                "request_id": pa.array(request_ids, pa.string()).take(
                    pa.array(request, mask=request < 0)
                ),
            }
        )
        if not self._search_results:
            return table
        page = lines["visitor"].astype(np.int64) << 32 | lines["time"]
        list_ids = pa.array(page, mask=lines["kind"] != SHOWN).cast(pa.string())
        return table.append_column("list_id", list_ids)

    def calendar(self, rows: Array, days: Array, prices: Array) -> pa.Table:
        """Every night is open here, since the blocks tell which are taken."""
        return pa.table(
            {
                "listing_id": self._ids.take(np.repeat(rows, len(days))),
                "date": self._dates(np.tile(days, len(rows))),
                "available": np.ones(prices.size, bool),
                "price": prices.ravel(),
            }
        )

    def blocks(self, first: int, blocks: Array, now: int) -> pa.Table:
        """A cancellation that is still to come is not shown."""
        return pa.table(
            {
                "listing_id": self._ids.take(blocks["row"]),
                "block_id": _text(first + np.arange(len(blocks))),
                "check_in": self._dates(blocks["check_in"]),
                "check_out": self._dates(blocks["check_out"]),
                "kind": pa.array(["booking", "host"]).take((blocks["visitor"] < 0).view(np.int8)),
                "created_at": self._moments(blocks["created"]),
                "cancelled": self._moments(blocks["cancelled"], blocks["cancelled"] >= now),
            }
        )

    def reviews(self, rows: Array, days: Array, scores: Array) -> pa.Table:
        return pa.table(
            {"listing_id": self._ids.take(rows), "date": self._dates(days), "score": scores}
        )

    def _dates(self, days: Array, missing: Array | None = None) -> pa.Array:
        return pa.array(days.astype(np.int32) + self._origin, pa.date32(), mask=missing)

    def _moments(self, seconds: Array, missing: Array | None = None) -> pa.Array:
        micros = (seconds.astype(np.int64) + self._origin * DAY) * 1_000_000
        return pa.array(micros, _MOMENT, mask=missing)


def _text(numbers: Array) -> pa.Array:
    return pa.array(numbers).cast(pa.string())
