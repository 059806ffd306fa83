import threading
from contextlib import closing

import pytest

from coview.core.errors import UnavailableError
from coview.runtime.kafka.connection import open_consumer, open_producer
from coview.runtime.kafka.settings import KafkaSettings
from tests.support.region import eventually


@pytest.mark.parametrize(("named", "spoken"), [(None, (2, 3)), ("2.1", (2, 1))])
def test_a_broker_that_garbles_the_negotiation_is_still_reached(kafka, named, spoken):
    settings = KafkaSettings(kafka=kafka.hosts, kafka_api_version=named)
    with closing(open_producer(settings)) as producer:
        assert producer.send("topic", b"value").get(30).offset == 0
        assert producer.config["api_version"] == spoken


def test_a_broker_that_negotiates_is_not_held_to_an_old_version(kafka, monkeypatch):
    # The mock answers this form of the question properly.
    monkeypatch.setattr("kafka.net.connection.ApiVersionsRequest.max_version", 2)
    with closing(open_consumer(KafkaSettings(kafka=kafka.hosts))) as consumer:
        assert consumer.config["api_version"] > (2, 3)


def test_a_failed_connection_leaves_no_thread_behind(kafka):
    kafka.down()
    before = set(threading.enumerate())
    with pytest.raises(UnavailableError, match="cannot be reached"):
        open_consumer(KafkaSettings(kafka=kafka.hosts), bootstrap_timeout_ms=50)
    eventually(lambda: set(threading.enumerate()) <= before)
