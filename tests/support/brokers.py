"""The broker for tests that any Kafka can pass: the mock, or the one that TEST_KAFKA names."""

import os
import uuid
from contextlib import suppress

from kafka import KafkaAdminClient, TopicPartition
from kafka.errors import TopicAlreadyExistsError

from coview.lab.services.kafka import TOPICS, MockKafka
from coview.lab.services.process import wait_until

SETTINGS = ("events_topic", "dead_letter_topic", "strips_topic", "visitors_topic")


def open_broker():
    hosts = os.environ.get("TEST_KAFKA")
    return OwnBroker(hosts) if hosts else MockKafka()


class OwnBroker:
    """It touches only topics and groups whose names have a random part, and deletes the topics."""

    def __init__(self, hosts):
        self.hosts, self.tag = hosts, f"test-{uuid.uuid4().hex[:12]}-"
        self.names = {name: self.tag + topic for name, topic in zip(SETTINGS, TOPICS, strict=True)}
        self._admin, self._made = KafkaAdminClient(bootstrap_servers=hosts.split(",")), set()

    def __enter__(self):
        for topic in self.names.values():
            self.create_topic(topic)
        return self

    def __exit__(self, *_):
        with self._admin:
            self._admin.delete_topics(list(self._made))

    def create_topic(self, topic, partitions=4):
        assert topic.startswith(self.tag)
        if topic in self._made:
            self._admin.delete_topics([topic])
        self._made.add(topic)

        def created():
            # A deletion takes a moment.
            with suppress(TopicAlreadyExistsError):
                asked = {topic: {"num_partitions": partitions, "replication_factor": -1}}
                return self._admin.create_topics(asked, wait_for_metadata=True)

        wait_until(created, "the topic", 30)

    def trim(self, topic, partition, before):
        self._admin.delete_records({TopicPartition(topic, partition): before})
