"""Bulk loads: how long they take, and how long a second caller's strips and bookings wait."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import grpc
import numpy as np

from benchmarks.support.bookings import bookings, new_listings, own_ledger
from benchmarks.support.load import Server
from benchmarks.support.reference import TODAY, open_reference, requests_for
from benchmarks.support.report import report
from coview.lab.services.process import wait_until
from coview.v1.admin_pb2 import GetStatusRequest
from coview.v1.admin_pb2_grpc import AdminStub
from coview.v1.inventory_pb2 import ApplyEventsRequest, Event
from coview.v1.inventory_pb2_grpc import InventoryStub
from coview.v1.similar_pb2_grpc import SimilarListingsStub
from tests.support.processes import Services

_PRICED, _NEW, _PRICES_IN_A_CALL = 30_000, 10_000, 1000
# The mock broker keeps only a few megabytes of each.
_PARTITIONS = 32
_STRIPS_A_SECOND, _BOOKINGS_A_SECOND = 100, 10


def prices(folder, store, listing_ids, ledgers=("SQLite", "Redis")):
    """The strips are in the very markets whose prices change."""
    rng, events = random.Random(0), []
    stay = {"check_in": str(TODAY), "check_out": str(TODAY + timedelta(days=365))}
    for listing_id in listing_ids[:_PRICED]:
        # As in real calendars: about a dozen prices, in about fifty runs.
        amounts = [f"{rng.uniform(60, 400):.2f}" for _ in range(12)]
        weeks = [rng.choice(amounts) for _ in range(53)]
        nightly = [weeks[day // 7] for day in range(365)]
        events.append(Event(listing_id=listing_id, revision=1, prices=stay | {"nightly": nightly}))
    calls = [events[at : at + _PRICES_IN_A_CALL] for at in range(0, _PRICED, _PRICES_IN_A_CALL)]
    title = f"A year of prices for {_PRICED:,} listings (60 s, and strips under 100 ms)"
    _run(folder, store, title, calls, set(listing_ids[:_PRICED]), ledgers)


def listings(folder, store, listing_ids, ledgers=("SQLite", "Redis")):
    """The strips are in the other markets."""
    calls = [list(new_listings(open_reference(store).listing(listing_ids[0]), _NEW))]
    title = f"One call of {_NEW:,} new listings (strips under 100 ms)"
    _run(folder, store, title, calls, set(listing_ids[15_000:]), ledgers)


def _run(folder, store, title, calls, anchors, ledgers):
    requests = requests_for(open_reference(store), 15_000, 2000)
    requests = [request for request in requests if request.anchor_id in anchors]
    bodies, rows = [ApplyEventsRequest(events=call).SerializeToString() for call in calls], []
    for ledger in ledgers:
        with ExitStack() as stack:
            flags = own_ledger(folder / "ledger")
            if ledger == "Redis":
                services = stack.enter_context(Services(folder, store, TODAY, _PARTITIONS))
                flags = services.region_flags
                services.consumer()
            ports = [stack.enter_context(serve(folder, store, flags)).port for _ in range(2)]
            seconds, waits = _load(ports, bodies, requests, sorted(anchors))
        worst = (f"{np.percentile(x, 99) * 1000:.0f}, {max(x) * 1000:.0f}" for x in waits)
        rows.append((ledger, f"{seconds:.1f}", *worst))
    callers = ["Strips on the writing replica", "Strips on another", "Bookings"]
    report(title, ["Ledger", "Seconds", *(f"{x}: p99 and most, ms" for x in callers)], rows)


def serve(folder, store, flags, **options):
    words = ["serve", "--store", store.url, "--port", "{port}", "--today", TODAY, *flags]
    words += ["--strip-log", folder / "strips"]
    return Server(folder, "coview.cli", *words, one_core=False, **options)


def connect(port):
    """A connection of its own, so that the server sees another caller."""
    return grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.use_local_subchannel_pool", 1)])


def _load(ports, bodies, requests, listing_ids):
    for port in ports:
        status = AdminStub(connect(port)).GetStatus
        wait_until(lambda: status(GetStatusRequest()).ready, "the server")  # noqa: B023
    send = connect(ports[0]).unary_unary("/coview.v1.Inventory/ApplyEvents")
    book, done = InventoryStub(connect(ports[0])).ApplyEvents, threading.Event()
    strips = [SimilarListingsStub(connect(port)).GetSimilarListings for port in ports]
    booked = (ApplyEventsRequest(events=[one]) for one in bookings(listing_ids))
    for strip in strips:
        strip(requests[0])
    book(next(booked))
    with ThreadPoolExecutor() as pool:
        callers = [
            *(pool.submit(_waits, x, iter(requests * 100), _STRIPS_A_SECOND, done) for x in strips),
            pool.submit(_waits, book, booked, _BOOKINGS_A_SECOND, done),
        ]
        start = time.perf_counter()
        try:
            for body in bodies:
                send(body, timeout=60)
            seconds = time.perf_counter() - start
            # Other replicas and the consumer may still be at work.
            time.sleep(3)
        finally:
            done.set()
    return seconds, [caller.result() for caller in callers]


def _waits(call, requests, rate, done):
    waits = []
    while not done.wait(1 / rate):
        request, start = next(requests), time.perf_counter()
        call(request)
        waits.append(time.perf_counter() - start)
    return waits
