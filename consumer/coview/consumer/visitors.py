"""The visitors loop: interactions and impressions, from Kafka to the region's Redis.

Every erasure on record is applied first, so that nothing erased returns when the topic is replayed.
"""

import logging
import threading
import time
from contextlib import closing

from google.protobuf.message import DecodeError
from kafka.consumer.fetcher import ConsumerRecord
from prometheus_client import Counter

from coview.consumer.partitions import Partition
from coview.consumer.reader import Subscription, TopicReader, follow
from coview.consumer.settings import ConsumerSettings
from coview.core.errors import CorruptReleaseError
from coview.core.feed.state import FORMAT, erasure_at, read_update
from coview.internal.visitors_pb2 import VisitorState
from coview.storage.erasures import Erasure, Erasures
from coview.storage.releases import Store
from coview.storage.visitors.redis import RedisVisitors

_BATCH = 200
_ERASURES_SECONDS = 1.0

_log = logging.getLogger(__name__)
_APPLIED = Counter("coview_visitor_updates_total", "Visitors' updates read from Kafka.")
_FAILURES = Counter("coview_visitor_failures_total", "Updates unreadable or not yet stored.")


def follow_visitors(settings: ConsumerSettings, stop: threading.Event) -> None:
    """Run until `stop` is set, through any outage of Kafka, Redis or the store."""
    with closing(RedisVisitors(settings.visitors)) as visitors:

        def work(reader: TopicReader) -> None:
            erasures = Erasures(Store(settings.archive.store).place)
            # The erasures that this epoch of Redis has had.
            epoch, applied, next_look = "", set[Erasure](), 0.0
            while not stop.is_set():
                polled = reader.poll()
                if reader.membership.epoch != epoch:
                    epoch, applied, next_look = reader.membership.epoch, set(), 0.0
                if time.monotonic() >= next_look:
                    recorded = set(erasures.recorded())
                    erase(list(recorded - applied))
                    applied, next_look = recorded, time.monotonic() + _ERASURES_SECONDS
                read = (_update(one, message) for one in polled for message in polled[one])
                updates = [update for update in read if update]
                visitors.record_all(updates)
                _APPLIED.inc(len(updates))
                reader.save()

        def erase(erasures: list[Erasure]) -> None:
            for first in range(0, len(erasures), _BATCH):
                some = erasures[first : first + _BATCH]
                visitors.record_all((one.key, erasure_at(one.milliseconds)) for one in some)

        group = f"coview-visitors-{settings.region}"
        subscription = Subscription(
            settings.visitors_topic, "visitors:", group, _BATCH, format=FORMAT
        )
        follow(settings, subscription, work, stop, _FAILURES)


def _update(partition: Partition, message: ConsumerRecord) -> tuple[str, VisitorState] | None:
    """An unreadable one is personal data of nobody knows whom, so it is not dead-lettered."""
    if message.value is None:
        return None
    try:
        return (message.key or b"").decode(), read_update(message.value)
    except (DecodeError, ValueError, CorruptReleaseError) as error:
        if isinstance(error, CorruptReleaseError):
            partition.defer(message)
        _FAILURES.inc()
        _log.error("Skipped %s:%d:%d: %s", message.topic, message.partition, message.offset, error)
        return None
