import os
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from coview.consumer.strips import Archiver, archive_strips
from coview.core.errors import CorruptReleaseError
from coview.lab.services.process import wait_until
from coview.runtime.kafka.publisher import Publisher
from coview.storage.strips.files import StripFiles
from coview.storage.strips.settings import ArchiveSettings
from coview.storage.strips.topic import StripSender, read_batch
from tests.support.strips import logged, strips_of


@pytest.fixture
def settings(tmp_path, kafka):
    cluster = {"kafka": kafka.hosts, "kafka_api_version": "2.3"}
    return ArchiveSettings(store=str(tmp_path), strip_file_seconds=0.05, **cluster)


@pytest.fixture
def send(settings):
    with closing(StripSender(settings, settings.strips_topic)) as sender:

        def send(strips):
            sender(strips)
            send.ids += strips["request_id"].to_pylist()

        send.ids = []
        yield send


@contextmanager
def archiving(settings, region="east"):
    stop = threading.Event()
    settings = settings.model_copy(update={"region": region})
    thread = threading.Thread(target=archive_strips, args=(settings, stop))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def settle(settings, ids):
    place = StripFiles(settings).place
    wait_until(lambda: set(ids) <= set(logged(place)), "the strips")
    return sorted(logged(place))


def test_columns_and_days_survive_also_in_batches_too_big_for_a_message(settings, send):
    yesterday = {"served_at": datetime.now(UTC) - timedelta(days=1)}
    first = yesterday | {"eligible_count": 7, "explore": [False, True], "anchor_id": "007"}
    send(strips_of(first, *({"session_id": os.urandom(2000).hex()} for _ in range(600))))
    with archiving(settings):
        assert settle(settings, send.ids) == sorted(send.ids)
    place = StripFiles(settings).place
    assert {column: logged(place, column)[0] for column in first} == first
    assert (place / f"day={first['served_at'].date()}").names()


def test_no_strip_is_counted_twice_through_a_crash_an_outage_and_two_regions(settings, send, kafka):
    send(strips_of(count=5))
    with closing(Archiver(settings.model_copy(update={"region": "east"}))) as crashing:
        crashing._consumer.commit = lambda *offsets, **timeout: None
        wait_until(lambda: crashing.step() or logged(StripFiles(settings).place), "a file")
    with archiving(settings, "east"), archiving(settings, "west"):
        send(strips_of(count=5))
        kafka.down()
        threading.Timer(0.5, kafka.up).start()
        for _ in range(5):
            send(strips_of(count=5))
        with archiving(settings, "west"):
            send(strips_of(count=5))
            settle(settings, send.ids)
    assert settle(settings, send.ids) == sorted(send.ids)


def test_a_message_that_is_no_batch_is_skipped(settings, send, kafka):
    kafka.create_topic(settings.strips_topic, partitions=1)
    with closing(Publisher(settings)) as publisher:
        headers = [("format", b"1"), ("number", b"0")]
        publisher.publish(settings.strips_topic, [(None, b"text", []), (b"k", b"text", headers)])
    send(strips_of(count=2))
    with archiving(settings):
        assert settle(settings, send.ids) == sorted(send.ids)


def test_a_newer_format_is_left_in_kafka():
    with pytest.raises(CorruptReleaseError, match="Upgrade the consumer"):
        read_batch(b"sender", b"", {"format": b"2"})
