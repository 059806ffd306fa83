"""librdkafka's mock cluster: a broker on loopback that speaks Kafka's protocol to any process.

It keeps about 5 MB for each partition, in memory, and does not wake a fetch that is waiting.
"""

import ctypes
import importlib.metadata
from functools import cache
from typing import Self

from coview.core.errors import UnavailableError
from coview.lab.services.bootstrap import BootstrapProxy
from coview.lab.services.process import LOOPBACK

TOPICS = ("coview.events", "coview.dead-letters", "coview.strips", "coview.visitors")
_PRODUCER = 0
_BROKER = 1


@cache
def _library() -> ctypes.CDLL:
    """The copy in Confluent's wheel, whose Python API does not reach the mock's functions."""
    files = importlib.metadata.files("confluent-kafka") or []
    library = ctypes.CDLL(str(next(f for f in files if f.name.startswith("librdkafka")).locate()))
    for maker in ("conf_new", "new", "mock_cluster_new"):
        getattr(library, f"rd_kafka_{maker}").restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    library.rd_kafka_err2str.restype = ctypes.c_char_p
    return library


class MockKafka:
    """Runs on a thread of this process that never takes the GIL.

    It starts with coview's topics, of four partitions each.
    """

    def __init__(self, port: int = 0) -> None:
        library = _library()
        settings = ctypes.c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(settings, b"log_level", b"0", None, ctypes.c_size_t(0))
        self._owner = ctypes.c_void_p(
            library.rd_kafka_new(_PRODUCER, settings, None, ctypes.c_size_t(0))
        )
        self._cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(self._owner, 1))
        address = library.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()
        # Clients learn it from the proxy in `hosts`.
        self.broker_port = int(address.rpartition(":")[2])
        self._bootstrap = BootstrapProxy(self.broker_port, port)
        self.port = self._bootstrap.port
        self.hosts = f"{LOOPBACK}:{self.port}"
        for topic in TOPICS:
            self.create_topic(topic)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._bootstrap.close()
        _library().rd_kafka_mock_cluster_destroy(self._cluster)
        _library().rd_kafka_destroy(self._owner)

    def create_topic(self, topic: str, partitions: int = 4) -> None:
        """An empty one, in place of any that has the name."""
        _library().rd_kafka_mock_topic_delete(self._cluster, topic.encode())
        self._call("topic_create", topic.encode(), partitions, 1)

    def down(self) -> None:
        """Drop the broker's connections and refuse new ones. Its messages are kept."""
        self._call("broker_set_down", _BROKER)

    def up(self) -> None:
        self._call("broker_set_up", _BROKER)

    def set_leader(self, topic: str, partition: int, broker: int) -> None:
        """The broker is number 1, and -1 leaves the partition with no leader."""
        self._call("partition_set_leader", topic.encode(), partition, broker)

    def advertise(self, host: str, port: int) -> None:
        """Send clients to a proxy that stands before the broker."""
        _library().rd_kafka_mock_broker_set_host_port(self._cluster, _BROKER, host.encode(), port)

    def trim(self, topic: str, partition: int, before: int) -> None:
        """Lose the messages before an offset, as retention would."""
        self._call("partition_delete_records", topic.encode(), partition, ctypes.c_int64(before))

    def _call(self, function: str, *arguments: object) -> None:
        library = _library()
        if code := getattr(library, f"rd_kafka_mock_{function}")(self._cluster, *arguments):
            raise UnavailableError(f"{function}: {library.rd_kafka_err2str(code).decode()}")
