"""Replicas and consumers in this process, on one machine's ledger or on a region's."""

import threading
from contextlib import ExitStack, contextmanager

from coview.consumer.consume import run_every_loop
from coview.consumer.events import follow_events
from coview.consumer.settings import ConsumerSettings
from coview.core.errors import NotFoundError, UnavailableError
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.lab.services.process import wait_until
from coview.server.replica.replica import Replica
from coview.server.replica.settings import ReplicaSettings
from tests.support.brokers import OwnBroker
from tests.support.catalogue import TODAY, export_of, homes, july, request, store_of

RECOMMENDER = Recommender(StripSettings())


class Region(ExitStack):
    """Stops all that it started. With no Redis and Kafka it is one machine."""

    def __init__(self, folder, redis=None, kafka=None, name="east"):
        super().__init__()
        self.folder, self.redis, self.kafka = folder, redis, kafka
        self.cluster = {"region": name}
        if redis:
            self.cluster |= {"redis": redis.url, "kafka": kafka.hosts}
        if isinstance(kafka, OwnBroker):
            self.cluster |= {"region": kafka.tag + name, **kafka.names}

    def publish(self, export=None):
        self.store = store_of(self.folder, export or export_of(homes(6)))
        return self.store

    def settings(self, **settings):
        defaults = {"store": str(self.folder), "today": TODAY, "release_poll_seconds": 0.01}
        return ReplicaSettings(**defaults | self.cluster | settings)

    def replica(self, ready=True, **settings):
        replica = self.enter_context(Replica(self.settings(**settings)))
        if ready:
            wait_until(lambda: answers(replica), "the replica to answer", 30)
        return replica

    @contextmanager
    def consumer(self, every_loop=False, **settings):
        stop = threading.Event()
        settings = ConsumerSettings(**{"store": str(self.folder)} | self.cluster | settings)
        thread = threading.Thread(
            target=run_every_loop if every_loop else follow_events, args=(settings, stop)
        )
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def answers(replica):
    return replica.status().fault is None


def offered(replica, check_in=15, check_out=18, anchor="0"):
    """The homes that pass the filters of a trip in July."""
    asked = request(anchor, july(check_in), july(check_out))
    return set(RECOMMENDER.eligible(replica.view().index, asked))


def eventually(check, what="the change to show"):
    def attempt():
        try:
            return check()
        except (UnavailableError, NotFoundError):
            return False

    return wait_until(attempt, what, 30)


def swapped(replica):
    """Wait until the replica serves what the store points to."""

    def serves_current():
        index = replica.view().index
        return (index.export_version, index.snapshot_version) == replica.store.current()

    eventually(serves_current, "the swap")
