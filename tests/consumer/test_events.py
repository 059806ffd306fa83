"""The consumer, against a real Redis and a broker that speaks Kafka's protocol."""

import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import chain
from unittest.mock import Mock, patch

import pytest
from confluent_kafka import Producer
from google.protobuf.json_format import MessageToJson
from kafka import TopicPartition

from coview.consumer.batches import EventBatch
from coview.core.errors import InputError, UnavailableError
from coview.core.ledger.merge import entry_of
from coview.lab.services.redis import RedisServer
from coview.runtime.kafka.connection import open_consumer
from tests.support.catalogue import export_of, homes
from tests.support.events import book, cancel, prices
from tests.support.region import Region, answers, eventually, offered

EVENTS = "coview.events"
LATER = timedelta(hours=2)


def test_protobuf_and_json_reach_every_region(region, tmp_path):
    with (
        RedisServer(tmp_path / "west") as redis,
        Region(region.folder, redis, region.kafka, "west") as west,
        region.consumer(),
        west.consumer(),
    ):
        replicas = region.replica(), west.replica()
        region.send(book(1, "A", 15, 18))
        region.send(MessageToJson(book(2, "A", 15, 18)).encode(), partition=3)
        replicas[0].apply([book(3, "A", 15, 18)])
        eventually(lambda: offered(replicas[0]) == offered(replicas[1]) == {"4", "5"})


@pytest.mark.parametrize(("age", "seconds"), [(0.2, 0.1), (10, 0.01)])
def test_heavy_events_are_written_in_parts_and_the_faster_the_later_they_are(age, seconds):
    batch, ledger = EventBatch(Mock()), Mock()
    batch.entries = [entry_of(prices(n, 1, 31, *["1" * 47] * 30)) for n in range(100)]
    with patch("coview.consumer.batches.time", monotonic=lambda: 0) as clock:
        batch.write(ledger, age)
    parts = [call.args[0] for call in ledger.merge_in.call_args_list]
    assert len(parts) == 3 and list(chain(*parts)) == batch.entries
    assert sum(call.args[0] for call in clock.sleep.call_args_list) == pytest.approx(seconds, 0.05)


def test_an_unreadable_event_is_dead_lettered_and_its_listing_withheld(region):
    region.send(b"\xff not an event", key=b"1")
    region.send(book(2, "A", 18, 15))
    region.send(b'{"listingId": "4", "revision": 1, "source": "shop"}', key=b"\xff")
    region.send(None, key=b"5")
    region.send(book(3, "A", 15, 18))
    with region.consumer(), closing(open_consumer(region.settings())) as reader:
        replica = region.replica()
        assert (offered(replica), offered(replica, 1, 2)) == ({"5"}, {"3", "5"})
        reader.assign(
            [TopicPartition(region.settings().dead_letter_topic, number) for number in range(4)]
        )
        reader.seek_to_beginning()
        letters = []
        while len(letters) < 3:
            letters += chain(*reader.poll(50).values())
        letter = next(letter for letter in letters if letter.key == b"1")
        assert letter.value == b"\xff not an event"
        assert dict(letter.headers)["source"] == f"{region.topic}:0:0".encode()
        region.store.publish_export(export_of(homes(6), as_of=datetime.now(UTC) + LATER))
        eventually(lambda: offered(replica, 1, 2) == set("12345"))


def test_an_upgraded_consumer_applies_what_an_older_one_withheld(region, monkeypatch):
    def read_nothing(message):
        raise InputError("an unknown kind")

    region.send(book(1, "A", 15, 18))
    with monkeypatch.context() as older:
        for module in "batches", "events":
            older.setattr(f"coview.consumer.{module}.read_event", read_nothing)
        with region.consumer():
            replica = region.replica()
            assert "1" not in offered(replica, 1, 2)
    with region.consumer():
        eventually(lambda: "1" in offered(replica, 1, 2))
        assert "1" not in offered(replica)


def test_a_slow_producers_booking_counts_live_after_an_outage_and_in_a_replay(region):
    region.store.publish_export(export_of(homes(3), as_of=datetime.now(UTC)))
    with region.consumer():
        replica = region.replica()
        region.send(book(1, "A", 15, 18), timestamp_ms=1000)
        eventually(lambda: offered(replica) == {"2"})
    region.send(book(2, "A", 15, 18), timestamp_ms=1000)
    with region.consumer():
        eventually(lambda: not offered(replica))
    region.redis.client().flushall()
    with region.consumer():
        assert not offered(region.replica())


def test_an_idle_topic_is_fresh_and_a_dead_broker_is_not(mock_region):
    region = mock_region
    with region.consumer():
        replica, strict = region.replica(stale_seconds=1), region.replica(refuse_seconds=1.5)
        time.sleep(1.2)
        eventually(lambda: not replica.view().stale)
        region.kafka.down()
        eventually(lambda: replica.view().stale and not answers(strict))
        assert replica.view().calendar_age > 1
        with pytest.raises(UnavailableError, match="behind Kafka"):
            strict.view()
        region.kafka.up()
        eventually(lambda: not replica.view().stale and answers(strict))


@pytest.mark.parametrize("loss", ["empty", "older dump", "flushed", "failover"])
def test_a_redis_that_may_have_lost_writes_is_not_believed_until_kafka_is_reread(region, loss):
    redis = region.redis
    with region.consumer():
        replica = region.replica()
        replica.apply([book(1, "A", 15, 18), book(2, "A", 15, 18)])
        if loss == "older dump":
            redis.client().save()
        replica.apply([cancel(1, "A"), book(3, "A", 15, 18)])
    if loss == "flushed":
        redis.client().flushall()
    elif loss == "failover":
        # It follows itself, and so nothing: no other server is involved.
        redis.client().replicaof("127.0.0.1", redis.port)
        with pytest.raises(UnavailableError, match="is a replica"):
            replica.view()
        redis.client().replicaof("NO", "ONE")
    else:
        redis.kill()
        with pytest.raises(UnavailableError, match="Redis"):
            replica.view()
        redis.start()
    late = region.replica(ready=False)
    assert not answers(replica)
    assert "coview consume" in late.status().fault
    with region.consumer():
        for one in replica, late:
            eventually(lambda one=one: answers(one))
            assert offered(one) == {"1", "4", "5"}


def test_consumers_share_the_partitions_and_take_over_each_others(region, caplog):
    caplog.set_level("INFO", "coview")
    with region.consumer():
        replica = region.replica()
        with region.consumer():
            eventually(lambda: "[0, 2]" in caplog.text and "[1, 3]" in caplog.text)
            for partition in range(4):
                region.send(book(partition + 1, "A", 15, 18), partition=partition)
            eventually(lambda: offered(replica) == {"5"})
        for partition in range(4):
            region.send(cancel(partition + 1, "A"), partition=partition)
        eventually(lambda: offered(replica) == set("12345"))


def test_a_partition_with_no_leader_ages_the_calendar_and_stalls_no_other(mock_region):
    region = mock_region
    with region.consumer():
        replica = region.replica(stale_seconds=1)
        region.send(book(1, "A", 1, 2))
        region.kafka.set_leader(EVENTS, 3, -1)
        eventually(lambda: replica.view().stale)
        region.send(book(1, "B", 15, 18))
        eventually(lambda: "1" not in offered(replica))
        region.kafka.set_leader(EVENTS, 3, 1)
        eventually(lambda: not replica.view().stale)


def test_a_region_that_starts_before_its_broker_waits_for_it(mock_region):
    region = mock_region
    region.kafka.down()
    with region.consumer():
        replica = region.replica(ready=False)
        assert not answers(replica)
        with pytest.raises(UnavailableError, match="Kafka"):
            replica.apply([book(1, "A", 15, 18)])
        region.kafka.up()
        eventually(lambda: replica.apply([book(2, "A", 15, 18)]) == [])
        eventually(lambda: offered(replica) == {"1", "3", "4", "5"})


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_batches_are_read(region, codec):
    settings = {"compression.type": codec, "log_level": 0}
    producer = Producer({"bootstrap.servers": region.kafka.hosts, **settings})
    for _ in range(50):
        producer.produce(region.topic, book(1, "A", 15, 18).SerializeToString(), partition=0)
    assert producer.flush(30) == 0
    with region.consumer():
        assert "1" not in offered(region.replica())


def test_a_consumer_with_no_partition_stands_by(tmp_path, redis_server, kafka, caplog):
    caplog.set_level("INFO", "coview")
    kafka.create_topic(EVENTS, 1)
    with Region(tmp_path / "store", redis_server, kafka) as region:
        region.publish()
        with region.consumer(), region.consumer():
            eventually(lambda: "partitions []" in caplog.text)
            writer = region.replica()
            writer.apply([book(1, "A", 15, 18)])
            redis_server.client().flushall()
            eventually(lambda: offered(writer) == set("2345"))
