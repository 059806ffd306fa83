"""The events loop: from Kafka to the region's ledger."""

import logging
import math
import sys
import threading
import time
from contextlib import closing

from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaError
from prometheus_client import Counter, Gauge

from coview.consumer.batches import EventBatch
from coview.consumer.loops import run_together
from coview.consumer.messages import read_event
from coview.consumer.partitions import Partition
from coview.consumer.reader import Subscription, TopicReader, follow
from coview.consumer.settings import ConsumerSettings
from coview.core.errors import UnavailableError
from coview.core.ledger.log_time import not_before
from coview.core.ledger.retirement import LOST_UNTIL
from coview.runtime.kafka.publisher import Publisher
from coview.runtime.running import keep_trying
from coview.storage.ledger.redis import RedisLedger

_LOG_APPEND_TIME = 1
_SETTLE_SECONDS = 5.0

_log = logging.getLogger(__name__)
_APPLIED = Counter("coview_events_applied_total", "Events written to the ledger from Kafka.")
_LAG = Gauge("coview_consumer_lag_events", "Events that this consumer has yet to read.")
_RETENTION = Gauge("coview_kafka_retention_seconds", "How long the events topic keeps an event.")


def follow_events(settings: ConsumerSettings, stop: threading.Event) -> None:
    """Run until `stop` is set, through any outage of Kafka or Redis."""
    run_together(settings, [_apply_events, _keep_settling], stop)


def _apply_events(settings: ConsumerSettings, stop: threading.Event) -> None:
    retention = settings.retention_days * 86_400
    _RETENTION.set(retention)
    with RedisLedger(settings) as ledger, closing(Publisher(settings)) as publisher:

        def work(reader: TopicReader) -> None:
            try:
                reader.topics.check(settings.dead_letter_topic)
            except (UnavailableError, KafkaError) as error:
                _log.error("Unreadable events will not be copied: %s", error)
            while not stop.is_set():
                apply(reader)

        def apply(reader: TopicReader) -> None:
            batch = EventBatch(settings)
            for partition, messages in reader.poll().items():
                times = [_log_time(message, partition.fresh_at) for message in messages]
                for message, logged_at in zip(messages, times, strict=True):
                    batch.add(message, logged_at, _earlier_log_time(message, partition))
                partition.reach_ends()
                if (lost_until := _close_gap(partition, times)) is not None:
                    ledger.raise_marks({LOST_UNTIL: lost_until})
                if partition.gap_end is None:
                    logged_by = max(times, default=lost_until or time.time())
                    partition.times.note(partition.checkpoint.offset, logged_by, 2 * retention)
            batch.write(ledger, reader.age)
            batch.send_dead_letters(publisher)
            _APPLIED.inc(batch.events)
            _LAG.set(sum(partition.lag for partition in reader.partitions))
            if all(partition.gap_end is None for partition in reader.partitions):
                reader.save(freshness=True)

        subscription = Subscription(
            settings.events_topic,
            keys="",
            group=f"coview-{settings.region}",
            batch=500,
            check_in_seconds=0.25,
            # The old log may have held events that were never read.
            on_new_log=lambda now: ledger.raise_marks({LOST_UNTIL: now}),
        )
        follow(settings, subscription, work, stop)


def _keep_settling(settings: ConsumerSettings, stop: threading.Event) -> None:
    """Again and again, since an older consumer may still be running."""
    with RedisLedger(settings) as ledger:

        def settle() -> None:
            epoch, stamp, head = b"", 0, 0
            while not stop.is_set():
                now = ledger.read(sys.maxsize)
                if now.epoch != epoch:
                    epoch, stamp, head = now.epoch, 0, now.head
                # A round behind, as most of what was just written is still on its way from Kafka.
                stamp, head = ledger.settle(read_event, stamp, until=head), now.head
                stop.wait(_SETTLE_SECONDS)

        keep_trying(settle, stop, "Waiting to look at withheld events", pause=_SETTLE_SECONDS)


def _log_time(message: ConsumerRecord, appended_after: float) -> float:
    """A slow clock must not date an event before an export, which would retire it unseen."""
    stamp: float = message.timestamp / 1000
    now = time.time()
    if message.timestamp_type != _LOG_APPEND_TIME and not 0 < stamp < now:
        stamp = now
    return not_before(max(stamp, min(appended_after, now)), message.headers)


def _earlier_log_time(message: ConsumerRecord, partition: Partition) -> float:
    """In a replay: the latest time that the first reading can have given the message.

    Only a producer's own stamp is in doubt. If it is far behind, a booking still closes its nights.
    """
    if message.timestamp_type == _LOG_APPEND_TIME:
        return 0
    logged_by = partition.times.logged_by(message.offset + 1)
    return logged_by if logged_by < math.inf else 0


def _close_gap(partition: Partition, times: list[float]) -> float | None:
    """The time up to which trimmed events are missing, once something shows it."""
    if partition.gap_end is None or not (times or partition.lag == 0 < partition.fresh_at):
        return None
    # They came before the first message that is left, or else before the end was read.
    lost_until = min(
        partition.times.logged_by(partition.gap_end), *times[:1] or [partition.fresh_at]
    )
    partition.gap_end = None
    return lost_until
