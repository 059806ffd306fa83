"""What 0.1.0 stored opens whole, and gives the answers that 0.1.0 gave."""

import json
import shutil
from base64 import b64decode
from contextlib import ExitStack, contextmanager

import confluent_kafka
import duckdb
import pytest
from google.protobuf.json_format import MessageToDict

from coview.client import Client
from coview.core.catalogue.export import Export
from coview.lab.services.cluster import COVIEW, is_serving
from coview.lab.services.process import Process, free_port, wait_until
from coview.lab.services.redis import RedisServer
from coview.storage.releases import Store
from coview.v1.admin_pb2 import EraseVisitorRequest
from coview.v1.feed_pb2 import GetFeedRequest
from coview.v1.similar_pb2 import SOURCE_SESSION, BatchGetSimilarListingsRequest

TOPICS = ("coview.events", "coview.visitors", "coview.strips", "coview.dead-letters")


@contextmanager
def serving(released, **environment):
    port = free_port()
    environment |= released.settings | {"COVIEW_STORE": str(released.store)}
    target, logs = f"127.0.0.1:{port}", released.folder
    server = [*COVIEW, "serve", "--port", port]
    with ExitStack() as stack:
        if "COVIEW_KAFKA" in environment:
            consumer = Process([*COVIEW, "consume"], logs / "consumer.log", environment=environment)
            stack.enter_context(consumer)
        stack.enter_context(
            Process(server, logs / "server.log", lambda: is_serving(target), environment)
        )
        yield stack.enter_context(Client(target, timeout=60))


def ask(client, pairs):
    requests = [request for request, _ in pairs]
    return [
        answer
        for start in range(0, len(requests), 500)
        for answer in client.similar_listings.BatchGetSimilarListings(
            BatchGetSimilarListingsRequest(requests=requests[start : start + 500])
        ).responses
    ]


def assert_same_calendar(client, released):
    counts = [answer.eligible_count for answer in ask(client, released.calendar)]
    assert counts == [count for _, count in released.calendar]


def feed_ids(client, token=""):
    page = client.feed.GetFeed(GetFeedRequest(visitor_id="visitor", count=100, page_token=token))
    later = feed_ids(client, page.next_page_token) if page.next_page_token else []
    return [card.listing_id for card in page.listings] + later


def assert_history_and_page_token_hold(client, saved):
    def has_history():
        return not set(feed_ids(client)) & set(saved["kept_out_of_feed"])

    wait_until(has_history, "saved, booked and disliked homes to leave the feed", 30)
    later = feed_ids(client, saved["page_token"])
    assert len(later) > 100
    assert not set(later) & {*saved["first_page"], *saved["kept_out_of_feed"]}


def assert_session_is_remembered(client, saved):
    stated = saved["session"]["trip"]
    trip = client.similar(saved["session"]["anchor_id"], session_id="session").trip
    assert trip.dates_source == SOURCE_SESSION
    assert {name: getattr(trip, name) for name in stated} == stated


def logged_ids(released, request_id):
    files = [str(path) for path in released.store.glob("strips/day=*/*.parquet")]
    query = "select listing_ids from read_parquet($1, union_by_name = true) where request_id = $2"
    return duckdb.execute(query, [files, request_id]).fetchall() if files else []


def test_one_machines_store(released):
    saved = released.machine
    assert logged_ids(released, saved["logged"]["request_id"]) == [(saved["logged"]["ids"],)]
    store = Store(released.store)
    export = Export.from_bundle(store.exports.read(store.exports.current()))
    founder = dict(zip(export.listings["listing_id"].to_pylist(), export.founders, strict=True))
    with serving(released) as client:
        assert_same_calendar(client, released)
        for answer, (asked, was) in zip(ask(client, released.strips), released.strips, strict=True):
            slots, expected = MessageToDict(answer).get("listings", []), was.get("listings", [])
            assert answer.eligible_count == was.get("eligibleCount", 0)
            # The tenth slot is a random draw, from other homes than in 0.1.0.
            slots, expected = slots[:9], expected[:9]
            # 0.1.0 hid the anchor's twins even when the anchor could not be booked.
            if any(
                founder.get(x["listingId"], -1) == founder.get(asked["anchor_id"]) for x in slots
            ):
                continue
            assert [x["listingId"] for x in slots] == [x["listingId"] for x in expected]
            scores = [x.get("score", 0) for x in expected]
            assert [x.get("score", 0) for x in slots] == pytest.approx(scores, abs=1e-4)
        assert_history_and_page_token_hold(client, saved)
        assert_session_is_remembered(client, saved)
        erased = client.admin.EraseVisitor(EraseVisitorRequest(visitor_id="visitor"))
        assert (erased.removed["sessions"], erased.removed["strips"] > 1) == (1, True)
    assert logged_ids(released, saved["logged"]["request_id"]) == []


@pytest.mark.parametrize("kept", ["redis", "topics"])
def test_a_regions_state(released, kafka, kept):
    """From Redis once Kafka has trimmed all that was read, and from Kafka into an empty Redis."""
    shutil.rmtree(released.store / "ledger")
    shutil.rmtree(released.store / "strips")
    for topic in TOPICS:
        kafka.create_topic(topic)
    producer, ends = confluent_kafka.Producer({"bootstrap.servers": kafka.hosts}), {}
    for message in json.loads((released.folder / "topics.json").read_text()):
        headers = [(name, b64decode(value)) for name, value in message["headers"]]
        decoded = {name: b64decode(message[name]) for name in ("key", "value")}
        producer.produce(**message | decoded | {"headers": headers})
        partition = message["topic"], message["partition"]
        ends[partition] = ends.get(partition, 0) + 1
    assert producer.flush(30) == 0
    producer.close()
    if kept == "redis":
        for partition, end in ends.items():
            kafka.trim(*partition, end)
    else:
        (released.folder / "dump.rdb").unlink()

    saved, region = released.region, {"COVIEW_KAFKA": kafka.hosts, "COVIEW_REGION": "east"}
    with (
        RedisServer(released.folder) as redis,
        serving(released, COVIEW_REDIS=redis.url, **region) as client,
    ):
        assert_same_calendar(client, released)
        assert_history_and_page_token_hold(client, saved)
        if kept == "redis":
            assert_session_is_remembered(client, saved)
        else:
            request_id = saved["logged"]["request_id"]
            found = wait_until(lambda: logged_ids(released, request_id), "the strip", 60)
            assert found == [(saved["logged"]["ids"],)]
