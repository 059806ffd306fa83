from contextlib import ExitStack, closing

import pytest

from coview.runtime.kafka.connection import open_producer
from tests.support.region import Region


@pytest.fixture
def region_on(tmp_path, redis_server):
    """A region on a broker. Its `send` is another system's producer of events."""
    with ExitStack() as stack:

        def start(kafka):
            region = stack.enter_context(Region(tmp_path / "store", redis_server, kafka))
            region.publish()
            region.topic = region.settings().events_topic

            def send(*values, key=None, partition=0, **options):
                with closing(open_producer(region.settings())) as producer:
                    for value in values:
                        data = (
                            value if isinstance(value, bytes | None) else value.SerializeToString()
                        )
                        producer.send(region.topic, data, key, partition=partition, **options).get(
                            30
                        )

            region.send = send
            return region

        yield start


@pytest.fixture
def region(broker, region_on):
    return region_on(broker)


@pytest.fixture
def mock_region(kafka, region_on):
    return region_on(kafka)


@pytest.fixture
def scripted_region(scripted_kafka, region_on):
    return region_on(scripted_kafka)
