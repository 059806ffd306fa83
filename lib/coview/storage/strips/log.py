"""The strip log. It never blocks or fails a request, and counts what it has to drop."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from prometheus_client import Counter

from coview.core.feed.cards import Page
from coview.core.index.index import Index
from coview.core.pauses import beside_requests, pause
from coview.core.strip.plan import SURFACES
from coview.core.strip.recommender import Strip
from coview.core.strip.slots import read_slots

FORMAT = 1
STRIPS = pa.schema(
    [
        ("request_id", pa.string()),
        ("served_at", pa.timestamp("us", "UTC")),
        ("region", pa.string()),
        ("snapshot_version", pa.string()),
        ("export_version", pa.string()),
        ("calendar_age", pa.float32()),
        ("experiment", pa.string()),
        ("arm", pa.string()),
        ("surface", pa.string()),
        ("session_id", pa.string()),
        ("visitor_id", pa.string()),
        ("anchor_id", pa.string()),
        ("market", pa.string()),
        ("check_in", pa.date32()),
        ("check_out", pa.date32()),
        ("guests", pa.int32()),
        ("min_price", pa.string()),
        ("max_price", pa.string()),
        ("currency", pa.string()),
        ("amenities", pa.list_(pa.string())),
        ("count", pa.int32()),
        ("eligible_count", pa.int32()),
        # The random slots drew from all eligible listings, not only the cold ones.
        ("explore_all", pa.bool_()),
        ("listing_ids", pa.list_(pa.string())),
        ("scores", pa.list_(pa.float32())),
        ("explore", pa.list_(pa.bool_())),
        ("probabilities", pa.list_(pa.float64())),
    ],
    metadata={"coview_format": str(FORMAT)},
)

# The fields of a record, as `StripLog.add` queues it.
_RECORD = (
    *("request_id", "served_at", "snapshot_version", "export_version", "calendar_age"),
    *("experiment", "arm", "surface", "session_id", "visitor_id", "anchor_id", "market"),
    *("check_in", "nights", "guests", "min_price", "max_price", "currency", "amenities"),
    *("count", "eligible_count", "explore_all", "slots", "shown"),
)
# Where these are empty or zero, the log has null.
_OPTIONAL = {"experiment", "arm", "session_id", "visitor_id", "guests", "min_price", "max_price"}
_MAX_WAITING = 200_000
# Records become columns this many at a time, so that requests never wait long for the interpreter.
_BATCH = 2000
_TICK_SECONDS = 0.2

_DROPPED = Counter("coview_strips_dropped_total", "Served strips that the log had to drop.")
_log = logging.getLogger(__name__)

Sink = Callable[[pa.Table], None]


class StripLog:
    """Hands what was served to a sink every `flush_seconds`, from a thread of its own."""

    def __init__(
        self, sink: Sink, region: str, flush_seconds: float, now: Callable[[], float] = time.time
    ) -> None:
        self._now = now
        self._sink, self._region, self._flush_seconds = sink, region, flush_seconds
        self._waiting: deque[tuple[Any, ...]] = deque()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="strip-log", daemon=True)
        self._thread.start()

    def add(
        self,
        strip: Strip,
        index: Index,
        visitor_id: str,
        calendar_age: float,
        experiment: str = "",
        arm: str = "",
    ) -> None:
        request_id, session_id, anchor_id, market, _, trip, currency, _, ask, _, surface, _, _ = (
            strip.plan
        )
        check_in, nights, guests, min_price, max_price, _, amenities = trip
        # fmt: off
        self._queue((
            request_id, self._now(), index.snapshot_version, index.export_version, calendar_age,
            experiment, arm, SURFACES[surface], session_id, visitor_id, anchor_id, market.name,
            check_in, nights, guests, min_price, max_price, currency, amenities,
            ask.count, strip.eligible_count, ask.explore_all, strip.slots, strip.shown,
        ))
        # fmt: on

    def add_feed(self, page: Page, index: Index, calendar_age: float) -> None:
        """A page of a feed is logged as a strip with no anchor."""
        response, surface, visitor_id, market, trip, count, eligible_count, slots = page
        # fmt: off
        self._queue((
            response.request_id, self._now(), index.snapshot_version, index.export_version,
            calendar_age, "", "", surface, "", visitor_id, None, market,
            *trip[:5], trip.currency or None, trip.amenities,
            count, eligible_count, False, slots, len(response.listings),
        ))
        # fmt: on

    def close(self, timeout: float = 10.0) -> None:
        """Write what is waiting."""
        self._closing.set()
        self._thread.join(timeout)

    def _queue(self, record: tuple[Any, ...]) -> None:
        if len(self._waiting) < _MAX_WAITING:
            self._waiting.append(record)
        else:
            _DROPPED.inc()

    def _run(self) -> None:
        tables: list[pa.Table] = []
        due = time.monotonic() + self._flush_seconds
        while True:
            closing = self._closing.wait(min(_TICK_SECONDS, self._flush_seconds))
            for _ in range(-(-len(self._waiting) // _BATCH)):
                records = [self._waiting.popleft() for _ in range(min(_BATCH, len(self._waiting)))]
                tables.append(_table(records, self._region))
            full = sum(table.num_rows for table in tables) >= _MAX_WAITING
            if tables and (closing or full or time.monotonic() >= due):
                self._flush(pa.concat_tables(tables))
                tables, due = [], time.monotonic() + self._flush_seconds
            if closing:
                return

    def _flush(self, table: pa.Table) -> None:
        try:
            self._sink(table)
        except Exception as error:
            _DROPPED.inc(table.num_rows)
            _log.warning("dropped %d strips from the log: %s", table.num_rows, error)


def _table(records: list[tuple[Any, ...]], region: str) -> pa.Table:
    columns = {}
    # A full batch means a backlog, which pauses would let grow.
    with beside_requests(len(records) < _BATCH):
        for name, column in _columns(records, region):
            columns[name] = column
            pause()
    return pa.table([columns[name] for name in STRIPS.names], schema=STRIPS)


def _columns(records: list[tuple[Any, ...]], region: str) -> Iterator[tuple[str, pa.Array]]:
    fields = dict(zip(_RECORD, zip(*records, strict=True), strict=True))
    yield "region", pa.array([region] * len(records), pa.string())
    yield from read_slots(fields.pop("slots"), fields.pop("shown")).items()
    yield "served_at", pa.array((np.array(fields.pop("served_at")) * 1e6).astype(np.int64))
    check_in, nights = (np.array(fields.pop(name), np.int32) for name in ("check_in", "nights"))
    yield "check_in", pa.array(check_in, mask=nights == 0)
    yield "check_out", pa.array(check_in + nights, mask=nights == 0)
    for name, values in fields.items():
        known = [value or None for value in values] if name in _OPTIONAL else values
        yield name, pa.array(known, STRIPS.field(name).type)
