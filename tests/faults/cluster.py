"""A region of real processes, and the faults that can be done to it."""

import csv
import random
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from coview.core.catalogue.export import CUT_MARGIN
from coview.core.errors import UnavailableError
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import InputSettings
from coview.lab.services.process import wait_until
from coview.runtime.kafka.publisher import Publisher
from tests.faults.traffic import ANCHOR, HOMES, REMOTE, STAY, TODAY, Traffic
from tests.support.catalogue import export_of, home, store_of
from tests.support.processes import Services

REPLICAS = 2
# Every part of the server is as shipped, but a request does not wait for the ledger's head.
WITHOUT_HEAD_READ = """
import sys
from coview.cli.main import main
from coview.server.replica.follower import Follower
Follower.catch_up = lambda self, session_id: (0.0, None)
sys.exit(main())
"""
_LISTINGS = [ANCHOR, REMOTE, *HOMES]


class Cluster(ExitStack):
    def __init__(self, folder, seed, outage_seconds, reads_head=True):
        super().__init__()
        self._folder, self._seed, self._outage = folder, seed, outage_seconds
        self._program = ["-m", "coview.cli"] if reads_head else ["-c", WITHOUT_HEAD_READ]
        self._rng = random.Random(seed)
        self.faults = [
            self.kill_consumer,
            self.kill_replica,
            self.pause_replica,
            self.stop_broker,
            self.restart_redis_empty,
            self.restart_redis_from_older_dump,
        ]

    def start(self):
        self._store = store = store_of(
            self._folder / "store", export_of([home(name) for name in _LISTINGS])
        )
        self._services = services = self.enter_context(Services(self._folder, store, TODAY))
        self._consumer = services.consumer()
        self._replicas = [services.server(program=self._program) for _ in range(REPLICAS)]
        for replica in self._replicas:
            replica.wait_ready()
        self._publisher = self.enter_context(closing(Publisher(services.settings)))
        ports = [replica.port for replica in self._replicas]
        self.traffic = self.enter_context(closing(Traffic(ports, self._seed)))
        self.recover()

    def shuffled_faults(self):
        return self._rng.sample(self.faults, len(self.faults))

    def recover(self):
        """Seconds until every replica answers, hides a new booking, and shows it cancelled."""
        start = time.monotonic()
        for is_offered in False, True:
            event = self.traffic.next_event(REMOTE)
            wait_until(lambda event=event: self._publish(event), "Kafka to take an event")
            for replica in range(REPLICAS):
                self._wait_for(replica, is_offered)
        return time.monotonic() - start

    def reconcile(self):
        """Publish the truth. Its cut is this moment, so it retires all that is logged so far."""
        moment, bookings = self.traffic.truth()
        tables = {
            "listings": [("listing_id", "market"), *((name, "Lisbon") for name in _LISTINGS)],
            "blocks": [
                ("listing_id", "block_id", *STAY, "revision"),
                *((*booking, *STAY.values(), 1) for booking in bookings.items()),
            ],
        }
        files = {name: self._folder / f"{name}.csv" for name in tables}
        for name, rows in tables.items():
            with files[name].open("w", newline="") as file:
                csv.writer(file).writerows(rows)
        # `coview reconcile` would refuse the --as-of that puts the cut here.
        with read_inputs(InputSettings(**files)) as inputs:
            export = replace(inputs.export, as_of=moment + CUT_MARGIN)
        assert self._store.publish_export(export)

    def kill_consumer(self):
        self._interrupt(self._consumer.kill, self._consumer.start)

    def kill_replica(self):
        replica = self._rng.choice(self._replicas)
        self._interrupt(replica.kill, replica.start)

    def pause_replica(self):
        replica = self._rng.choice(self._replicas)
        self._interrupt(replica.pause, replica.resume)

    def stop_broker(self):
        self._interrupt(self._services.kafka.down, self._services.kafka.up)

    def restart_redis_empty(self):
        redis = self._services.redis
        redis.dump.unlink(missing_ok=True)
        self._interrupt(redis.kill, redis.start)

    def restart_redis_from_older_dump(self):
        redis = self._services.redis
        with redis.client() as client:
            client.save()
        time.sleep(self._outage)
        self._interrupt(redis.kill, redis.start)

    def _interrupt(self, begin, end):
        begin()
        time.sleep(self._rng.uniform(0.2, 1) * self._outage)
        # Not always: an export that holds every booking would hide one that the ledger lost.
        if self._rng.random() < 1 / 3:
            self.reconcile()
        end()

    def _publish(self, event):
        with suppress(UnavailableError):
            message = REMOTE.encode(), event.SerializeToString(), []
            self._publisher.publish(self._services.settings.events_topic, [message])
            return True
        return False

    def _wait_for(self, replica, is_offered):
        def agrees():
            offered = self.traffic.read(replica)
            return offered is not None and (REMOTE in offered) == is_offered

        wait_until(agrees, f"replica {replica} to recover")
