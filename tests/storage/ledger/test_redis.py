"""What operators do to a Redis: backups, replicas, failovers, restricted users and limits."""

import socket
import socketserver
import threading
import time
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime

import pytest

from coview.core.days import Horizon, day_of
from coview.core.errors import UnavailableError
from coview.core.feed.state import strongest, update_of
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.merge import entry_of
from coview.lab.services.process import LOOPBACK, wait_until
from coview.lab.services.redis import RedisServer
from coview.runtime.redis.client import RedisFullError
from coview.storage.erasures import visitor_key
from coview.storage.ledger.progress import ProgressStore
from coview.storage.ledger.redis import RedisLedger
from coview.storage.sessions.redis import RedisSessions
from coview.storage.sessions.sessions import Memory
from coview.storage.sessions.settings import SessionMemorySettings
from coview.storage.visitors.redis import RedisVisitors
from coview.storage.visitors.settings import VisitorSettings
from tests.support.catalogue import TODAY, export_of, homes
from tests.support.events import book, delist
from tests.support.region import eventually

# As docs/redis.md gives it, less INFO.
RESTRICTED = "on >sesame ~coview:* +@all -@dangerous"
QUICK_SYNC = "--repl-diskless-sync-delay", 0


class Stores(ExitStack):
    def __init__(self, url, **settings):
        super().__init__()
        memory, settings = (
            SessionMemorySettings(redis=url, **settings),
            VisitorSettings(redis=url, **settings),
        )
        self.ledger = self.enter_context(RedisLedger(settings))
        self.sessions = self.enter_context(closing(RedisSessions(memory)))
        self.visitors = self.enter_context(closing(RedisVisitors(settings)))
        self.progress = self.enter_context(closing(ProgressStore(settings, "events", "")))

    def epoch(self):
        return self.ledger.read(0).epoch

    def write(self, *events):
        self.ledger.write([entry_of(event, 1.0) for event in events])

    def use_all(self, name):
        self.write(delist(name))
        self.progress.check_in(1)
        self.visitors.record(visitor_key("v"), update_of(5, save=[(name, 5, 0)]))
        assert name in strongest(*self.visitors.states(["v"]))
        self.sessions.remember({name: Memory(frozenset("v"), b"trip")})
        assert self.sessions.erase("v") == 1
        return True


class Address(socketserver.ThreadingTCPServer):
    """One address for whichever Redis is the primary. Open connections stay where they are."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__((LOOPBACK, 0), None)
        self.port = port
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, client, _):
        def copy(source, target):
            with suppress(OSError):
                while data := source.recv(65536):
                    target.sendall(data)
                target.shutdown(socket.SHUT_WR)

        with suppress(OSError), socket.create_connection((LOOPBACK, self.port)) as server:
            threading.Thread(target=copy, args=(client, server), daemon=True).start()
            copy(server, client)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@pytest.fixture(params=["default", "restricted"])
def user(request):
    return "" if request.param == "default" else "coview:sesame@"


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def start(name, primary=None):
            follows = ["--replicaof", LOOPBACK, primary.port] if primary else []
            acl = ["--user", "coview", *RESTRICTED.split()]
            server = stack.enter_context(RedisServer(tmp_path / name, *QUICK_SYNC, *acl, *follows))
            if primary:
                wait_until(lambda: server.client().info()["master_link_status"] == "up", "a sync")
            return server

        yield start


def test_a_first_replica_keeps_the_epoch_and_a_restart_does_not(start, user):
    redis = start("primary")
    with Stores(f"redis://{user}{LOOPBACK}:{redis.port}") as stores:
        stores.use_all("a")
        epoch, replication_id = stores.epoch(), redis.client().info()["master_replid"]
        start("replica", redis)
        assert redis.client().info()["master_replid"] != replication_id
        redis.client().client_kill_filter(_type="normal")
        assert stores.use_all("b") and stores.epoch() == epoch
        wait_until(lambda: not redis.client().info()["rdb_bgsave_in_progress"], "the sync")
        redis.client().save()
        redis.kill()
        redis.start()
        assert stores.epoch() != epoch and len(stores.ledger.read(0).changes) == 2


def test_every_store_follows_a_failover_behind_one_address(start, user):
    old = start("old")
    new = start("new", old)
    with (
        Address(old.port) as address,
        Stores(f"redis://{user}{LOOPBACK}:{address.server_address[1]}") as stores,
    ):
        stores.use_all("before")
        epoch = stores.epoch()
        new.client().replicaof("NO", "ONE")
        old.client().replicaof(LOOPBACK, new.port)
        with pytest.raises(UnavailableError, match="is a replica"):
            stores.epoch()
        address.port = new.port
        assert stores.use_all("after") and stores.epoch() != epoch


def test_sentinel_names_the_primary_and_its_successor(start, tmp_path):
    old = start("old")
    new = start("new", old)
    with RedisServer(tmp_path / "sentinel", password="watchword", monitors=old) as sentinel:
        url = f"redis+sentinel://coview:sesame@{LOOPBACK}:{sentinel.port}/coview/2"
        with Stores(url) as stranger, pytest.raises(UnavailableError, match="SENTINEL_PASSWORD"):
            stranger.epoch()
        with Stores(url, sentinel_password="watchword") as stores:
            stores.use_all("before")
            epoch = stores.epoch()

            def fails_over():
                with suppress(Exception):
                    return sentinel.client().execute_command("SENTINEL", "FAILOVER", "coview")

            wait_until(fails_over, "Sentinel to know the replica")
            eventually(lambda: stores.epoch() != epoch and stores.use_all("after"))
            assert new.client().info()["role"] == "master" and "db2" in new.client().info()


def test_a_head_that_goes_back_begins_an_epoch(redis_server):
    with Stores(redis_server.url) as stores:
        stores.write(delist(1), delist(2))
        epoch = stores.epoch()
        redis_server.client().hset("coview:local:state", "head", 1)
        assert stores.epoch() != epoch


def test_the_epoch_of_the_last_release_goes_on(redis_server):
    client = redis_server.client()
    state = {"format": 1, "epoch": "old", "identity": client.info()["master_replid"]}
    client.hset("coview:local:state", mapping=state)
    with Stores(redis_server.url) as stores:
        assert stores.epoch() == b"old"


@pytest.mark.parametrize("policy", ["allkeys-lru", "volatile-lru", "volatile-ttl"])
def test_a_redis_that_may_evict_is_refused(redis_server, policy):
    redis_server.client().config_set("maxmemory", "1gb", "maxmemory-policy", policy)
    with Stores(redis_server.url) as stores, pytest.raises(UnavailableError, match="noeviction"):
        stores.progress.check_in(1)


def test_sessions_give_way_in_a_full_redis_and_the_sweep_still_frees_space(redis_server):
    client = redis_server.client()
    client.config_set("maxmemory", client.info()["used_memory"] + 2_000_000)
    with Stores(redis_server.url) as stores:
        for batch in range(30):
            crawled = {f"{batch}-{n}": Memory(frozenset(), bytes(1000)) for n in range(100)}
            stores.sessions.remember(crawled)
        assert stores.sessions.recall("0-0") is None and stores.sessions.recall("29-0")
        stores.write(*map(delist, range(2000)))
        stores.use_all("a")

        client.config_set("maxmemory", 1)
        with pytest.raises(RedisFullError):
            stores.write(book(0, "A", 1, 2))
        stores.progress.check_in(1)
        export = export_of(homes(1), as_of=datetime.now(UTC))
        baseline = Baseline(export, Horizon(day_of(TODAY), 400), {"0": 0}.get)
        list(stores.ledger.sweep(baseline, time.time()))
        assert not stores.ledger.read(0).changes
