import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest
from google.protobuf.empty_pb2 import Empty

from coview.lab.services.cluster import is_serving
from coview.lab.services.process import wait_until
from coview.server.api import shortcut
from coview.server.api.lanes import READ_THREADS
from coview.server.api.similar import SimilarListings
from tests.support.calls import APPLY_EVENTS, GET_SIMILAR, serving_both
from tests.support.catalogue import request


@pytest.fixture
def jam(monkeypatch):
    """Holds every strip, on a thread of its lane, until it is set."""
    monkeypatch.setattr(shortcut, "BRIEF_BYTES", -1)
    jam, answer = threading.Event(), SimilarListings.GetSimilarListings
    jam.held = []

    def held(self, request):
        jam.held.append(request)
        jam.wait(60)
        return answer(self, request)

    monkeypatch.setattr(SimilarListings, "GetSimilarListings", held)
    return jam


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_surplus_calls_are_refused_while_the_rest_still_wait(tmp_path, jam, transport):
    with (
        serving_both(tmp_path, max_calls=2, max_wait_seconds=600) as api,
        ThreadPoolExecutor(20) as pool,
    ):

        def call():
            return pool.submit(api.code, transport, GET_SIMILAR, request(0))

        calls = []
        for held in range(1, READ_THREADS + 1):
            calls.append(call())
            wait_until(lambda: len(jam.held) == held, "a thread to be taken")  # noqa: B023
        calls += [call() for _ in range(5)]
        finished = as_completed(calls)
        assert [next(finished).result() for _ in range(3)] == ["RESOURCE_EXHAUSTED"] * 3
        assert is_serving(api.target) and api.code(transport, APPLY_EVENTS, Empty()) == "OK"
        jam.set()
        assert [each.result() for each in finished] == ["OK"] * (READ_THREADS + 2)


def test_a_call_that_waited_too_long_is_refused_and_the_server_recovers(tmp_path, jam):
    with serving_both(tmp_path, max_wait_seconds=0.2) as api, ThreadPoolExecutor(200) as pool:
        calls = []

        def call_and_see_a_refusal():
            calls.append(pool.submit(api.code, "grpc", GET_SIMILAR, request(0)))
            time.sleep(0.05)
            return len(jam.held) == READ_THREADS and calls[-1].done()

        wait_until(call_and_see_a_refusal, "a refusal")
        jam.set()
        assert {call.result() for call in calls} == {"OK", "RESOURCE_EXHAUSTED"}
        wait_until(lambda: api.code("grpc", GET_SIMILAR, request(0)) == "OK", "recovery")
