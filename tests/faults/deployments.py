"""coview as real processes, on one machine or in regions, and the faults that can be done to it."""

import random
import shutil
import sys
import time
from contextlib import ExitStack, closing, suppress
from datetime import date

from coview.core.catalogue.export import CUT_MARGIN
from coview.core.errors import UnavailableError
from coview.lab.services.kafka import TOPICS, MockKafka
from coview.lab.services.process import LOOPBACK, Process, free_port, listening, wait_until
from coview.lab.services.redis import RedisServer
from coview.runtime.kafka.publisher import Publisher
from coview.runtime.kafka.settings import KafkaSettings
from coview.storage.ledger.afresh import prepare_new_ledger
from coview.storage.ledger.current import open_ledger
from coview.storage.ledger.settings import LedgerSettings
from tests.faults.traffic import ANCHOR, HOMES, REMOTE, STAY, TODAY, Traffic
from tests.support.catalogue import export_of, home, store_of

# Each alters one thing in a server that is otherwise as shipped.
# Requests, which pass their session, skip the read. The replica's upkeep still follows the ledger.
WITHOUT_HEAD_READ = """
from coview.server.replica.follower import Follower
catch_up = Follower.catch_up
Follower.catch_up = lambda self, *session: (0.0, None) if session else catch_up(self)
"""
_SLOW_CLOCK = """
import time
true_time = time.time
time.time = lambda: true_time() - 7200
"""
_MAIN = "\nfrom coview.cli.main import main\nraise SystemExit(main())"


class Program(Process):
    """A coview command."""

    def __init__(self, command, log, settings, ready=lambda: True):
        environment = {f"COVIEW_{name.upper()}": str(value) for name, value in settings.items()}
        super().__init__([sys.executable, "-c", _MAIN, command], log, ready, environment)
        self.region = settings["region"]

    def alter(self, code):
        """From its next start."""
        self.command[2] = code + _MAIN


class Deployment(ExitStack):
    """The traffic's homes are in Lisbon. `others` are further listings, in other markets."""

    # So many of the first replicas and consumers are never killed or paused.
    spared = 0

    def __init__(self, folder, seed, outage_seconds, alteration="", others=(), **settings):
        super().__init__()
        self.folder, self.outage_seconds, self.rng = folder, outage_seconds, random.Random(seed)
        self._seed, self._alteration = seed, alteration
        self._listings = [*map(home, [ANCHOR, REMOTE, *HOMES]), *others]
        self.store = store_of(folder / "store", export_of(self._listings))
        # Everything shares this machine's cores, so a long wait is no sign of overload.
        self.settings = {"store": self.store.url, "today": TODAY, "max_wait_seconds": 60} | settings
        self.replicas = []
        self.faults = [self.kill_replica, self.pause_replica, self.skew_clock]

    def start(self, pace=1):
        self.launch()
        for replica in self.replicas:
            replica.wait_ready()
        self.traffic = self.enter_context(closing(Traffic(self.replicas, self._seed, pace)))
        self.recover()

    def finish(self):
        self.traffic.stop()
        # With the writers still, these strips settle every home's last acknowledged event.
        time.sleep(self.outage_seconds)
        self.recover()
        return self.traffic.history

    def recover(self):
        """Seconds until every replica answers, hides a new booking, and shows it cancelled."""
        start = time.monotonic()
        for is_offered in False, True:
            event = self.traffic.next_event(REMOTE)
            wait_until(lambda event=event: self._send(event), "an event to be taken")
            for replica in range(len(self.replicas)):
                self._wait_for(replica, is_offered)
        return time.monotonic() - start

    def reconcile(self):
        assert self.store.publish_export(self._export())

    def kill_replica(self):
        replica = self.rng.choice(self.replicas[self.spared :])
        self._interrupt(replica.kill, replica.start)

    def pause_replica(self):
        replica = self.rng.choice(self.replicas[self.spared :])
        self._interrupt(replica.pause, replica.resume)

    def skew_clock(self):
        """For a while one replica's clock is two hours behind, and so before the export's cut."""
        replica = self.replicas[-1]
        self.reconcile()
        replica.kill()
        replica.alter(_SLOW_CLOCK)
        replica.start()
        self.recover()
        time.sleep(self.outage_seconds)
        replica.kill()
        replica.alter(self._alteration)
        replica.start()

    def _add_replica(self, **settings):
        port = free_port()
        settings = self.settings | settings | {"port": port}
        log = self.folder / f"server-{port}.log"
        replica = Program("serve", log, settings, lambda: listening(port))
        replica.target = f"{LOOPBACK}:{port}"
        replica.alter(self._alteration)
        self.callback(replica.launch().kill)
        self.replicas.append(replica)

    def _export(self):
        """The truth. Its cut is this moment, so it retires all that is logged so far."""
        moment, bookings = self.traffic.truth()
        stay = [date.fromisoformat(day) for day in STAY.values()]
        blocks = [(*booking, *stay, {"revision": 1}) for booking in bookings.items()]
        # `coview reconcile` would refuse the --as-of that puts the cut here.
        return export_of(self._listings, blocks, as_of=moment + CUT_MARGIN, read_at=moment)

    def _interrupt(self, begin, end):
        begin()
        time.sleep(self.rng.uniform(0.2, 1) * self.outage_seconds)
        # Not always: an export that holds every booking would hide one that the ledger lost.
        if self.rng.random() < 1 / 3:
            self.reconcile()
        end()

    def _send(self, event):
        return self.traffic.send(0, event)

    def _wait_for(self, replica, is_offered):
        def agrees():
            offered = self.traffic.read(replica)
            return offered is not None and (REMOTE in offered) == is_offered

        wait_until(agrees, f"replica {replica} to recover")


class Machine(Deployment):
    """Two servers on one SQLite ledger."""

    def launch(self):
        self.faults += [self.lose_ledger]
        self._losses = [_delete_folder, _empty_database]
        self.rng.shuffle(self._losses)
        for _ in range(2):
            self._add_replica(region="local")

    def lose_ledger(self):
        """One server runs on and one restarts. Then the operator starts afresh, as told to."""
        running, restarted = self.replicas
        folder = self.store.local / "ledger"
        # The servers can do without this file.
        (folder / "ledger.bell").unlink()
        restarted.kill()
        restarted.start()
        time.sleep(self.outage_seconds)
        restarted.kill()
        self._losses.reverse()
        self._losses[0](folder)
        with suppress(UnavailableError):
            restarted.start()
        time.sleep(self.outage_seconds)
        for replica in running, restarted:
            replica.kill()
        export = self._export()
        make_ledger = prepare_new_ledger(LedgerSettings(), self.store, export)
        self.store.publish_export(export)
        make_ledger()
        for replica in [replica.launch() for replica in self.replicas]:
            replica.wait_ready()


def _delete_folder(folder):
    shutil.rmtree(folder)


def _empty_database(folder):
    (folder / "ledger.sqlite").write_bytes(b"")


class Cluster(Deployment):
    """For each region a Redis, a consumer and some servers, around one Kafka."""

    regions, replicas_in_a_region = ("east",), 2

    def launch(self):
        self.faults += [
            self.kill_consumer,
            self.stop_broker,
            self.replace_broker,
            self.restart_redis_empty,
            self.restart_redis_from_older_dump,
        ]
        self.kafka, self.consumers, self.redises = self.open_kafka(), [], {}
        self.callback(lambda: self.kafka.__exit__())
        self.publisher = Publisher(KafkaSettings(kafka=self.kafka.hosts))
        self.callback(self.publisher.close)
        for region in self.regions:
            redis = self.redises[region] = self.enter_context(RedisServer(self.folder / region))
            own = {"region": region, "redis": redis.url, "kafka": self.kafka.hosts}
            log = self.folder / f"consumer-{region}.log"
            self.consumers.append(Program("consume", log, self.settings | own))
            self.callback(self.consumers[-1].launch().kill)
            for _ in range(self.replicas_in_a_region):
                self._add_replica(**own)

    def open_kafka(self):
        return MockKafka()

    def replace_kafka(self):
        self.kafka.close()
        self.kafka = MockKafka(port=self.kafka.port)

    def kill_consumer(self):
        consumer = self.rng.choice(self.consumers[self.spared :])
        self._interrupt(consumer.kill, consumer.start)

    def stop_broker(self):
        self._interrupt(self.kafka.down, self.kafka.up)

    def replace_broker(self):
        """An empty cluster takes the address. Each region then waits for a new export."""
        began = time.time()
        self.replace_kafka()
        for region, redis in self.redises.items():
            with open_ledger(LedgerSettings(redis=redis.url, region=region), self.store) as ledger:

                def counts_a_gap(ledger=ledger):
                    page = ledger.read(0)
                    return page.age is not None and page.marks.get("lost_until", 0) > began

                wait_until(counts_a_gap, f"{region} to notice the new broker")
        time.sleep(self.outage_seconds)
        self.reconcile()

    def restart_redis_empty(self):
        redis = self.redises[self.rng.choice(self.regions)]
        redis.dump.unlink(missing_ok=True)
        self._interrupt(redis.kill, redis.start)

    def restart_redis_from_older_dump(self):
        redis = self.redises[self.rng.choice(self.regions)]
        with redis.client() as client:
            client.save()
        time.sleep(self.outage_seconds)
        self._interrupt(redis.kill, redis.start)

    def _send(self, event):
        """Through Kafka alone, as from a region that is not here."""
        with suppress(UnavailableError):
            self.publisher.publish(TOPICS[0], [(REMOTE.encode(), event.SerializeToString(), [])])
            return True
        return False
