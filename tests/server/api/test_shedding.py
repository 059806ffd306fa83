import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

import grpc
import pytest
from google.protobuf.empty_pb2 import Empty

from coview.lab.services.cluster import is_serving
from coview.lab.services.process import wait_until
from coview.server.api import grpc_server, lanes, threads
from coview.server.api.similar import SimilarListings
from coview.storage.strips.log import StripLog
from coview.v1.similar_pb2 import BatchGetSimilarListingsRequest
from tests.support.calls import APPLY_EVENTS, BATCH, GET_SIMILAR, serving_both
from tests.support.catalogue import request

WIDTH = 2


@pytest.fixture
def jam(monkeypatch):
    """Holds every strip in its lane until it is set. `jam.held` lists their anchors."""
    monkeypatch.setattr(lanes, "STRIPS_AT_ONCE", WIDTH)
    jam, answer = threading.Event(), SimilarListings.GetSimilarListings
    jam.held = []

    def held(self, request):
        jam.held.append(request.anchor_id)
        jam.wait(60)
        return answer(self, request)

    monkeypatch.setattr(SimilarListings, "GetSimilarListings", held)
    return jam


def connect(api):
    """A connection of its own, and so another caller."""
    return grpc.insecure_channel(api.target, [("grpc.use_local_subchannel_pool", 1)])


def start(channel, message, path=GET_SIMILAR):
    return channel.unary_unary(path).future(message.SerializeToString(), 60)


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_surplus_calls_are_refused_while_the_rest_still_wait(tmp_path, jam, transport):
    with (
        serving_both(tmp_path, max_calls=2, max_wait_seconds=600) as api,
        ThreadPoolExecutor(20) as pool,
    ):

        def call():
            return pool.submit(api.code, transport, GET_SIMILAR, request(0))

        calls = [call() for _ in range(WIDTH)]
        wait_until(lambda: len(jam.held) == WIDTH, "the lane to fill")
        calls += [call() for _ in range(5)]
        finished = as_completed(calls)
        assert [next(finished).result() for _ in range(3)] == ["RESOURCE_EXHAUSTED"] * 3
        assert is_serving(api.target) and api.code(transport, APPLY_EVENTS, Empty()) == "OK"
        jam.set()
        assert [each.result() for each in finished] == ["OK"] * (WIDTH + 2)


def test_a_call_that_waited_too_long_is_refused_and_the_server_recovers(tmp_path, jam):
    with serving_both(tmp_path, max_wait_seconds=0.2) as api, connect(api) as channel:
        calls = [start(channel, request(0)) for _ in range(WIDTH)]
        wait_until(lambda: len(jam.held) == WIDTH, "the lane to fill")
        assert api.code("grpc", GET_SIMILAR, request(0)) == "RESOURCE_EXHAUSTED"
        jam.set()
        assert {call.code().name for call in calls} == {"OK"}
        assert api.code("grpc", GET_SIMILAR, request(0)) == "OK"


def test_a_flood_is_refused_before_another_callers_strip_and_does_not_delay_it(tmp_path, jam):
    with serving_both(tmp_path, max_calls=20) as api, connect(api) as busy, connect(api) as other:
        flood = [start(busy, request(0)) for _ in range(WIDTH + 20 + 1)]
        wait_until(lambda: sum(call.done() for call in flood) == 1, "the queue to fill")
        single = start(other, request(1))
        wait_until(lambda: sum(call.done() for call in flood) == 2, "the flood to give up a place")
        jam.set()
        assert single.code().name == "OK"
        assert [call.code().name for call in flood].count("OK") == WIDTH + 19


def test_a_crowded_worker_leaves_calls_to_grpc_which_keeps_few(tmp_path, jam, monkeypatch):
    monkeypatch.setattr(grpc_server, "_PENDING_CALLS", 4)
    monkeypatch.setattr(threads, "_HOLD_BACK_SECONDS", 0.2)
    with serving_both(tmp_path, max_calls=32, max_wait_seconds=600) as api, connect(api) as channel:
        calls = [start(channel, request(0)) for _ in range(60)]
        wait_until(lambda: sum(call.done() for call in calls) >= 20, "the surplus to be refused")
        monkeypatch.setattr(threads, "_HOLD_BACK_SECONDS", 0)
        jam.set()
        assert {call.code().name for call in calls} == {"OK", "CANCELLED"}
        assert api.code("grpc", GET_SIMILAR, request(0)) == "OK"


def test_max_calls_lengthens_the_queue_in_grpc(tmp_path, jam, monkeypatch):
    monkeypatch.setattr(grpc_server, "_PENDING_CALLS", 4)
    monkeypatch.setattr(threads, "_HOLD_BACK_SECONDS", 0.2)
    with (
        serving_both(tmp_path, max_calls=800, max_wait_seconds=600) as api,
        connect(api) as channel,
    ):
        calls = [start(channel, request(0)) for _ in range(60)]
        wait_until(lambda: len(jam.held) == WIDTH, "the lane to fill")
        monkeypatch.setattr(threads, "_HOLD_BACK_SECONDS", 0)
        jam.set()
        assert {call.code().name for call in calls} == {"OK"}


def test_callers_take_turns_in_a_lane():
    class Call:
        def __init__(self, name):
            self.caller, self.seconds_left = lambda: name, lambda: 600

    lane, order = lanes.Lane(1, 100, 600), []

    def run(name):
        lane.enter(Call(name))
        order.append(name)
        lane.leave()

    lane.enter(Call("first"))
    with ThreadPoolExecutor(5) as pool:
        for waiting, name in enumerate("aaabc", 1):
            pool.submit(run, name)
            wait_until(lambda: lane.waiting == waiting, "the call to wait")  # noqa: B023
        lane.leave()
    assert "".join(order) == "abcaa"


def test_an_abandoned_batch_stops_and_strips_never_wait_for_batches(tmp_path, monkeypatch):
    anchors, add = [], StripLog.add

    def logged(self, strip, *arguments):
        anchors.append(anchor := strip.plan.request.anchor_id)
        if anchor == "0":
            time.sleep(0.05)
        add(self, strip, *arguments)

    monkeypatch.setattr(StripLog, "add", logged)
    long = BatchGetSimilarListingsRequest(requests=[request(0)] * 1000)
    with serving_both(tmp_path) as api, connect(api) as channel:
        batches = [start(channel, long, BATCH) for _ in range(3)]
        wait_until(lambda: anchors, "a batch to begin")
        assert api.code("grpc", GET_SIMILAR, request(1)) == "OK"
        for batch in batches:
            batch.cancel()
        short = BatchGetSimilarListingsRequest(requests=[request(2)])
        assert api.code("grpc", BATCH, short) == "OK"
    assert anchors.count("0") < 500
