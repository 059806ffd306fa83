"""Clients that book and cancel, readers that ask for strips, and the marketplace's own truth."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import grpc

from coview.v1.inventory_pb2 import ApplyEventsRequest, Event
from coview.v1.inventory_pb2_grpc import InventoryStub
from coview.v1.similar_pb2 import GetSimilarListingsRequest
from coview.v1.similar_pb2_grpc import SimilarListingsStub
from tests.faults.history import History, Read, Write

TODAY = date(2027, 7, 1)
STAY = {"check_in": "2027-07-15", "check_out": "2027-07-18"}
ANCHOR = "anchor"
# Booked and cancelled to see that every replica has recovered.
REMOTE = "remote"
CLIENTS = 3
# Few enough that one strip shows every free home.
HOMES = [f"home-{number}" for number in range(20 * CLIENTS)]
_RECONNECT = [("grpc.initial_reconnect_backoff_ms", 100), ("grpc.max_reconnect_backoff_ms", 200)]
_DEADLINE = 10
# An empty Redis has every event so far replayed, and the mock broker gives one for each fetch.
_WRITE_SECONDS = 0.04


class Traffic:
    def __init__(self, replicas, seed, pace=1):
        """A replica has a `target` and a `region`. `pace` scales the rate of calls."""
        self._regions, self._pace = [replica.region for replica in replicas], pace
        self.history = History({home: [] for home in HOMES})
        self._channels = [grpc.insecure_channel(one.target, _RECONNECT) for one in replicas]
        self._stop = threading.Event()
        self._truth = threading.Lock()
        self._bookings = {}
        self._pool = ThreadPoolExecutor(CLIENTS + 2 * len(replicas))
        self._running = [
            *(self._pool.submit(self._write, client, seed) for client in range(CLIENTS)),
            *(self._pool.submit(self._keep_reading, n // 2) for n in range(2 * len(replicas))),
        ]

    def stop(self):
        self._stop.set()
        self._pool.shutdown()
        for one in self._running:
            one.result()

    def close(self):
        self.stop()
        for channel in self._channels:
            channel.close()

    def next_event(self, home):
        """Book a free home, or cancel its booking. The truth changes before anyone is told."""
        with self._truth:
            block_id = self._bookings.pop(home, None)
            if home in self.history.writes:
                self.history.writes[home].append(Write(block_id is None, time.monotonic()))
            if block_id:
                block = {"block_id": block_id, "cancelled": True}
                return Event(listing_id=home, revision=2, block=block)
            self._bookings[home] = str(time.monotonic_ns())
            block = {"block_id": self._bookings[home], **STAY}
            return Event(listing_id=home, revision=1, block=block)

    def truth(self):
        """A moment, and the block of each home that is booked at it."""
        with self._truth:
            return datetime.now(UTC), dict(self._bookings)

    def read(self, replica):
        """The homes in one strip, or None if the replica gave none."""
        request = GetSimilarListingsRequest(anchor_id=ANCHOR, trip=STAY, count=100)
        stub, begun = SimilarListingsStub(self._channels[replica]), time.monotonic()
        response = _call(stub.GetSimilarListings, request)
        if response is None:
            return None
        offered = frozenset(listing.listing_id for listing in response.listings)
        read = Read(replica, begun, time.monotonic(), offered, self._regions[replica])
        self.history.reads.append(read._replace(calendar_age=response.calendar_age))
        return offered

    def send(self, replica, event):
        """Whether the replica acknowledged the event."""
        stub = InventoryStub(self._channels[replica])
        return _call(stub.ApplyEvents, ApplyEventsRequest(events=[event])) is not None

    def _keep_reading(self, replica):
        while not self._stop.wait(0.005 / self._pace):
            self.read(replica)

    def _write(self, client, seed):
        rng = random.Random(f"{seed}-{client}")
        while not self._stop.wait(_WRITE_SECONDS / self._pace):
            home = rng.choice(HOMES[client::CLIENTS])
            event = self.next_event(home)
            while not self.send(replica := rng.randrange(len(self._channels)), event):
                if self._stop.wait(0.02):
                    return
            write = self.history.writes[home][-1]
            write.acknowledged, write.region = time.monotonic(), self._regions[replica]


def _call(method, request):
    try:
        return method(request, timeout=_DEADLINE)
    except grpc.RpcError as error:
        if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
            return None
        raise
