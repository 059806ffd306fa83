"""The client against small real gRPC servers that fail on request."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from decimal import Decimal

import grpc
import pytest

from coview.client import AsyncClient, Client, error_code
from coview.lab.services.process import free_port, wait_until
from coview.v1 import similar_pb2 as messages
from coview.v1.similar_pb2_grpc import add_SimilarListingsServicer_to_server

Code = grpc.StatusCode


class Region:
    def __init__(self, name):
        self.name, self.target = name, f"127.0.0.1:{free_port()}"
        self.faults, self.age, self.requests = [], 0, []
        self.awake = threading.Event()
        self.awake.set()
        self.start()

    def start(self):
        self.server = grpc.server(ThreadPoolExecutor(2))
        add_SimilarListingsServicer_to_server(self, self.server)
        self.server.add_insecure_port(self.target)
        self.server.start()

    def stop(self):
        self.awake.set()
        self.server.stop(0).wait()

    def GetSimilarListings(self, request, context):
        self.requests.append(request)
        self.awake.wait()
        if self.faults:
            context.abort(self.faults.pop(), self.name)
        return messages.GetSimilarListingsResponse(
            region=self.name, calendar_age=self.age, stale=self.age > 30
        )

    def BatchGetSimilarListings(self, request, context):
        responses = [self.GetSimilarListings(each, context) for each in request.requests]
        return messages.BatchGetSimilarListingsResponse(responses=responses)

    def __getattr__(self, other_rpc):
        return self.GetSimilarListings


@pytest.fixture
def regions():
    near, far = Region("near"), Region("far")
    yield near, far
    near.stop()
    far.stop()


class Awaited:
    """An AsyncClient, or a part of one, whose calls each run in an event loop of their own."""

    def __init__(self, part):
        self._part = part

    def __getattr__(self, name):
        return Awaited(getattr(self._part, name))

    def __call__(self, *arguments, **named):
        return asyncio.run(self._part(*arguments, **named))


@pytest.fixture(params=["threads", "asyncio"])
def connect(request):
    if request.param == "threads":
        return Client
    return lambda *regions, **options: closing(Awaited(AsyncClient(*regions, **options)))


@pytest.fixture
def client(regions, connect):
    with connect([region.target for region in regions], timeout=60, rest=600) as client:
        yield client


def test_the_nearest_region_gets_the_trip_as_text(regions, client):
    strip = client.similar("007", check_in=date(2027, 7, 4), max_price=Decimal("99.50"))
    assert strip.region == "near" and not regions[1].requests
    assert regions[0].requests[0].trip == messages.Trip(check_in="2027-07-04", max_price="99.50")


def test_a_dead_region_is_left_and_is_used_again_when_it_returns(regions, connect):
    with connect([region.target for region in regions], timeout=60, rest=0.05) as client:
        regions[0].stop()
        assert client.similar("a").region == "far"
        regions[0].start()
        wait_until(lambda: client.similar("a").region == "near", "the client to return")


def test_a_region_that_hangs_costs_one_call_part_of_its_deadline(regions, client):
    regions[0].awake.clear()
    assert [client.similar("a", timeout=3).region for _ in range(3)] == ["far"] * 3
    assert len(regions[0].requests) <= 1


def test_a_fresh_region_is_preferred_in_batches_too(regions, client):
    regions[0].age = 60
    batch = messages.BatchGetSimilarListingsRequest(requests=[{"anchor_id": "a"}])
    assert client.similar_listings.BatchGetSimilarListings(batch).responses[0].region == "far"


def test_when_both_are_stale_calls_succeed_and_are_not_doubled(regions, client):
    regions[0].age, regions[1].age = 90, 60
    assert client.similar("a").region == "far"
    assert all(client.similar("a").stale for _ in range(5))
    assert sum(len(region.requests) for region in regions) == 7


def test_a_stale_answer_beats_none(regions, client):
    regions[0].age = 60
    regions[1].stop()
    assert client.similar("a").region == "near"


def test_a_passing_fault_is_retried_and_a_lasting_one_is_raised(regions, connect):
    with connect(regions[0].target, timeout=60) as client:
        regions[0].faults = [Code.UNAVAILABLE] * 2
        assert client.similar("a").region == "near"
        regions[0].faults = [Code.UNAVAILABLE] * 99
        with pytest.raises(grpc.RpcError) as raised:
            client.similar("a")
    assert raised.value.code() is Code.UNAVAILABLE and len(regions[0].requests) == 3 + 5


@pytest.mark.parametrize(("code", "asked"), [(Code.NOT_FOUND, 1), (Code.RESOURCE_EXHAUSTED, 2)])
def test_the_callers_fault_and_overload_are_not_retried(regions, client, code, asked):
    for region in regions:
        region.faults = [code] * 9
    with pytest.raises(grpc.RpcError) as raised:
        client.similar("a")
    assert raised.value.code() is code and error_code(raised.value) == code.name.lower()
    assert sum(len(region.requests) for region in regions) == asked


def test_an_overloaded_region_is_asked_once_though_the_other_is_dead(regions, client):
    near, far = regions
    near.stop()
    far.faults = [Code.RESOURCE_EXHAUSTED]
    with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
        client.similar("0")


def test_a_lone_id_is_not_split_and_a_token_may_end_in_a_line_break(regions, connect):
    with connect(regions[0].target, token="from-a-file\n", timeout=60) as client:
        client.similar("0", exclude_ids="42", surface=messages.Surface.values()[-1])
    (asked,) = regions[0].requests
    assert asked.exclude_ids == ["42"] and asked.surface


def test_a_call_takes_the_values_that_a_site_has_at_hand(regions, client):
    where = [
        {"attribute": "superhost", "any_of": True},
        messages.Condition(attribute="beds", min=2),
    ]
    client.similar(4711, surface="sold_out", max_total=500, where=where, exclude_ids={7})
    trip = {"max_total": "500", "where": [{"attribute": "superhost", "any_of": ["true"]}, where[1]]}
    assert regions[0].requests == [
        messages.GetSimilarListingsRequest(
            anchor_id="4711", surface="SURFACE_SOLD_OUT", trip=trip, exclude_ids=["7"]
        )
    ]


def test_a_search_that_found_nothing_does_not_allow_every_listing(regions, client):
    client.similar(1, candidate_ids=[])
    assert regions[0].requests[0].candidate_ids == ["1"]


def test_awaited_calls_overlap(regions):
    async def two_strips():
        async with AsyncClient(regions[0].target, timeout=60) as client:
            calls = asyncio.gather(client.similar(1), client.similar(2))
            while len(regions[0].requests) < 2:
                await asyncio.sleep(0.01)
            regions[0].awake.set()
            return [strip.region for strip in await calls]

    regions[0].awake.clear()
    assert asyncio.run(two_strips()) == ["near", "near"]
