"""How a region's consumers divide a topic, and name its partitions in Redis."""

from collections.abc import Sequence

from kafka import TopicPartition


def share_of(
    member: str, members: Sequence[str], topic: str, partitions: int
) -> list[TopicPartition]:
    numbers = range(members.index(member), partitions, len(members))
    return [TopicPartition(topic, number) for number in numbers]


def name_of(partition: TopicPartition) -> str:
    return f"{partition.topic}:{partition.partition}"
