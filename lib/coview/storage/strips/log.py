"""The strip log. It never blocks or fails a request, and counts what it has to drop."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from prometheus_client import Counter

from coview.core.feed.cards import FeedPage
from coview.core.filters.filter import Trip, TripFilter
from coview.core.filters.fused import TRIP_FILTERS
from coview.core.index.index import Index
from coview.core.parts import Array
from coview.core.pauses import beside_requests, pause
from coview.core.ranking.slots import Slots
from coview.core.strip.recommender import Strip
from coview.core.strip.request import SURFACES

FORMAT = 1
TRIP_COLUMNS = {name: type for kind in TRIP_FILTERS for name, type in kind.fields.items()}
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
        *TRIP_COLUMNS.items(),
        ("count", pa.int32()),
        ("eligible_count", pa.int32()),
        # The random slots drew from warm listings too, not only cold ones.
        ("explore_all", pa.bool_()),
        ("listing_ids", pa.list_(pa.string())),
        ("scores", pa.list_(pa.float32())),
        ("explore", pa.list_(pa.bool_())),
        ("probabilities", pa.list_(pa.float64())),
        ("nightly_prices", pa.list_(pa.float64())),
        ("total_prices", pa.list_(pa.float64())),
        ("currencies", pa.list_(pa.string())),
        ("shifts", pa.list_(pa.int8())),
        ("promoted", pa.list_(pa.bool_())),
        # The names of the rules that applied to the request.
        ("rules", pa.list_(pa.string())),
    ],
    metadata={"coview_format": str(FORMAT)},
)

# Where these are empty, the log has null.
_OPTIONAL = {"experiment", "arm", "session_id", "visitor_id"}
_MAX_WAITING = 200_000
# Records become columns this many at a time, so that requests never wait long for the interpreter.
_BATCH = 2000
_TICK_SECONDS = 0.2
_CLOSE_SECONDS = 10.0

_DROPPED = Counter("coview_strips_dropped_total", "Served strips that the log had to drop.")
_log = logging.getLogger(__name__)

Sink = Callable[[pa.Table], None]


class _Served(NamedTuple):
    """A row of the log, while it waits."""

    request_id: str
    served_at: float
    snapshot_version: str
    export_version: str
    calendar_age: float
    surface: str
    visitor_id: str
    market: str | None
    trip: Trip
    currency: str | None
    count: int  # type: ignore[assignment]
    eligible_count: int
    slots: Slots
    rules: tuple[str, ...]
    anchor_id: str | None = None
    session_id: str = ""
    experiment: str = ""
    arm: str = ""
    explore_all: bool = False


class StripLog:
    """Hands what was served to a sink every `flush_seconds`, from a thread of its own."""

    def __init__(
        self, sink: Sink, region: str, flush_seconds: float, now: Callable[[], float] = time.time
    ) -> None:
        self._now = now
        self._sink, self._region, self._flush_seconds = sink, region, flush_seconds
        self._waiting: deque[_Served] = deque()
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
        plan, request = strip.plan, strip.plan.request
        served = _Served(
            request_id=plan.request_id,
            served_at=self._now(),
            snapshot_version=index.snapshot_version,
            export_version=index.export_version,
            calendar_age=calendar_age,
            surface=SURFACES[request.surface],
            visitor_id=visitor_id,
            market=request.market.name,
            trip=request.trip,
            currency=plan.home.currency,
            count=plan.query.count,
            eligible_count=strip.eligible_count,
            slots=strip.slots,
            rules=plan.rules.names,
            anchor_id=request.anchor_id,
            session_id=request.session_id,
            experiment=experiment,
            arm=arm,
            explore_all=plan.query.explore_all,
        )
        self._queue(served)

    def add_feed(
        self, page: FeedPage, index: Index, calendar_age: float, experiment: str, arm: str
    ) -> None:
        """A page of a feed is logged as a strip with no anchor."""
        fields = page._asdict()
        fields.update(experiment=experiment, arm=arm)
        request_id = fields.pop("response").request_id
        versions = index.snapshot_version, index.export_version
        self._queue(_Served(request_id, self._now(), *versions, calendar_age, **fields))

    def close(self) -> None:
        """Write what is waiting."""
        self._closing.set()
        self._thread.join(_CLOSE_SECONDS)

    def _queue(self, record: _Served) -> None:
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


def _table(records: list[_Served], region: str) -> pa.Table:
    columns = {}
    # A full batch means a backlog, which pauses would let grow.
    with beside_requests(len(records) < _BATCH):
        for name, column in _columns(records, region):
            columns[name] = column
            pause()
    return pa.table([columns[name] for name in STRIPS.names], schema=STRIPS)


def _columns(records: list[_Served], region: str) -> Iterator[tuple[str, pa.Array]]:
    fields = dict(zip(_Served._fields, zip(*records, strict=True), strict=True))
    yield "region", pa.array([region] * len(records), pa.string())
    yield "served_at", pa.array((np.array(fields.pop("served_at")) * 1e6).astype(np.int64))
    yield from _slot_columns(fields.pop("slots"))
    yield from _trip_columns(fields.pop("trip"))
    # The currency that was used comes last, and so replaces the one that was stated.
    for name, values in fields.items():
        known = [value or None for value in values] if name in _OPTIONAL else values
        yield name, pa.array(known, STRIPS.field(name).type)


def _trip_columns(trips: Sequence[Trip]) -> Iterator[tuple[str, pa.Array]]:
    """What a trip does not state is null, or an empty list."""
    for kind in TRIP_FILTERS:
        places: dict[TripFilter | None, int] = {}
        # Requests that state the same share one filter, which is converted once.
        rows = pa.array([places.setdefault(trip.get(kind), len(places)) for trip in trips])
        logged = [one.logged if one else {} for one in places]
        for name, type in kind.fields.items():
            blank: Any = () if pa.types.is_list(type) else None
            yield name, pa.array([one.get(name) or blank for one in logged], type).take(rows)


def _slot_columns(strips: Sequence[Slots]) -> Iterator[tuple[str, pa.Array]]:
    offsets = pa.array(np.cumsum([0, *(slots.size for slots in strips)]), pa.int32())
    joined = Slots.joined(strips)
    records, ids = joined.records, joined.ids
    id_starts = np.append(0, records["id_length"].cumsum()).astype(np.int32)
    buffers = pa.py_buffer(id_starts), pa.py_buffer(ids)
    columns = {
        "listing_ids": pa.StringArray.from_buffers(len(records), *buffers),
        "scores": records["score"],
        "explore": records["explore"],
        "probabilities": records["probability"],
        # NaN becomes null.
        "nightly_prices": pa.array(records["nightly_price"], from_pandas=True),
        "total_prices": pa.array(records["total_price"], from_pandas=True),
        "currencies": _currencies(records["currency"]),
        "shifts": records["shift"],
        "promoted": records["promoted"],
    }
    for name, values in columns.items():
        yield name, pa.ListArray.from_arrays(offsets, values)


def _currencies(codes: Array) -> pa.Array:
    distinct, places = np.unique(codes, return_inverse=True)
    names = [code.decode() or None for code in distinct.view("S4").tolist()]
    return pa.array(names, pa.string()).take(places)
