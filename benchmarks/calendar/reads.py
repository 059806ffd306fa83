"""Strips over gRPC: the rate on each ledger, and the tail while events flow and releases swap."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial

import grpc
import numpy as np

from benchmarks.calendar.bookings import bookings
from benchmarks.support.load import compare, coview_server, empty_server, load
from benchmarks.support.reference import TODAY, open_reference, requests_for
from benchmarks.support.region import Services
from benchmarks.support.report import report
from coview.lab.services.process import wait_until
from coview.stores.kafka.connection import open_producer
from coview.stores.releases import Store
from coview.v1.inventory_pb2 import ApplyEventsRequest
from coview.v1.inventory_pb2_grpc import InventoryStub
from coview.v1.similar_pb2 import GetSimilarListingsRequest
from coview.v1.similar_pb2_grpc import SimilarListingsStub

_REQUESTS_A_SECOND, _EVENTS_A_SECOND = 1600, 1000
_EVENTS_AT_ONCE = 5


def rate(folder, store, listing_ids):
    requests = requests_for(open_reference(store), 15_000, 5000)
    for number, request in enumerate(requests):
        request.session_id, request.visitor_id = f"session-{number % 1999}", str(number % 1999)
    with Services(folder, store, TODAY) as services:
        servers = {"an empty handler": services.enter_context(empty_server(folder))}
        servers |= _servers(folder, store, services, requests)
        rates = {name: one.rate for name, one in compare(servers, requests[0], seconds=2).items()}
    rows = [(name, f"{one:,.0f}", f"{one / rates['SQLite']:.0%}") for name, one in rates.items()]
    title = "Strips with session memory, flat out (Redis keeps 60%)"
    report(title, ["", "A second", "Of embedded"], rows)


def tail(folder, store, listing_ids):
    index = open_reference(store)
    requests = requests_for(index, 15_000, 5000)
    # A store of its own, since its pointer moves.
    store = Store(folder / "store")
    store.publish_export(index.export)
    store.snapshots.point_to(store.snapshots.write(index.snapshot.to_bundle()))
    rows, events = [], bookings(listing_ids)
    with Services(folder, store, TODAY) as services:
        for name, server in _servers(folder, store, services, requests).items():
            sender = _by_grpc(server) if name == "SQLite" else _by_kafka(services)
            with sender as send:
                conditions = {
                    "idle": nullcontext,
                    f"{_EVENTS_A_SECOND:,} events a second": partial(_flowing, send, events),
                    "during a swap": partial(_swapping, store, index.snapshot, server),
                }
                p99s = {condition: [] for condition in conditions}
                for _, (condition, meanwhile) in itertools.product(range(3), conditions.items()):
                    with meanwhile():
                        taken = load(server, requests[0], 3, streams=2, rate=_REQUESTS_A_SECOND)
                    p99s[condition].append(taken.p99)
            server.kill()
            for condition, taken in p99s.items():
                p99 = np.median(taken)
                rows.append(
                    (name, condition, f"{p99:.0f}", f"{p99 / np.median(p99s['idle']):.2f}x")
                )
    title = f"Strips at {_REQUESTS_A_SECOND:,} a second (at most 2x)"
    report(title, ["Ledger", "", "p99 µs", "Of idle"], rows)


def _servers(folder, store, services, requests):
    services.consumer()
    flags = {"SQLite": ["--ledger-folder", folder / "ledger"], "Redis": services.region_flags}
    return {
        name: services.enter_context(coview_server(folder, store, requests, *own))
        for name, own in flags.items()
    }


@contextmanager
def _by_grpc(server):
    with grpc.insecure_channel(f"127.0.0.1:{server.port}") as channel:
        apply = InventoryStub(channel).ApplyEvents
        yield lambda events: apply.future(ApplyEventsRequest(events=events)).result


@contextmanager
def _by_kafka(services):
    with closing(open_producer(services.settings)) as producer:
        topic = services.settings.events_topic

        def send(events):
            sent = [
                producer.send(topic, e.SerializeToString(), e.listing_id.encode()) for e in events
            ]
            return sent[-1].get

        yield send


@contextmanager
def _flowing(send, events):
    """`send` does not wait, so that the rate holds however slow an acknowledgement is."""
    done = threading.Event()

    def flow():
        start, waits = time.monotonic(), []
        while not done.wait(
            start + len(waits) * _EVENTS_AT_ONCE / _EVENTS_A_SECOND - time.monotonic()
        ):
            waits.append(send(list(itertools.islice(events, _EVENTS_AT_ONCE))))
        for wait in waits:
            wait()

    with ThreadPoolExecutor(1) as pool:
        flowing = pool.submit(flow)
        try:
            yield
        finally:
            done.set()
    flowing.result()


@contextmanager
def _swapping(store, snapshot, server):
    """To a snapshot that was never joined, with all the events so far to apply."""
    version = store.snapshots.write(replace(snapshot, terms=snapshot.terms * 1.01).to_bundle())
    store.snapshots.point_to(version)
    yield
    with grpc.insecure_channel(f"127.0.0.1:{server.port}") as channel:
        ask = SimilarListingsStub(channel).GetSimilarListings
        wait_until(lambda: ask(GetSimilarListingsRequest()).snapshot_version == version, "the swap")
