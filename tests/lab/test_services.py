import sys

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from coview.core.errors import UnavailableError
from coview.lab.services.process import Process, listening, wait_until


def test_redis_comes_back_from_its_last_save(redis_server):
    client = redis_server.client()
    client.set("saved", 1)
    client.save()
    client.set("lost", 1)
    redis_server.kill()
    assert not listening(redis_server.port)
    assert redis_server.start().client().keys() == [b"saved"]


def test_kafka_keeps_messages_while_down_and_loses_trimmed_ones(kafka):
    kafka.create_topic("topic", partitions=1)
    producer = KafkaProducer(bootstrap_servers=kafka.hosts)
    for value in (b"old", b"new"):
        producer.send("topic", value).get(30)
    producer.close()
    port = kafka.broker_port
    kafka.down()
    wait_until(lambda: not listening(port), "the broker to go")
    kafka.up()
    kafka.trim("topic", 0, before=1)
    consumer = KafkaConsumer(bootstrap_servers=kafka.hosts, auto_offset_reset="earliest")
    consumer.assign([TopicPartition("topic", 0)])
    assert next(consumer).value == b"new"
    consumer.close()


def test_a_process_that_dies_while_starting_is_reported_with_its_output(tmp_path):
    command = [sys.executable, "-c", "raise SystemExit('no such port')"]
    with pytest.raises(UnavailableError, match="no such port"):
        Process(command, tmp_path / "child.log", ready=lambda: False).start()
