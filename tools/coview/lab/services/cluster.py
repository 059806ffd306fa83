"""Regions on one machine: each a Redis, a consumer and a server, around one Kafka and one store."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from coview.lab.services.kafka import MockKafka
from coview.lab.services.process import LOOPBACK, Process, free_port
from coview.lab.services.redis import RedisServer

COVIEW = (sys.executable, "-m", "coview.cli")


def is_serving(target: str) -> bool:
    with grpc.insecure_channel(target, [("grpc.use_local_subchannel_pool", 1)]) as channel:
        stub: Any = health_pb2_grpc.HealthStub(channel)
        try:
            answer = stub.Check(health_pb2.HealthCheckRequest(), timeout=10)
        except grpc.RpcError:
            return False
    return bool(answer.status == health_pb2.HealthCheckResponse.SERVING)


class Region:
    def __init__(self, name: str, folder: Path, environment: Mapping[str, str]) -> None:
        self.name = name
        self.redis = RedisServer(folder)
        port = free_port()
        self.target = f"{LOOPBACK}:{port}"
        environment = {**environment, "COVIEW_REGION": name, "COVIEW_REDIS": self.redis.url}
        # It learns the store from the server.
        storeless = environment | {"COVIEW_STORE": ""}
        self.consumer = Process(
            [*COVIEW, "consume"], folder / "consumer.log", environment=storeless
        )
        self.server = Process(
            [*COVIEW, "serve", "--port", port],
            folder / "server.log",
            lambda: is_serving(self.target),
            environment,
        )

    def launch(self) -> None:
        """All at once, in no helpful order. Redis starts empty."""
        for process in self.server, self.consumer, self.redis:
            process.launch()

    def wait_ready(self) -> None:
        for process in self.redis, self.consumer, self.server:
            process.wait_ready()

    def kill(self) -> None:
        for process in self.server, self.consumer, self.redis:
            process.kill()


class Cluster:
    """`environment` holds the settings that all processes share, COVIEW_STORE among them."""

    def __init__(
        self, folder: Path, environment: Mapping[str, str], names: Sequence[str] = ("east", "west")
    ) -> None:
        self._folder, self._environment, self._names = folder, environment, names

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.kafka = stack.enter_context(MockKafka())
            # Everything shares this machine's cores, so a long wait is no sign of overload.
            own = {"COVIEW_KAFKA": self.kafka.hosts, "COVIEW_MAX_WAIT_SECONDS": "60"}
            environment = {**own, **self._environment}
            self.regions = [Region(name, self._folder / name, environment) for name in self._names]
            for region in self.regions:
                stack.callback(region.kill)
                region.launch()
            for region in self.regions:
                region.wait_ready()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def targets(self) -> list[str]:
        return [region.target for region in self.regions]
