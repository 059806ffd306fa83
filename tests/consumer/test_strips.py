import os
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from coview.consumer.settings import ConsumerSettings
from coview.consumer.strips import archive_strips
from coview.lab.services.process import wait_until
from coview.runtime.kafka.publisher import Publisher
from coview.storage.strips.files import StripFiles
from coview.storage.strips.topic import StripSender
from tests.support.strips import logged, strips_of


@pytest.fixture
def settings(tmp_path, kafka, redis_server):
    cluster = {"kafka": kafka.hosts, "redis": redis_server.url}
    return ConsumerSettings(store=str(tmp_path), strip_file_seconds=0.05, **cluster)


@pytest.fixture
def send(settings):
    with closing(StripSender(settings)) as sender:

        def send(strips):
            sender(strips)
            send.ids += strips["request_id"].to_pylist()

        send.ids = []
        yield send


@contextmanager
def archiving(settings, region="east"):
    stop = threading.Event()
    settings = settings.replace(region=region)
    thread = threading.Thread(target=archive_strips, args=(settings, stop))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def settle(settings, ids):
    place = StripFiles(settings.archive).place
    wait_until(lambda: set(ids) <= set(logged(place)), "the strips")
    return sorted(logged(place))


def test_columns_and_days_survive_also_in_batches_too_big_for_a_message(settings, send):
    yesterday = {"served_at": datetime.now(UTC) - timedelta(days=1)}
    first = yesterday | {"eligible_count": 7, "explore": [False, True], "anchor_id": "007"}
    send(strips_of(first, *({"session_id": os.urandom(2000).hex()} for _ in range(600))))
    with archiving(settings):
        assert settle(settings, send.ids) == sorted(send.ids)
    place = StripFiles(settings.archive).place
    assert {column: logged(place, column)[0] for column in first} == first
    assert (place / f"day={first['served_at'].date()}").names()


def test_no_strip_is_counted_twice_through_a_crash_an_outage_and_two_regions(settings, send, kafka):
    send(strips_of(count=5))
    # This region's offsets are lost, as in a crash just after a file was written.
    with archiving(settings, "crashing"):
        settle(settings, send.ids)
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
        publisher.publish(settings.strips_topic, [(b"k", b"text", [("format", b"99")])])
        sound = strips_of(count=1)
        for name, column in {
            "served_at": pa.array([2**62], pa.timestamp("us", "UTC")),
            "market": pa.array([1]),
            "new": pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]),
        }.items():
            table = pa.table({one: sound[one] for one in sound.column_names} | {name: column})
            with pa.ipc.new_stream(buffer := pa.BufferOutputStream(), table.schema) as writer:
                writer.write_table(table)
            publisher.publish(settings.strips_topic, [(b"k", bytes(buffer.getvalue()), headers)])
    send(strips_of(count=2))
    with archiving(settings):
        assert settle(settings, send.ids) == sorted(send.ids)
