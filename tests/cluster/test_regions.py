"""Two regions of real processes, with the store and the strip log on S3."""

import uuid
from contextlib import ExitStack
from itertools import count
from types import SimpleNamespace

import pytest

from coview.client import Client
from coview.lab.services.cluster import Cluster
from coview.lab.services.process import wait_until
from coview.lab.services.traffic import Traffic
from coview.v1.admin_pb2 import EraseVisitorRequest
from coview.v1.inventory_pb2 import ApplyEventsRequest
from coview.v1.similar_pb2 import SOURCE_SESSION
from tests.support.catalogue import TODAY, export_of, homes, ids_of, july, request, store_of
from tests.support.collector import Collector
from tests.support.events import book, cancel
from tests.support.s3 import BUCKET, SECRET
from tests.support.strips import logged

TOKEN = "the-token-that-writes"
HOMES = 60


@pytest.fixture(scope="module")
def world(tmp_path_factory, s3_server):
    folder, url = tmp_path_factory.mktemp("regions"), f"s3://{BUCKET}/{uuid.uuid4().hex}"
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("coview.storage.releases.user_cache_path", lambda _: folder / "cache")
            store = store_of(url, export_of(homes(HOMES, capacity=2)))
        collector = stack.enter_context(Collector())
        environment = collector.environment | {
            "COVIEW_STORE": url,
            "COVIEW_TODAY": str(TODAY),
            "COVIEW_WRITE_TOKEN": TOKEN,
            "COVIEW_STRIP_LOG_SECONDS": "0.3",
            "COVIEW_STRIP_FILE_SECONDS": "1",
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        cluster = stack.enter_context(Cluster(folder, environment))

        def connect(targets):
            return stack.enter_context(Client(targets, token=TOKEN, timeout=60, rest=0.2))

        yield SimpleNamespace(
            cluster=cluster,
            collector=collector,
            strips=store.place / "strips",
            both=connect(cluster.targets),
            east=connect(cluster.targets[0]),
            west=connect(cluster.targets[1]),
        )


def offered(client, check_in, check_out):
    strip = client.similar("0", check_in=july(check_in), check_out=july(check_out), count=100)
    return set(ids_of(strip))


def caller():
    trace, span = uuid.uuid4().hex, uuid.uuid4().hex[:16]
    return trace, span, (("traceparent", f"00-{trace}-{span}-01"),)


def test_a_trace_goes_from_the_caller_through_the_server(world):
    trace, parent, metadata = caller()
    strip = world.east.similar_listings.GetSimilarListings(request(0), metadata=metadata)
    (span,) = wait_until(lambda: world.collector.trace(trace), "the span")
    assert (span.name, span.parent) == ("coview.v1.SimilarListings/GetSimilarListings", parent)
    assert span.facts["coview.request_id"] == strip.request_id
    assert (span.facts["service.name"], span.facts["cloud.region"]) == ("coview-server", "east")


def test_a_trace_follows_a_booking_through_kafka_to_the_other_regions_flip(world):
    trace, parent, metadata = caller()
    booking = ApplyEventsRequest(events=[book(1, "traced", 40, 42)])
    world.east.inventory.ApplyEvents(booking, metadata=metadata)
    assert "1" not in offered(world.east, 40, 42)

    def spans():
        found = {(x.facts["cloud.region"], x.name): x for x in world.collector.trace(trace)}
        wanted = ("east", "coview.v1.Inventory/ApplyEvents"), ("west", "flip")
        return all(key in found for key in wanted) and [found[key] for key in wanted]

    applied, flipped = wait_until(spans, "the flip's span")
    assert (applied.parent, flipped.parent) == (parent, applied.id)
    assert "1" not in offered(world.west, 40, 42)


def test_metrics_of_servers_and_consumers_reach_the_collector(world):
    world.west.similar("0")
    metrics = world.collector.metrics
    latency = "coview-server", "west", "coview_request_duration_seconds"
    lag = "coview-consumer", "west", "coview_consumer_lag_events"
    wait_until(lambda: latency in metrics and lag in metrics, "the metrics")

    def counted():
        return [point for point in metrics[latency].histogram.data_points if point.count]

    for point in wait_until(counted, "the strip to be counted"):
        assert point.count == sum(point.bucket_counts)


def test_erasure_in_one_region_reaches_the_other_and_the_log(world):
    def remembers(client, session):
        return client.similar("0", session_id=session).trip.guests_source == SOURCE_SESSION

    for client in world.east, world.west:
        for visitor in "leaving", "staying":
            client.similar("0", guests=1, session_id=f"of-{visitor}", visitor_id=visitor)
    wait_until(lambda: logged(world.strips, "visitor_id").count("leaving") == 2, "the strips")
    removed = world.east.admin.EraseVisitor(EraseVisitorRequest(visitor_id="leaving")).removed
    assert dict(removed) == {"sessions": 1, "histories": 0, "strips": 2}
    assert not remembers(world.east, "of-leaving")
    wait_until(lambda: not remembers(world.west, "of-leaving"), "west to erase")
    assert remembers(world.east, "of-staying") and remembers(world.west, "of-staying")
    assert "leaving" not in logged(world.strips, "visitor_id")


def test_losing_a_region_under_load_fails_no_call_and_it_returns_in_agreement(world):
    east, _ = world.cluster.regions
    numbers, served = count(1), {"east": [], "west": []}

    def read():
        strip = world.both.similar("0", check_in=july(10), check_out=july(12))
        served[strip.region].append(strip.request_id)
        return strip.region

    def write():
        """Homes 10 and up are booked and freed in turn."""
        revision = next(numbers)
        home = 10 + revision % (HOMES - 10)
        change = cancel(home, "b", revision) if revision % 3 else book(home, "b", 10, 12, revision)
        world.both.apply_events([change])
        return "written"

    world.both.apply_events([book(2, "before", 10, 12)])
    with Traffic(read, pause=0.01) as reads, Traffic(write, callers=1, pause=0.02) as writes:
        reads.wait_for("east", 50)
        east.kill()
        reads.wait_for("west", 50)
        world.both.apply_events([book(3, "during", 10, 12)])
        writes.wait_for("written", 10)
        east.launch()
        reads.wait_for("east", 1)
        assert not {"2", "3"} & offered(world.east, 10, 12)
    assert reads.failures == writes.failures == []
    wait_until(lambda: offered(world.east, 10, 12) == offered(world.west, 10, 12), "agreement")
    assert 10 < len(offered(world.east, 10, 12)) < HOMES - 3

    # What the killed server still held in memory is lost. Nothing else is, and nothing is doubled.
    awaited = {*served["west"], served["east"][-1]}
    wait_until(lambda: awaited <= set(logged(world.strips, "request_id")), "the strips")
    ids = logged(world.strips, "request_id")
    assert len(ids) == len(set(ids))


def test_no_secret_is_in_a_log_or_a_trace(world):
    logs = [
        process.log for each in world.cluster.regions for process in (each.server, each.consumer)
    ]
    said = b"".join(log.read_bytes() for log in logs) + world.collector.raw
    assert b"coview" in said
    assert not [secret for secret in (TOKEN, SECRET, "leaving") if secret.encode() in said]
