"""Calls past each limit in docs/errors.md, to one server under caps."""

import gzip

import grpc
import pytest

from coview.client import Client
from coview.lab.services.process import free_port
from coview.v1 import feed_pb2, inventory_pb2, similar_pb2
from tests.support.calls import APPLY_EVENTS, GET_SIMILAR, Api
from tests.support.caps import cap
from tests.support.catalogue import export_of, homes, july, request, store_of
from tests.support.server import server_process

MIB = 2**20


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("capped"), free_port()
    store_of(folder / "store", export_of(homes(20, capacity=1000, amenities=["tv"])))
    server, target = server_process(folder / "store", folder / "server.log", "--http-port", port)
    with server:
        cap(server.pid)
        yield Api(target, port)
        assert server.running


def ids(count):
    return [str(number) for number in range(count)]


def strip(**fields):
    return GET_SIMILAR, request("0", **fields)


def batch(count):
    message = similar_pb2.BatchGetSimilarListingsRequest(requests=[request("0")] * count)
    return "/coview.v1.SimilarListings/BatchGetSimilarListings", message


def feed(method, **fields):
    owner = {} if method == "GetGroupFeed" else {"visitor_id": "v"}
    return f"/coview.v1.Feed/{method}", getattr(feed_pb2, f"{method}Request")(**owner | fields)


def shown(**fields):
    return feed("RecordImpressions", **{"generation": "g", "listing_ids": ["1"]} | fields)


def events(count=1, **change):
    event = {"listing_id": "19", "revision": 1} | (change or {"delist": {}})
    return APPLY_EVENTS, inventory_pb2.ApplyEventsRequest(events=[event] * count)


# Each limit, and the call of a given size.
LIMITS = {
    "count": (100, lambda n: strip(count=n)),
    "batch": (1000, batch),
    "exclude_ids": (10_000, lambda n: strip(exclude_ids=ids(n))),
    "recent_listing_ids": (1000, lambda n: strip(recent_listing_ids=ids(n))),
    "amenities": (50, lambda n: strip(amenities=["tv"] * n)),
    "guests": (1000, lambda n: strip(guests=n)),
    "session_id": (256, lambda n: strip(session_id="s" * n)),
    "visitor_id": (256, lambda n: strip(visitor_id="v" * n)),
    "events": (10_000, events),
    "interactions": (
        10_000,
        lambda n: feed("RecordInteractions", interactions=[{"listing_id": "1"}] * n),
    ),
    "impressions": (10_000, lambda n: shown(listing_ids=ids(n))),
    "generation": (256, lambda n: shown(generation="g" * n)),
    "tag": (256, lambda n: feed("RecordInteractions", block_tags=["t" * n])),
    "feed's visitor_id": (256, lambda n: feed("GetFeed", visitor_id="v" * n)),
    "feed's exclude_ids": (10_000, lambda n: feed("GetFeed", exclude_ids=ids(n))),
    "cards": (100, lambda n: feed("GetFeed", count=n)),
    "companions": (20, lambda n: feed("GetFeed", companion_ids=ids(n))),
    "members": (20, lambda n: feed("GetGroupFeed", visitor_ids=ids(n))),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_call_at_a_limit_is_answered_and_one_past_it_is_refused(api, name):
    limit, call = LIMITS[name]
    assert api.code("grpc", *call(limit)) == "OK"
    for transport in "grpc", "http":
        assert api.code(transport, *call(limit + 1)) == "INVALID_ARGUMENT"
    assert api.code("grpc", *call(limit * 20)) == "INVALID_ARGUMENT"


def test_nights_past_the_horizon_are_not_offered(api):
    """It has two nights to spare, so that every time zone has its 400."""
    with Client(api.target, timeout=60) as client:
        offered = [
            bool(client.similar("0", check_in=july(day), check_out=july(day + 1)).listings)
            for day in (400, 405, 100_000)
        ]
    assert offered == [True, False, False]


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_an_event_or_a_message_past_its_size_is_refused(api, transport):
    listing = {"market": "Lisbon", "description": "x" * 256_001}
    assert api.code(transport, *events(listing=listing)) == "INVALID_ARGUMENT"
    assert api.code(transport, *strip(session_id="s" * 16 * MIB)) == "RESOURCE_EXHAUSTED"


def test_a_small_body_that_unpacks_past_the_size_is_refused(api):
    packed = gzip.compress(b" " * 100 * MIB, 1)
    assert api.fetch(GET_SIMILAR, packed, {"Content-Encoding": "gzip"}).status >= 400
    with (
        grpc.insecure_channel(api.target, compression=grpc.Compression.Gzip) as channel,
        pytest.raises(grpc.RpcError) as refusal,
    ):
        channel.unary_unary(GET_SIMILAR)(bytes(100 * MIB), 60)
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


@pytest.mark.parametrize(("item", "count"), [(b"{},", 100_000), (b'"",', 1_000_000)])
def test_json_past_its_objects_or_values_is_refused_unparsed(api, item, count):
    body = b'{"exclude_ids":[' + item * count + b'"",""]}'
    assert "100,000 objects and 1,000,000 values" in api.fetch(GET_SIMILAR, body).json["message"]


@pytest.mark.parametrize(
    "body",
    [b"[" * 4 * MIB, b'{"trip":' * MIB, b'{"requests":[' + b"{}," * 5 * MIB + b"{}]}"],
    ids=["deep list", "deep object", "millions of requests"],
)
def test_json_that_is_deep_or_long_within_the_size_is_refused(api, body):
    assert api.fetch(batch(0)[0], body).json["code"] == "INVALID_ARGUMENT"
    assert api.code("http", *strip()) == "OK"
