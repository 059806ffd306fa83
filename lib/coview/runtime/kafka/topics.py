"""What the brokers say about a topic."""

import math
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from kafka import OffsetAndMetadata, OffsetSpec, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import KafkaError, UnknownTopicOrPartitionError, for_code

from coview.core.errors import UnavailableError
from coview.runtime.kafka.connection import open_admin
from coview.runtime.kafka.settings import KafkaSettings

_ANSWER_MS, _RETRY_MS = 1500, 200
_MAX_ASKERS = 32


class LogId(NamedTuple):
    """Which log a topic's offsets count in. A part that the broker does not tell is empty."""

    topic: str
    topic_id: str
    cluster_id: str

    def differs_from(self, other: "LogId") -> bool:
        return any(a and b and a != b for a, b in zip(self, other, strict=True))


class Description(NamedTuple):
    log_id: LogId
    # By partition. Negative if it has no leader.
    leaders: dict[int, int]


class Topics:
    """Asking through this never creates a topic, as a producer's or consumer's questions may."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._admin = open_admin(settings, request_timeout_ms=_ANSWER_MS)
        self._askers = ThreadPoolExecutor(_MAX_ASKERS, "offsets")

    def close(self) -> None:
        self._askers.shutdown()
        self._admin.close()

    def check(self, topic: str) -> None:
        """Refuse a topic that is missing, or that the broker says is compacted."""
        self.describe(topic)
        # A broker may not allow the question.
        with suppress(KafkaError, KeyError):
            resource = ConfigResource(ConfigResourceType.TOPIC, topic, ["cleanup.policy"])
            configs = self._admin.describe_configs([resource], config_filter="all")
            if "compact" in configs["topic"][topic]["cleanup.policy"]["value"]:
                raise UnavailableError(
                    f"the topic {topic} is compacted, so Kafka keeps only the last message of each"
                    " key. Set its cleanup.policy to delete."
                )

    def describe(self, topic: str) -> Description:
        (found,) = self._admin.describe_topics([topic])
        if found["error_code"] == UnknownTopicOrPartitionError.errno:
            raise UnavailableError(f"Kafka has no topic {topic}. Check its name, or create it.")
        if found["error_code"]:
            raise for_code(found["error_code"])(topic)
        cluster_id = self._admin.describe_cluster().get("cluster_id")
        log_id = LogId(topic, str(found.get("topic_id") or ""), cluster_id or "")
        leaders = {one["partition_index"]: one["leader_id"] for one in found["partitions"]}
        return Description(log_id, leaders)

    def end_offsets(self, description: Description, numbers: Iterable[int]) -> dict[int, int]:
        """Of the partitions whose leader answers. They count messages of open transactions too."""
        by_leader: dict[int, list[int]] = {}
        for number in numbers:
            if (leader := description.leaders[number]) >= 0:
                by_leader.setdefault(leader, []).append(number)
        topic, ends = description.log_id.topic, dict[int, int]()
        # At the same time, since each leader may be in another region, or not answer at all.
        asked = [
            self._askers.submit(self._offsets, topic, led, OffsetSpec.LATEST)
            for led in by_leader.values()
        ]
        for answer in asked:
            with suppress(KafkaError):
                ends |= answer.result()
        return ends

    def first_offset(self, topic: str, number: int) -> int:
        return self._offsets(topic, [number], OffsetSpec.EARLIEST)[number]

    def oldest_time(self, topic: str) -> float:
        """When the oldest message that the topic still holds was written. Infinite if none."""
        asked = {TopicPartition(topic, number): 0 for number in self.describe(topic).leaders}
        found = self._admin.list_partition_offsets(asked).values()
        return min((one.timestamp / 1000 for one in found if one.timestamp >= 0), default=math.inf)

    def committed(
        self, group: str, topic: str, numbers: Iterable[int]
    ) -> dict[int, OffsetAndMetadata]:
        """A group's offsets, or none if the broker will not tell."""
        with suppress(KafkaError):
            asked = [TopicPartition(topic, number) for number in numbers]
            found = self._admin.list_group_offsets({group: asked})[group]
            return {one.partition: offset for one, offset in found.items() if offset.offset >= 0}
        return {}

    def commit(self, group: str, topic: str, offsets: Mapping[int, OffsetAndMetadata]) -> None:
        with suppress(KafkaError):
            named = {TopicPartition(topic, number): one for number, one in offsets.items()}
            self._admin.alter_group_offsets(group, named)

    def _offsets(self, topic: str, numbers: list[int], which: OffsetSpec) -> dict[int, int]:
        asked = {TopicPartition(topic, number): which for number in numbers}
        found = self._admin.list_partition_offsets(asked, timeout_ms=_RETRY_MS)
        return {partition.partition: one.offset for partition, one in found.items()}
