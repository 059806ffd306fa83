"""What SQLite and Redis must both do."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from coview.core.errors import UnavailableError
from coview.core.feed.state import DAY, LIMITS, NOBODY, Count, merge, strongest, update_of
from coview.lab.services.process import wait_until
from coview.lab.services.redis import RedisServer
from coview.storage.erasures import Erasure, visitor_key
from coview.storage.releases import Store
from coview.storage.visitors.opening import open_visitors
from coview.storage.visitors.settings import VisitorSettings
from coview.storage.visitors.visitors import PAGE

NOW = int(time.time() * 1000)
TODAY = NOW // DAY
KEY = visitor_key("v")


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def connect(request, tmp_path, redis):
    own = {"redis": redis.url, "region": uuid.uuid4().hex} if request.param == "redis" else {}
    with ExitStack() as stack:
        yield lambda **more: stack.enter_context(
            closing(open_visitors(VisitorSettings(**own, **more), Store(tmp_path)))
        )


def save(*listing_ids, at=NOW):
    return update_of(NOW, save=[(listing_id, at, 0) for listing_id in listing_ids])


def test_what_one_connection_records_another_reads(connect):
    odd = 'é "007":\n𝄞'
    connect().record(KEY, save(odd))
    assert connect().states(["nobody", "v"]) == [NOBODY, merge(save(odd))]
    assert connect().counts_since(0, TODAY)[1] == [Count(odd, TODAY, 10, 0)]


def test_racing_and_repeated_writers_lose_and_double_nothing(connect):
    stores = [connect() for _ in range(4)]
    updates = [save(str(n), "shared") for n in range(12)]
    updates += [update_of(NOW, impressions=[("shared", NOW, n)]) for n in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda store: [store.record(KEY, one) for one in updates], stores))
    assert stores[0].states(["v"]) == [merge(*updates)]
    counts = stores[0].counts_since(0, TODAY)[1]
    assert set(counts) == {Count(str(n), TODAY, 10, 0) for n in range(12)} | {
        Count("shared", TODAY, 10, 12)
    }


def test_counts_are_followed_in_pages_with_all_the_days_of_a_changed_listing(connect):
    store = connect()
    store.record(KEY, save(*map(str, range(PAGE))))
    store.record("other", save("late", at=NOW - DAY))
    stamp, first = store.counts_since(0, TODAY - 9)
    stamp, second = store.counts_since(stamp, TODAY - 9)
    assert (len(first), second) == (PAGE, [Count("late", TODAY - 1, 10, 0)])
    assert store.counts_since(stamp, TODAY - 9) == (stamp, [])
    store.record("third", save("late"))
    assert store.counts_since(stamp, TODAY - 9)[1] == [*second, Count("late", TODAY, 10, 0)]
    assert store.counts_since(stamp, TODAY)[1] == [Count("late", TODAY, 10, 0)]


def test_a_history_is_bounded_and_keeps_the_newest(connect):
    store = connect()
    for day in range(3):
        views = [(f"{day}-{number}", day * DAY, 0) for number in range(LIMITS["view"])]
        store.record(KEY, update_of(NOW, view=views))
    assert set(strongest(*store.states(["v"]))) == {name for name, _, _ in views}


def test_erasure_leaves_no_history_or_count_and_resists_a_replay(connect, tmp_path):
    store, erasure = connect(), Erasure(NOW + 1, KEY)
    store.record(KEY, save("a-secret-home", at=1))
    store.record(KEY, save("a"))
    store.record("other", save("a"))
    assert [store.erase(erasure), store.erase(erasure)] == [1, 0]
    store.record(KEY, save("a"))
    assert not strongest(*store.states(["v"]))
    assert store.counts_since(0, TODAY)[1] == [Count("a", TODAY, 10, 0)]
    assert not any(b"a-secret-home" in file.read_bytes() for file in tmp_path.rglob("*.sqlite*"))


def test_an_idle_history_expires(connect):
    store = connect(visitor_days=1e-6)
    store.record(KEY, save("a"))
    wait_until(lambda: store.states(["v"]) == [NOBODY], "the history to expire", 30)


def test_a_dead_redis_is_unavailable(redis_server, tmp_path):
    store = open_visitors(VisitorSettings(redis=redis_server.url), Store(tmp_path))
    redis_server.kill()
    with closing(store), pytest.raises(UnavailableError):
        store.states(["v"])
