"""What goes on around a server while its strips are timed: events flow, and releases swap."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import grpc

from benchmarks.support.load import give_way
from coview.lab.services.process import wait_until
from coview.runtime.kafka.connection import open_producer
from coview.v1.inventory_pb2 import ApplyEventsRequest
from coview.v1.inventory_pb2_grpc import InventoryStub
from coview.v1.similar_pb2 import GetSimilarListingsRequest
from coview.v1.similar_pb2_grpc import SimilarListingsStub

REQUESTS_A_SECOND, EVENTS_A_SECOND = 1600, 1000
_EVENTS_AT_ONCE = 5


@contextmanager
def by_grpc(server):
    with grpc.insecure_channel(f"127.0.0.1:{server.port}") as channel:
        apply = InventoryStub(channel).ApplyEvents
        yield lambda events: apply.future(ApplyEventsRequest(events=events)).result


@contextmanager
def by_kafka(services):
    with closing(open_producer(services.settings)) as producer:
        topic = services.settings.events_topic

        def send(events):
            sent = [
                producer.send(topic, e.SerializeToString(), e.listing_id.encode()) for e in events
            ]
            return sent[-1].get

        yield send


@contextmanager
def flowing(sender, server, events, rate=EVENTS_A_SECOND):
    """A sender does not wait, so that the rate holds however slow an acknowledgement is."""
    done = threading.Event()

    def flow():
        give_way()
        with sender() as send:
            start, waits = time.monotonic(), []
            while not done.wait(start + len(waits) * _EVENTS_AT_ONCE / rate - time.monotonic()):
                waits.append(send(list(itertools.islice(events, _EVENTS_AT_ONCE))))
            if len(waits) * _EVENTS_AT_ONCE < 0.98 * rate * (time.monotonic() - start) - 10:
                raise RuntimeError("The events fell behind their rate.")
            for wait in waits:
                wait()

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(flow)
        try:
            yield
            if strip_from(server).calendar_age > 1:
                raise RuntimeError("The consumer fell behind the events.")
        finally:
            done.set()
    sending.result()


@contextmanager
def swapping(store, snapshot, server):
    """To a snapshot that was never joined, with all the events so far to apply."""
    terms = snapshot.terms * random.uniform(1.001, 1.1)
    version = store.snapshots.write(replace(snapshot, terms=terms).to_bundle())
    # Once the load has warmed up.
    threading.Timer(0.5, store.snapshots.point_to, [version]).start()
    yield
    wait_until(lambda: strip_from(server).snapshot_version == version, "the swap", 600)


def strip_from(server):
    with grpc.insecure_channel(f"127.0.0.1:{server.port}") as channel:
        return SimilarListingsStub(channel).GetSimilarListings(GetSimilarListingsRequest())
