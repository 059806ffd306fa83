"""Real servers on free loopback ports. Each is installed on first use."""

import pytest

from coview.lab.services.kafka import MockKafka
from coview.lab.services.redis import RedisServer


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def kafka():
    with MockKafka() as cluster:
        yield cluster
