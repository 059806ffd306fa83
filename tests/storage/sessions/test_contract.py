"""One contract for both stores of sessions' memory."""

import time
import uuid
from contextlib import ExitStack, closing

import pytest

from coview.lab.services.process import wait_until
from coview.lab.services.redis import RedisServer
from coview.storage.releases import Store
from coview.storage.sessions.opening import open_sessions
from coview.storage.sessions.sessions import MAX_VISITORS, Memory
from coview.storage.sessions.settings import SessionMemorySettings


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def connect(request, tmp_path, redis):
    """Each call opens the same store again, as another process would."""
    own = {"redis": redis.url, "region": uuid.uuid4().hex} if request.param == "redis" else {}
    with ExitStack() as stack:
        yield lambda **more: stack.enter_context(
            closing(open_sessions(SessionMemorySettings(**own, **more), Store(tmp_path)))
        )


def memory(text, *visitors):
    return Memory(frozenset(visitors), text.encode())


def test_a_session_is_remembered_until_its_time_limit(connect):
    connect().remember({"long": memory("\0a")})
    sessions, asked = connect(session_minutes=0.001), ["short", "none", "long"]
    sessions.remember({"short": memory("b")})
    wait_until(lambda: sessions.start_recall(asked)() == [None, None, b"\0a"], "the time limit")


def test_the_last_memory_stored_is_the_one_that_every_process_reads(connect):
    stores = connect(), connect()
    for turn in range(4):
        stores[turn % 2].remember({"s": memory(str(turn))})
        assert [store.recall("s") for store in stores] == [b"%d" % turn] * 2


def test_erasure_finds_every_session_of_a_visitor_and_no_other(connect, tmp_path):
    sessions = connect()
    sessions.remember({str(n): memory("a secret trip", "ann") for n in range(100)})
    sessions.remember({"0": memory("a secret trip, later"), "other": memory("c", "anna")})
    assert connect().erase("ann") == 100
    assert sessions.start_recall(["0", "99", "other"])() == [None, None, b"c"]
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.glob("ledger/*"))


@pytest.mark.parametrize("erased", ["ann", "bo", "cy"])
def test_a_shared_session_goes_with_any_of_its_visitors(connect, erased):
    """It outlives the time for which its first visitor's use alone would have kept it."""
    connect(session_minutes=0.005).remember({"s": memory("first", "ann")})
    sessions = connect()
    sessions.remember({"s": memory("second", "bo", "cy")})
    sessions.remember({"s": memory("third")})
    time.sleep(0.35 if erased == "ann" else 0)
    assert connect().erase(erased) == 1
    assert sessions.recall("s") is None


def test_a_session_stores_nothing_from_a_visitor_too_many(connect):
    sessions = connect()
    for number in range(MAX_VISITORS + 1):
        sessions.remember({"s": memory(str(number), f"visitor-{number}")})
    assert sessions.recall("s") == b"%d" % (MAX_VISITORS - 1)


def test_a_crawler_cannot_pass_the_limit_or_push_out_an_active_traveller(connect):
    sessions = connect(max_sessions=40)
    for number in range(200):
        if number % 10 < 2:
            sessions.remember({"traveller": memory("trip")})
        sessions.remember({str(number): memory("", str(number))})
    kept = connect().start_recall(["traveller", *map(str, range(200))])()
    assert kept[0] == b"trip" and kept[-1] is not None
    assert sum(one is not None for one in kept) <= 40
