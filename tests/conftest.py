"""Real servers on free loopback ports. Each is installed on first use."""

import os
import uuid

import pytest

from coview.core.kernels.cache import CACHE_ROOT
from coview.lab.services import programs, redis
from coview.lab.services.kafka import MockKafka
from coview.lab.services.redis import RedisServer

# Processes that a test gives a cache folder of their own still share the compiled kernels.
os.environ["NUMBA_CACHE_DIR"] = str(CACHE_ROOT)

# These run first, in this order. One worker compiles the strip's kernels while the others run tests
# that need none. The longest files follow, so that no worker is left with one at the end.
FIRST = (
    *("core/strip/test_filters", "indexer/inputs", "limits/test_files", "runtime", "storage"),
    *("indexer/test_build", "faults", "cluster", "consumer", "test_oracle", "server", "lab"),
)


def pytest_collection_modifyitems(items):
    def place(item):
        begins = (item.nodeid.startswith(f"tests/{path}") for path in FIRST)
        return [*begins, True].index(True)

    items.sort(key=place)


def pytest_addoption(parser):
    parser.addoption(
        "--no-downloads",
        action="store_true",
        help="Skip the tests that need a program from conda-forge, such as Redis.",
    )


def pytest_configure(config):
    def skip(name, package=None):
        pytest.skip(f"needs {name}; `make test` runs it")

    if config.getoption("--no-downloads"):
        programs.program = redis.program = skip


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def kafka():
    with MockKafka() as cluster:
        yield cluster


@pytest.fixture
def broker():
    """The mock, or the Kafka that TEST_KAFKA names."""
    from tests.support.brokers import open_broker

    with open_broker() as cluster:
        yield cluster


@pytest.fixture
def scripted_kafka():
    from tests.support.scripted_kafka import ScriptedKafka

    with ScriptedKafka() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    from tests.support.s3 import S3Server

    server = S3Server(tmp_path_factory.mktemp("s3"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        with server:
            yield server


@pytest.fixture
def s3_url(s3_server, tmp_path, monkeypatch):
    """An empty prefix of a real bucket. Its downloads are cached in the test's own folder."""
    from tests.support.s3 import BUCKET

    monkeypatch.setattr("coview.storage.releases.user_cache_path", lambda _: tmp_path / "cache")
    return f"s3://{BUCKET}/{uuid.uuid4().hex}"


@pytest.fixture(params=["disk", "s3"])
def any_url(request, tmp_path):
    """An empty place of each kind."""
    return request.getfixturevalue("s3_url") if request.param == "s3" else str(tmp_path / "place")
