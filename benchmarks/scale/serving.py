"""A replica of the built store: its start, memory, latency beside an empty handler, and swap."""

import shutil
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq

from benchmarks.scale.memory import Peak, gigabytes, memory_of
from benchmarks.support.bookings import bookings, own_ledger
from benchmarks.support.load import (
    Load,
    coview_server,
    empty_server,
    give_way,
    load,
    off_the_servers_core,
    paced,
)
from benchmarks.support.meanwhile import (
    EVENTS_A_SECOND,
    REQUESTS_A_SECOND,
    by_grpc,
    by_kafka,
    flowing,
    swapping,
)
from benchmarks.support.reference import TODAY
from benchmarks.support.report import report
from coview.core.model.snapshot import Snapshot
from tests.support.processes import Services

_BOOKED_LISTINGS = 200_000
# A second. 7.2 million bookings a month are three, and hosts and peaks add to them.
_EVENT_RATES = 0, 50, EVENTS_A_SECOND
_ROUNDS = 3
_SWAP_SECONDS = 20
_SETTLING_SECONDS = 4
# The join's arrays that hold vectors, the calendar and the filter columns.
_SCANNED = ("lines", "bits", "prices", "price_ranges", "stays", "soonest", "amenities")


def serve(marketplace, **options):
    store = marketplace.store
    shutil.rmtree(store.cache / "joins", ignore_errors=True)
    with (
        off_the_servers_core(),
        tempfile.TemporaryDirectory() as folder,
        Services(Path(folder), store, TODAY) as services,
    ):
        run = _Run(marketplace, Path(folder), services, **options)
        try:
            run.embedded()
            run.on_redis()
        finally:
            run.print()


class _Run:
    def __init__(self, marketplace, folder, services, seconds, one_core, sessions):
        self._store, self._requests = marketplace.store, marketplace.requests()
        for request in self._requests if not sessions else ():
            request.ClearField("session_id")
        self._one_core = one_core
        self._folder, self._services, self._seconds = folder, services, seconds
        ids = pq.read_table(marketplace.file("listings"), columns=["listing_id"])[0]
        self._listings = len(ids)
        booked = np.arange(0, len(ids), len(ids) // _BOOKED_LISTINGS + 1)
        self._events = bookings(ids.take(booked).to_pylist())
        self._empty = services.enter_context(empty_server(folder, one_core=one_core))
        self._sizes, self._latencies, self._notes = [], [], []

    def embedded(self):
        flags = own_ledger(self._folder / "ledger")
        first = self._start("A start that must join", flags)
        self._note_scanned()
        load(first, self._requests[0], self._seconds)
        self._size("After strips across the markets", first)
        sender = partial(by_grpc, first)
        for rate in _EVENT_RATES[1:]:
            with flowing(sender, first, self._events, rate), Peak(first.pid) as peak:
                time.sleep(_SETTLING_SECONDS)
                name = f"At {rate:,} events a second: peak"
                self._sizes.append((name, None, *peak.take().cells()))
        self._time("Embedded", first, sender)
        self._note_resident(first)
        time.sleep(_SETTLING_SECONDS)
        self._size("  afterwards", first)

        alone = _proportional(first)
        second = self._start("A start with the join made, as after a build", flags)
        load(second, self._requests[0], self._seconds)
        added = _proportional(first) + _proportional(second) - alone
        self._notes.append(f"A further worker adds {gigabytes(added)} GB, shared pages apart.")
        second.kill()
        self._swap(first)
        first.kill()

    def on_redis(self):
        give_way(self._services.consumer().pid)
        server = self._start("A start on Redis", self._services.region_flags)
        load(server, self._requests[0], self._seconds)
        self._time("On Redis", server, partial(by_kafka, self._services))

    def print(self):
        report(
            f"A replica of {self._listings:,} simulated listings "
            "(at most 2 GB, and ready in 10 s, at full size)",
            ["", "Seconds", "Resident GB", "Anonymous GB"],
            self._sizes,
        )
        print(*self._notes, sep="\n")
        report(
            f"{REQUESTS_A_SECOND:,} dated requests a second, with logging on "
            "(p50 at most 1.5x, and p99 3x, of an empty handler's)",
            ["Server", "Events a second", "Requests a second", "p50 µs", "p99 µs"],
            self._latencies,
        )

    def _start(self, name, flags):
        server = coview_server(
            self._folder, self._store, self._requests, *flags, one_core=self._one_core
        )
        self._services.callback(server.kill)
        started = time.monotonic()
        with Peak(server.launch().pid) as peak:
            server.wait_ready()
            self._sizes.append(
                (f"{name}: peak", f"{time.monotonic() - started:.1f}", *peak.take().cells())
            )
        self._size("  when ready", server)
        return server

    def _size(self, name, server):
        self._sizes.append((name, None, *memory_of(psutil.Process(server.pid)).cells()))

    def _time(self, name, server, sender):
        # The empty handler is timed with no events, or the server would take its core.
        loads = {("Empty handler", 0): []} | {(name, rate): [] for rate in _EVENT_RATES}
        for _ in range(_ROUNDS):
            for (which, rate), taken in loads.items():
                timed = server if which == name else self._empty
                with flowing(sender, server, self._events, rate) if rate else nullcontext():
                    taken.append(paced(timed, self._requests[0], self._seconds, REQUESTS_A_SECOND))
        rows = [(*key, Load(*np.median(taken, axis=0))) for key, taken in loads.items()]
        floor = rows[0][-1]
        self._latencies += [
            (
                name,
                f"{events:,}",
                f"{taken.rate:,.0f}",
                f"{taken.p50:.0f} ({taken.p50 / floor.p50:.2f}x)",
                f"{taken.p99:.0f} ({taken.p99 / floor.p99:.2f}x)",
            )
            for name, events, taken in rows
        ]

    def _swap(self, server):
        snapshots = self._store.snapshots
        snapshot = Snapshot.from_bundle(snapshots.read(snapshots.current()))
        with Peak(server.pid, unobtrusive=True) as peak:
            with swapping(self._store, snapshot, server):
                started = time.monotonic()
                taken = paced(server, self._requests[0], _SWAP_SECONDS, REQUESTS_A_SECOND)
            self._notes.append(f"During a swap, p50 is {taken.p50:.0f} µs and p99 {taken.p99:.0f}.")
            seconds = f"{time.monotonic() - started:.1f}"
            name = "A swap: peak, with the process that joins"
            self._sizes.append((name, seconds, *peak.take().cells()))
        load(server, self._requests[0], self._seconds)
        self._size("  afterwards", server)

    def _note_scanned(self):
        files = self._store.cache.glob("joins/*/*")
        size = sum(file.stat().st_size for file in files if file.stem in _SCANNED)
        self._notes.append(
            f"Vectors, calendar and filter columns take {gigabytes(size)} GB (at most 1)."
        )

    def _note_resident(self, server):
        sizes = Counter()
        for mapped in psutil.Process(server.pid).memory_maps():
            path = Path(mapped.path)
            if path.is_relative_to(self._store.local):
                sizes[f"{path.parts[-3]}/{path.stem}"] += mapped.rss
        largest = (f"{name} {gigabytes(size)}" for name, size in sizes.most_common(12))
        self._notes.append(f"Resident after events, in GB: {', '.join(largest)}.")


def _proportional(server):
    """A page that two processes map counts half for each."""
    return psutil.Process(server.pid).memory_full_info().pss
