import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from coview.lab.services.process import wait_until
from coview.server.api import shortcut
from coview.server.api.similar import SimilarListings
from coview.server.api.threads import Threads
from tests.support.calls import GET_SIMILAR, serving_both
from tests.support.catalogue import request


@pytest.fixture
def threads(monkeypatch):
    """Whether a lane's thread answered each strip. Anchors 1 and 2 make it wait."""
    in_lane, answer = [], SimilarListings.GetSimilarListings

    def noting(self, asked):
        in_lane.append(threading.current_thread().name == "read")
        time.sleep({"1": 0.5, "2": 0.002}.get(asked.anchor_id, 0))
        return answer(self, asked)

    monkeypatch.setattr(SimilarListings, "GetSimilarListings", noting)
    return in_lane


def test_only_a_brief_read_is_answered_on_grpcs_thread(tmp_path, threads):
    long = request(0, exclude_ids=["x" * 100] * (shortcut.BRIEF_BYTES // 100 + 1))
    with serving_both(tmp_path) as api:
        assert [api.code("grpc", GET_SIMILAR, one) for one in (request(0), long)] == ["OK"] * 2
    assert threads == [False, True]


def test_threads_take_over_after_a_slow_answer(tmp_path, threads, monkeypatch):
    monkeypatch.setattr(shortcut, "SHUT_SECONDS", 600)
    with serving_both(tmp_path) as api:
        assert [api.code("grpc", GET_SIMILAR, request(x)) for x in (1, 0)] == ["OK"] * 2
    assert threads == [False, True]


def test_threads_take_over_when_answers_keep_waiting(tmp_path, threads, monkeypatch):
    monkeypatch.setattr(shortcut, "SHUT_SECONDS", 0)
    with serving_both(tmp_path) as api:
        assert {api.code("grpc", GET_SIMILAR, request(2)) for _ in range(30)} == {"OK"}
    assert not threads[0] and threads[-1]


def test_a_body_that_never_comes_holds_up_nobody(tmp_path, threads):
    given_up = threading.Event()
    with serving_both(tmp_path) as api, grpc.insecure_channel(api.target) as channel:
        upload = channel.stream_unary(GET_SIMILAR)
        with pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
            upload(iter([]), 60)
        stalled = upload.future(iter(given_up.wait, True), 60)

        def answered(in_lane):
            return api.code("grpc", GET_SIMILAR, request(0)) == "OK" and threads[-1] == in_lane

        wait_until(lambda: answered(in_lane=True), "a call to go round the stalled one", 30)
        stalled.cancel()
        given_up.set()
        wait_until(lambda: answered(in_lane=False), "the shortcut to open again", 30)


def test_threads_run_every_job_once_however_they_arrive():
    done = []
    threads = Threads(4, "tested", done.append)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(threads.put, range(20_000)))
    wait_until(lambda: len(done) == 20_000, "the jobs", 30)
    threads.close()
    wait_until(lambda: all(one.name != "tested" for one in threading.enumerate()), "the end", 30)
    assert sorted(done) == list(range(20_000))
