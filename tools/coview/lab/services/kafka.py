"""librdkafka's mock cluster: brokers on loopback that speak Kafka's protocol to any process.

It keeps about 5 MB for each partition, in memory, and does not wake a fetch that is waiting.
"""

import ctypes
import importlib.metadata
from collections.abc import Iterable
from functools import cache
from typing import Self

from coview.core.errors import UnavailableError
from coview.lab.services.bootstrap import BootstrapProxy
from coview.lab.services.process import LOOPBACK

TOPICS = ("coview.events", "coview.dead-letters", "coview.strips", "coview.visitors")
_PRODUCER = 0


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
    """Runs on a thread of this process that never takes the GIL. Brokers are numbered from 1.

    It starts with coview's topics, of four partitions each.
    """

    def __init__(self, brokers: int = 1, port: int = 0) -> None:
        library = _library()
        self.brokers = range(1, brokers + 1)
        settings = ctypes.c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(settings, b"log_level", b"0", None, ctypes.c_size_t(0))
        self._owner = ctypes.c_void_p(
            library.rd_kafka_new(_PRODUCER, settings, None, ctypes.c_size_t(0))
        )
        self._cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(self._owner, brokers))
        addresses = library.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()
        # The brokers' own ports, which clients learn from the one in `hosts`.
        self.ports = [int(address.rpartition(":")[2]) for address in addresses.split(",")]
        self._bootstrap = BootstrapProxy(self.ports, port)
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
        self.delete_topic(topic)
        self._call("topic_create", topic.encode(), partitions, len(self.brokers))

    def delete_topic(self, topic: str) -> None:
        _library().rd_kafka_mock_topic_delete(self._cluster, topic.encode())

    def down(self, brokers: Iterable[int] | None = None) -> None:
        """Drop the brokers' connections and refuse new ones. Their messages are kept."""
        for broker in brokers or self.brokers:
            self._call("broker_set_down", broker)

    def up(self, brokers: Iterable[int] | None = None) -> None:
        for broker in brokers or self.brokers:
            self._call("broker_set_up", broker)

    def delay(self, broker: int, milliseconds: int) -> None:
        self._call("broker_set_rtt", broker, milliseconds)

    def set_leader(self, topic: str, partition: int, broker: int) -> None:
        """Broker -1 leaves the partition with no leader."""
        self._call("partition_set_leader", topic.encode(), partition, broker)

    def advertise(self, broker: int, host: str, port: int) -> None:
        """Send clients to a proxy that stands before a broker."""
        _library().rd_kafka_mock_broker_set_host_port(self._cluster, broker, host.encode(), port)

    def trim(self, topic: str, partition: int, before: int) -> None:
        """Lose the messages before an offset, as retention would."""
        self._call("partition_delete_records", topic.encode(), partition, ctypes.c_int64(before))

    def _call(self, function: str, *arguments: object) -> None:
        library = _library()
        if code := getattr(library, f"rd_kafka_mock_{function}")(self._cluster, *arguments):
            raise UnavailableError(f"{function}: {library.rd_kafka_err2str(code).decode()}")
