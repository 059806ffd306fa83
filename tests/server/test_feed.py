"""The Feed service, on one machine and in two regions."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import grpc
import pyarrow.parquet as pq
import pytest

from coview.cli.main import main
from coview.client import Client
from coview.consumer.settings import ConsumerSettings
from coview.consumer.visitors import follow_visitors
from coview.core.feed.state import DAY, strongest
from coview.lab.services.process import free_port, wait_until
from coview.lab.services.redis import RedisServer
from coview.runtime.kafka.publisher import Publisher
from coview.server.replica.follower import Follower
from coview.storage.erasures import Erasure, visitor_key
from coview.storage.visitors.redis import RedisVisitors
from coview.v1.admin_pb2 import EraseVisitorRequest, GetStatusRequest
from coview.v1.feed_pb2 import GetFeedRequest, GetGroupFeedRequest, GetPopularRequest
from tests.support.calls import Api
from tests.support.catalogue import ids_of, july, store_of
from tests.support.events import create
from tests.support.feed import impressions, interactions, taste_of, tastes_export, tastes_snapshot
from tests.support.region import Region
from tests.support.server import serving

TRIP = {"check_in": str(july(10)), "check_out": str(july(12))}


@pytest.fixture
def store(tmp_path):
    export = tastes_export()
    return store_of(tmp_path / "store", export, tastes_snapshot(export))


def feed(client, visitor_id="v", **fields):
    return client.feed.GetFeed(GetFeedRequest(visitor_id=visitor_id, count=20, **fields))


def tastes(response):
    return set(map(taste_of, ids_of(response)))


def test_one_machine_from_first_save_to_erasure(store):
    port = free_port()
    with serving(store.url, http_port=port) as target, Client(target, timeout=60) as client:
        api = Api(target, port)
        saves = [{"listing_id": one, "kind": "save"} for one in ("ski-1", "beach-1", "typo")]
        body = {"visitor_id": "v", "interactions": saves}
        recorded = api.fetch("/coview.v1.Feed/RecordInteractions", body)
        assert recorded.json == {"unknownListingIds": ["typo"]}
        first = feed(client, trip=TRIP)
        assert tastes(first) == {"ski", "beach"}
        body = {"visitor_id": "v", "count": 20, "trip": TRIP}
        cards = api.fetch("/coview.v1.Feed/GetFeed", body).json["listings"]
        assert [card["listingId"] for card in cards] == ids_of(first)
        assert (
            len(api.fetch("/coview.v1.Feed/ListArchetypes", {"count": 4}).json["archetypes"]) == 4
        )

        block = {"block_id": "b", **TRIP}
        client.apply_events([{"listing_id": ids_of(first)[0], "revision": 1, "block": block}])
        assert ids_of(first)[0] not in ids_of(feed(client, trip=TRIP))
        client.feed.GetGroupFeed(GetGroupFeedRequest(visitor_ids=["w", "v"]))
        client.feed.GetPopular(GetPopularRequest(market="Lyon"))

        export = tastes_export()
        version = store.snapshots.write(tastes_snapshot(export, seed=5).to_bundle())
        store.snapshots.point_to(version)
        wait_until(lambda: feed(client, "w").snapshot_version == version, "the swap")
        second = feed(client, trip=TRIP, page_token=first.next_page_token)
        assert tastes(second) == {"ski", "beach"}
        assert not set(ids_of(first)) & set(ids_of(second))

    logged = {row["request_id"]: row for row in pq.read_table(store.local / "strips").to_pylist()}
    row = logged[first.request_id]
    assert (row["visitor_id"], row["anchor_id"], row["check_in"]) == ("v", None, july(10))
    assert row["listing_ids"] == ids_of(first)
    assert {row["surface"] for row in logged.values()} == {"feed", "group_feed", "popular"}

    with serving(store.url) as target, Client(target, timeout=60) as client:
        assert tastes(feed(client)) == {"ski", "beach"}
        assert not main(["erase", "v", "--store", store.url])
        assert {card.lane for card in feed(client).listings} == {"popular"}


def test_recording_waits_only_for_the_markets_of_the_listings_that_it_names(store, monkeypatch):
    monkeypatch.setattr(Follower, "apply_behind", lambda *_: time.sleep(0.01))
    with serving(store.url) as target, Client(target, timeout=60) as client:
        before = client.admin.GetStatus(GetStatusRequest()).listings
        client.apply_events([create("named", "Porto"), create("other", "Faro")])
        recorded = client.feed.RecordInteractions(interactions("v", "save", "named", "typo"))
        assert recorded.unknown_listing_ids == ["typo"]
        assert client.admin.GetStatus(GetStatusRequest()).listings == before + 1


def test_recording_needs_the_credential_to_write(store):
    tokens = {"read_token": ["r" * 32], "write_token": ["w" * 32]}
    with serving(store.url, **tokens) as target, Client(target, token="r" * 32) as reader:
        assert feed(reader).listings
        for record, request in [
            (reader.feed.RecordInteractions, interactions("v", "save", "ski-1")),
            (reader.feed.RecordImpressions, impressions("v", "g", "ski-1")),
        ]:
            with pytest.raises(grpc.RpcError) as refusal:
                record(request)
            assert refusal.value.code() == grpc.StatusCode.PERMISSION_DENIED


class Place:
    """One region's server, consumer and Redis."""

    def __init__(self, region, store):
        self.redis = region.redis
        self.settings = ConsumerSettings(store=store.url, **region.cluster)
        self.visitors = region.enter_context(closing(RedisVisitors(self.settings.visitors)))
        region.enter_context(region.consumer())
        region.enter_context(self.following())
        target = region.enter_context(serving(store.url, **region.cluster))
        self.client = region.enter_context(Client(target, timeout=60))

    @contextmanager
    def following(self):
        stop = threading.Event()
        thread = threading.Thread(target=follow_visitors, args=(self.settings, stop))
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def history(self, visitor_id):
        return strongest(*self.visitors.states([visitor_id]))

    def ready(self):
        return self.client.admin.GetStatus(GetStatusRequest()).ready


@pytest.fixture
def places(store, kafka, tmp_path):
    with (
        RedisServer(tmp_path / "east") as east,
        RedisServer(tmp_path / "west") as west,
        Region(store.url, east, kafka, "east") as one,
        Region(store.url, west, kafka, "west") as other,
    ):
        both = Place(one, store), Place(other, store)
        wait_until(lambda: all(place.ready() for place in both), "both regions")
        yield both


def test_retries_and_races_in_two_regions_give_the_feed_of_sending_each_once(places):
    east, west = (place.client for place in places)
    start = int(time.time() * 1000) - 3 * DAY
    did = [("view", "ski-1"), ("save", "ski-1"), ("save", "beach-1"), ("dislike", "beach-2")]

    def reports(client, visitor_id):
        for step, (kind, listing_id) in enumerate(did):
            request = interactions(visitor_id, kind, listing_id, at=start + step)
            yield client.feed.RecordInteractions, request
        for generation in "ab":
            request = impressions(visitor_id, generation, "ski-2", "ski-3")
            request.occurred_at.FromMilliseconds(start)
            yield client.feed.RecordImpressions, request

    for send, request in reports(east, "once"):
        send(request)
    racing = [one for client in (east, west) * 3 for one in reports(client, "often")]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda one: one[0](one[1]), reversed(racing)))

    def agree():
        states = [place.visitors.states(["once", "often"]) for place in places]
        return states[0] == states[1]

    wait_until(agree, "the regions to agree")
    pages = [
        feed(client, visitor_id) for client in (east, west) for visitor_id in ("once", "often")
    ]
    assert tastes(pages[0]) == {"ski", "beach"}
    assert all(page.listings == pages[0].listings for page in pages)
    after = [feed(one, "once", page_token=pages[0].next_page_token) for one in (east, west)]
    assert after[0].listings == after[1].listings
    for place in places:
        counts = place.visitors.counts_since(0, 0)[1]
        assert sum(count.impressions for count in counts) == 8


def test_a_save_just_after_an_erasure_outlives_it_in_a_region_that_hears_of_it_late(places):
    east, west = places
    east.client.feed.RecordInteractions(interactions("v", "save", "ski-1"))
    wait_until(lambda: west.history("v"), "the save")
    erasure = Erasure(time.time_ns() // 10**6, visitor_key("v"))
    east.visitors.erase(erasure)
    wait_until(lambda: time.time_ns() // 10**6 > erasure.milliseconds, "the clock")
    east.client.feed.RecordInteractions(interactions("v", "save", "farm-1"))
    wait_until(lambda: "farm-1" in west.history("v"), "the new save")
    west.visitors.erase(erasure)
    assert list(west.history("v")) == list(east.history("v")) == ["farm-1"]


def test_erasure_reaches_both_regions_and_survives_a_replay_of_kafka(places):
    east, west = places
    with closing(Publisher(east.settings)) as publisher:
        publisher.publish(east.settings.visitors_topic, [(b"k", b"\xff not an update", [])])
    for visitor_id in "erased", "kept":
        east.client.feed.RecordInteractions(interactions(visitor_id, "save", "ski-1"))
    wait_until(lambda: west.history("erased") and west.history("kept"), "the saves")
    removed = east.client.admin.EraseVisitor(EraseVisitorRequest(visitor_id="erased")).removed
    assert removed["histories"] == 1
    assert not east.history("erased")
    wait_until(lambda: not west.history("erased"), "the erasure")

    east.client.feed.RecordInteractions(interactions("erased", "save", "farm-1"))
    wait_until(lambda: west.history("erased"), "the new save")
    west.redis.kill()
    west.redis.start()
    # The same partition holds the old save, and before this one.
    wait_until(lambda: "farm-1" in west.history("erased") and west.history("kept"), "the replay")
    assert list(west.history("erased")) == ["farm-1"]
