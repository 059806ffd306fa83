"""Topics that are missing, compacted, trimmed or replaced, and the habits of real brokers."""

import queue
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from coview.core.errors import UnavailableError
from coview.core.ledger.entry import listing_of
from coview.lab.services.kafka import TOPICS, MockKafka
from coview.runtime.kafka.publisher import Publisher
from coview.storage.erasures import Erasures
from coview.storage.ledger.current import open_ledger
from tests.support.catalogue import export_of, homes
from tests.support.events import book, cancel
from tests.support.region import answers, eventually, offered

EVENTS = TOPICS[0]


def export_with_cut(region, seconds_from_now):
    as_of = datetime.now(UTC) + timedelta(hours=1, seconds=seconds_from_now)
    region.store.publish_export(export_of(homes(6), as_of=as_of))


def refuses_for_a_gap(replica):
    return "trimmed" in (replica.status().fault or "")


def assert_reads_the_new_log_and_counts_a_gap(region, replica):
    """The new log books homes 2 to 4."""
    eventually(lambda: refuses_for_a_gap(replica))
    export_with_cut(region, 1)
    eventually(lambda: answers(replica))
    with open_ledger(region.settings(), region.store) as ledger:
        assert {listing_of(key) for key, _ in ledger.read(0).changes} == set("1234")


NEW_BOOKINGS = [book(home, "B", 15, 18) for home in (2, 3, 4)]


@pytest.mark.parametrize("old_events", [2, 5])
def test_a_recreated_topic_is_read_from_its_start(region, old_events):
    with region.consumer():
        replica = region.replica()
        region.send(*(book(1, str(n), 1, 2) for n in range(old_events - 1)), book(1, "A", 15, 18))
        eventually(lambda: "1" not in offered(replica))
    region.kafka.create_topic(region.topic)
    region.send(*NEW_BOOKINGS)
    with region.consumer():
        assert_reads_the_new_log_and_counts_a_gap(region, replica)


def test_a_running_consumer_notices_another_cluster_at_the_same_address(region_on):
    with MockKafka() as old:
        region = region_on(old)
        region.enter_context(region.consumer())
        replica = region.replica()
        region.send(book(1, "A", 15, 18))
        eventually(lambda: "1" not in offered(replica))
    with MockKafka(port=old.port):
        region.send(*NEW_BOOKINGS)
        assert_reads_the_new_log_and_counts_a_gap(region, replica)


@pytest.mark.parametrize("change", ["topic id", "cluster id", "topic's name"])
def test_the_ids_give_away_a_new_log_where_no_message_does(scripted_region, change):
    region, kafka = scripted_region, scripted_region.kafka
    with region.consumer():
        replica = region.replica()
    if change == "topic id":
        kafka.create_topic(EVENTS)
    elif change == "cluster id":
        kafka.cluster_id = "another"
    else:
        kafka.topics["renamed"] = kafka.topics[EVENTS]
        region.cluster["events_topic"] = "renamed"
    with region.consumer():
        eventually(lambda: refuses_for_a_gap(replica))


def test_a_consumer_that_is_pointed_at_another_cluster_stays_out(mock_region, caplog):
    region, client = mock_region, mock_region.redis.client()
    with region.consumer(every_loop=True), MockKafka() as staging:
        replica = region.replica()
        eventually(lambda: len(client.keys("*checkpoints")) == 3)
        with region.consumer(every_loop=True, kafka=staging.hosts):
            eventually(lambda: sum("other consumers read" in one for one in caplog.messages) >= 3)
            region.send(book(1, "A", 15, 18))
            eventually(lambda: offered(replica) == set("2345"))
        assert answers(replica) and "is not the log" not in caplog.text


def test_a_consumer_with_a_mistyped_store_takes_only_events(mock_region, tmp_path, caplog):
    with mock_region.consumer(every_loop=True, store=str(tmp_path / "stroe")):
        mock_region.replica()
        eventually(lambda: "Waiting for the store" in caplog.text)
        assert mock_region.redis.client().keys("*members") == [b"coview:east:members"]
    assert not (tmp_path / "stroe").exists()


def test_an_export_retires_an_event_whose_message_was_lost_unread(region):
    replica = region.replica(ready=False)
    replica.apply([book(1, "A", 15, 18)])
    region.kafka.create_topic(region.topic)
    with region.consumer():
        eventually(lambda: offered(replica) == set("2345"))
        export_with_cut(region, 10)
        eventually(lambda: offered(replica) == set("12345"))


def test_an_erasure_stays_on_record_while_a_replay_could_undo_it(scripted_region, monkeypatch):
    region, kafka = scripted_region, scripted_region.kafka
    record, expired = Erasures(region.store.place), queue.Queue()
    expire = Erasures.expire
    monkeypatch.setattr(Erasures, "expire", lambda *given: expired.put(expire(*given)))
    monkeypatch.setattr("coview.storage.erasures._KEPT_SECONDS", -60)
    erasure = record.record("v")
    with closing(Publisher(region.settings())) as publisher:
        publisher.publish(TOPICS[3], [(b"key", b"", [])])
    for remains in [erasure], []:
        with region.consumer(every_loop=True):
            expired.get(timeout=30)
            eventually(lambda: record.carry_out("region-east", len) == 0)
        assert record.recorded() == remains
        kafka.create_topic(TOPICS[3])


def test_the_offsets_of_the_last_release_are_kept(region):
    region.send(book(1, "A", 15, 18), book(2, "A", 15, 18))
    key = f"coview:{region.cluster['region']}:offsets"
    region.redis.client().hset(key, f"{region.topic}:0", 1)
    with region.consumer():
        assert offered(region.replica()) == {"1", "3", "4", "5"}


@pytest.mark.parametrize("fault", ["has no topic", "is compacted"])
def test_no_topic_is_used_that_is_missing_or_compacted(scripted_region, fault, caplog):
    region, kafka = scripted_region, scripted_region.kafka
    kafka.topics.clear()
    for topic in TOPICS if fault == "is compacted" else ():
        kafka.create_topic(topic, policy="compact,delete")
    before = set(kafka.topics)
    with region.consumer(every_loop=True), closing(Publisher(region.settings())) as publisher:
        replica = region.replica(ready=False)
        for topic in TOPICS:
            with pytest.raises(UnavailableError, match=fault):
                publisher.publish(topic, [(b"key", b"value", [])])
        eventually(lambda: sum(fault in message for message in caplog.messages) >= 3)
        assert not answers(replica) and set(kafka.topics) == before
        kafka.create_topic(EVENTS)
        eventually(lambda: answers(replica))
        assert "will not be copied" in caplog.text


@pytest.mark.parametrize("trimmed", [1, 2])
def test_trimmed_events_stop_the_region_until_a_newer_export(region, trimmed):
    region.send(book(1, "A", 15, 18), book(2, "A", 15, 18))
    export_with_cut(region, -60)
    region.kafka.trim(region.topic, 0, trimmed)
    with region.consumer():
        replica = region.replica(ready=False)
        eventually(lambda: refuses_for_a_gap(replica))
        export_with_cut(region, 60)
        eventually(lambda: answers(replica))


@pytest.mark.parametrize("then", [[], [book(2, "A", 15, 18)]], ids=["idle", "a new event"])
def test_an_empty_redis_needs_no_export_for_events_that_expired_long_ago(scripted_region, then):
    region, kafka = scripted_region, scripted_region.kafka
    kafka.clock_error = -7 * 86_400
    region.send(cancel(1, "A"))
    kafka.clock_error = 0
    export_with_cut(region, -86_400)
    with region.consumer():
        replica = region.replica()
    kafka.trim(EVENTS, 0, 1)
    region.send(*then)
    region.redis.client().flushall()
    with region.consumer():
        eventually(lambda: answers(replica))
        assert len(offered(replica)) == 5 - len(then)


def test_a_slow_broker_cannot_date_an_event_before_the_cut(scripted_region):
    region = scripted_region
    region.kafka.clock_error = -7200
    region.send(book(1, "A", 15, 18))
    export_with_cut(region, -3600)
    with region.consumer():
        replica = region.replica()
        region.send(cancel(1, "A"), book(2, "A", 15, 18))
        eventually(lambda: offered(replica) == {"1", "3", "4", "5"})


def test_a_leader_that_moves_costs_few_requests(scripted_region):
    region, kafka = scripted_region, scripted_region.kafka
    with region.consumer():
        replica = region.replica()
        region.send(book(1, "A", 15, 18))
        kafka.requests.clear()
        kafka.move_leader(EVENTS, 0)
        moved_at = time.monotonic()
        region.send(book(2, "A", 15, 18))
        eventually(lambda: offered(replica) == set("345"))
        eventually(lambda: replica.view().calendar_age < time.monotonic() - moved_at)
        # Two leaders are asked for their ends four times a second.
        assert kafka.requests["ListOffsets"] < 10 + 10 * (time.monotonic() - moved_at)


def test_an_open_transaction_ages_the_calendar_and_an_aborted_one_does_nothing(scripted_region):
    region, kafka = scripted_region, scripted_region.kafka
    with region.consumer():
        replica = region.replica(stale_seconds=0.8)
        end_one, end_other = (
            kafka.begin(EVENTS, book(home, "A", 15, 18).SerializeToString()) for home in (1, 2)
        )
        eventually(lambda: replica.view().stale)
        assert offered(replica) == set("12345")
        end_one(commit=True)
        end_other(commit=False)
        eventually(lambda: not replica.view().stale)
        assert offered(replica) == set("2345")
    with region.consumer():
        region.send(book(3, "A", 15, 18))
        eventually(lambda: offered(replica) == set("245"))


def test_a_bulk_call_takes_few_round_trips_and_holds_up_no_single_booking(scripted_region):
    kafka = scripted_region.kafka
    bulk = [(b"%d" % number, bytes(400), []) for number in range(5000)]
    with closing(Publisher(scripted_region.settings())) as publisher, ThreadPoolExecutor() as pool:
        publisher.publish(EVENTS, bulk[:1])
        kafka.requests.clear()
        kafka.replication_seconds = 0.3
        sending = pool.submit(publisher.publish, EVENTS, bulk)
        eventually(lambda: kafka.requests["Produce"])
        publisher.publish(EVENTS, bulk[:1])
        assert not sending.done()
        sending.result()
    # In batches of the library's default size it would take over thirty.
    assert kafka.requests["Produce"] <= 16
    assert sum(log.end for log in kafka.topics[EVENTS].logs) == 5002
