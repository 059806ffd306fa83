"""Strips over gRPC: the rate on each ledger, and the tail while events flow and releases swap."""

import itertools
from contextlib import nullcontext
from functools import partial

import numpy as np

from benchmarks.support.bookings import bookings, own_ledger
from benchmarks.support.load import (
    compare,
    coview_server,
    empty_server,
    give_way,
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
from benchmarks.support.reference import TODAY, open_reference, requests_for
from benchmarks.support.report import report
from coview.storage.releases import Store
from tests.support.processes import Services


def rate(folder, store, listing_ids):
    requests = requests_for(open_reference(store), 15_000, 5000)
    for number, request in enumerate(requests):
        request.session_id, request.visitor_id = f"session-{number % 1999}", str(number % 1999)
    with Services(folder, store, TODAY) as services:
        servers = {"an empty handler": services.enter_context(empty_server(folder))}
        servers.update(_servers(folder, store, services, requests))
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
    with off_the_servers_core(), Services(folder, store, TODAY) as services:
        for name, server in _servers(folder, store, services, requests):
            sender = partial(by_grpc, server) if name == "SQLite" else partial(by_kafka, services)
            conditions = {
                "idle": nullcontext,
                f"{EVENTS_A_SECOND:,} events a second": partial(flowing, sender, server, events),
                "during a swap": partial(swapping, store, index.snapshot, server),
            }
            p99s = {condition: [] for condition in conditions}
            for _, (condition, meanwhile) in itertools.product(range(3), conditions.items()):
                with meanwhile():
                    # Five seconds, so that every run holds one write of the strip log.
                    p99s[condition].append(paced(server, requests[0], 5, REQUESTS_A_SECOND).p99)
            server.kill()
            for condition, taken in p99s.items():
                p99 = np.median(taken)
                rows.append(
                    (name, condition, f"{p99:.0f}", f"{p99 / np.median(p99s['idle']):.2f}x")
                )
    title = f"Strips at {REQUESTS_A_SECOND:,} a second (at most 2x)"
    report(title, ["Ledger", "", "p99 µs", "Of idle"], rows)


def _servers(folder, store, services, requests):
    """Each starts when it is asked for."""
    give_way(services.consumer().pid)
    flags = {"SQLite": own_ledger(folder / "ledger"), "Redis": services.region_flags}
    for name, own in flags.items():
        yield name, services.enter_context(coview_server(folder, store, requests, *own))
