"""Six ways in which one caller used to hurt the others, and a cluster to do them to."""

import itertools
import random
import signal
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import grpc

from coview.api import build
from coview.core.catalogue.listing import listings_table
from coview.core.errors import UnavailableError
from coview.core.feed.state import strongest, update_of
from coview.lab.services.kafka import TOPICS
from coview.storage.erasures import visitor_key
from coview.storage.releases import Store
from coview.storage.visitors.redis import RedisVisitors
from coview.storage.visitors.settings import VisitorSettings
from coview.v1.inventory_pb2 import ApplyEventsRequest
from coview.v1.inventory_pb2_grpc import InventoryStub
from coview.v1.similar_pb2 import BatchGetSimilarListingsRequest
from coview.v1.similar_pb2_grpc import SimilarListingsStub
from tests.faults.deployments import Cluster
from tests.faults.traffic import TODAY
from tests.support.catalogue import home
from tests.support.scripted_kafka import ScriptedKafka

# The bad caller works in Porto. Faro is left to others.
MARKET_SIZE = 5000
_BULK = 10_000
_SILENT_PATHS = (
    "/coview.v1.SimilarListings/GetSimilarListings",
    "/coview.v1.SimilarListings/BatchGetSimilarListings",
    "/coview.v1.Inventory/ApplyEvents",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
)


class SlowCluster(Cluster):
    """Its scripted brokers take 70 ms to replicate a write, as those in three regions would."""

    def __init__(self, folder, seed, outage_seconds, **settings):
        # So that a run that is told to stop takes its processes with it.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        others = [
            home(f"{market}-{number}", market, **_columns(number))
            for market in ("Porto", "Faro")
            for number in range(MARKET_SIZE)
        ]
        super().__init__(folder, seed, outage_seconds, others=others, **settings)
        # A model from a real build, so that placing a new listing costs what it does for users.
        columns = ["listing_id", "market", *_columns(0)]
        built = build(listings=listings_table(others).select(columns), store=folder / "built")
        bundle = Store(folder / "built").snapshots.read(built.snapshot_version)
        self.store.snapshots.point_to(self.store.snapshots.write(bundle))

    def open_kafka(self):
        kafka = ScriptedKafka()
        kafka.replication_seconds = 0.07
        return kafka

    def replace_kafka(self):
        self.kafka.down()
        self.kafka.cluster_id = uuid.uuid4().hex
        for topic in TOPICS:
            self.kafka.create_topic(topic)
        self.kafka.up()


class BadCaller:
    """Each way lasts about `seconds`, or one call, and counts how its own calls ended."""

    def __init__(self, cluster, seconds):
        self._cluster, self._seconds = cluster, seconds
        self.channel = grpc.insecure_channel(
            cluster.replicas[0].target, [("grpc.use_local_subchannel_pool", 1)]
        )
        self._batch = SimilarListingsStub(self.channel).BatchGetSimilarListings
        self._apply = InventoryStub(self.channel).ApplyEvents
        self._numbers = itertools.count(1)
        self.ways = [
            self.calls_with_no_body,
            self.crawler_and_unknown_listings,
            self.abandoned_batches,
            self.new_listings,
            self.bulk_bookings,
            self.poison_message,
        ]

    def calls_with_no_body(self):
        over = threading.Event()
        calls = [
            self.channel.stream_stream(path)(iter(over.wait, True)) for path in _SILENT_PATHS * 15
        ]
        time.sleep(self._seconds)
        held = sum(call.cancel() for call in calls)
        over.set()
        return Counter({"held open": held})

    def new_listings(self):
        revision = next(self._numbers)
        return self._send(
            {"listing_id": f"new-{n}", "revision": revision}
            | {"listing": {"market": "Porto", **_columns(n), "price": str(50 + n % 200)}}
            for n in range(_BULK)
        )

    def abandoned_batches(self):
        batch = _batch(1000, lambda: "")
        with ThreadPoolExecutor(8) as pool:
            each = pool.map(self._repeat, [lambda: _outcome(self._batch, batch, 0.02)] * 8)
            return sum(each, Counter())

    def crawler_and_unknown_listings(self):
        def crawl():
            batch = _batch(500, lambda: uuid.uuid4().hex)
            unknown = (_booking(uuid.uuid4().hex, "B", 1) for _ in range(1000))
            return _outcome(self._batch, batch) + self._send(unknown)

        return self._repeat(crawl)

    def bulk_bookings(self):
        revision = next(self._numbers)
        return self._send(
            _booking(f"Porto-{n % MARKET_SIZE}", f"B-{n}", revision) for n in range(_BULK)
        )

    def poison_message(self):
        """Then a sound message follows it in the same partition, and must get through."""
        cluster, saved = self._cluster, f"Porto-{next(self._numbers)}"
        now, region = time.time_ns() // 10**6, cluster.regions[0]
        update = update_of(now, save=[(saved, now, 0)]).SerializeToString()
        visitors = RedisVisitors(VisitorSettings(redis=cluster.redises[region].url, region=region))
        try:
            for value in b"\x08\x63", update:
                cluster.publisher.publish(TOPICS[3], [(visitor_key("v").encode(), value, [])])
            time.sleep(self._seconds)
            is_stored = saved in strongest(*visitors.states(["v"]))
        except UnavailableError:
            return Counter(["UNAVAILABLE"])
        finally:
            visitors.close()
        return Counter(["the topic went on" if is_stored else "the topic was held up"])

    def _send(self, events):
        return _outcome(self._apply, ApplyEventsRequest(events=list(events)))

    def _repeat(self, call):
        outcomes, end = Counter(), time.monotonic() + self._seconds
        while time.monotonic() < end:
            outcomes += call()
        return outcomes


def _columns(number):
    rng = random.Random(number)
    place = {"latitude": rng.gauss(41, 0.03), "longitude": rng.gauss(-8, 0.03)}
    size = {"capacity": rng.randint(1, 8), "bedrooms": rng.randint(1, 4)}
    return place | size | {"price": rng.randint(40, 300), "host_id": str(number // 2)}


def _booking(listing_id, block_id, revision):
    check_in = TODAY + timedelta(days=random.randrange(1, 300))
    stay = {"check_in": str(check_in), "check_out": str(check_in + timedelta(days=3))}
    return {"listing_id": listing_id, "revision": revision, "block": {"block_id": block_id, **stay}}


def _batch(count, session_id):
    requests = [{"anchor_id": f"Porto-{n}", "session_id": session_id()} for n in range(count)]
    return BatchGetSimilarListingsRequest(requests=requests)


def _outcome(method, request, timeout=120):
    try:
        method(request, timeout=timeout)
    except grpc.RpcError as error:
        return Counter([error.code().name])
    return Counter(["OK"])
