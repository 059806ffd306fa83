"""Redis, the mock Kafka broker, and coview's own processes, all on loopback."""

import sys
from contextlib import ExitStack

from coview.lab.services.kafka import MockKafka
from coview.lab.services.process import Process, free_port, listening
from coview.lab.services.redis import RedisServer
from coview.server.replica.settings import ReplicaSettings

_COVIEW = ("-m", "coview.cli")


class Services(ExitStack):
    """Kills all that it started."""

    def __init__(self, folder, store, today, partitions=4):
        super().__init__()
        self._folder = folder
        self.redis = self.enter_context(RedisServer(folder / "redis"))
        self.kafka = self.enter_context(MockKafka())
        cluster = {"redis": self.redis.url, "kafka": self.kafka.hosts}
        self.settings = ReplicaSettings(store=store.url, today=today, **cluster)
        self.kafka.create_topic(self.settings.events_topic, partitions)
        self.store_flags = _flags({"store": store.url, "today": today})
        self.region_flags = _flags(cluster)
        self._flags = [*self.store_flags, *self.region_flags]

    def consumer(self):
        return self._launch("consumer", [*_COVIEW, "consume", *self._flags])

    def server(self, program=_COVIEW):
        """Launched, and not yet ready."""
        port = free_port()
        flags = [*self._flags, "--port", port]
        server = self._launch(
            f"server-{port}", [*program, "serve", *flags], lambda: listening(port)
        )
        server.port = port
        return server

    def _launch(self, name, arguments, ready=lambda: True):
        process = Process([sys.executable, *arguments], self._folder / f"{name}.log", ready)
        self.callback(process.kill)
        return process.launch()


def _flags(settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
