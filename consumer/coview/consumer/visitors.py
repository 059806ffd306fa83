"""The visitors loop: interactions and impressions, from Kafka to the region's Redis.

Offsets are stored with the states, so a Redis that comes back empty or from an older dump reads
again what it lost. Every erasure on record is applied first, so that nothing erased returns.
"""

import logging
import threading
import time
import uuid
from contextlib import closing

from google.protobuf.message import DecodeError
from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from prometheus_client import Counter
from xxhash import xxh32_intdigest

from coview.consumer.sharing import name_of, share_of
from coview.core.feed.state import erasure_at, read_update
from coview.internal.visitors_pb2 import VisitorState
from coview.runtime.kafka.connection import open_consumer, reaching_kafka
from coview.runtime.running import keep_trying
from coview.storage.erasures import Erasures
from coview.storage.releases import Store
from coview.storage.visitors.redis import RedisVisitors
from coview.storage.visitors.settings import FollowingSettings

_CHECK_IN_SECONDS, _ALIVE_SECONDS = 1.0, 4.0
_RETRY_SECONDS = 0.5
_POLL_MS, _BATCH = 50, 200
# Kept among the offsets: a digest of the erasures that this Redis has had.
_ERASURES = "erasures"

_log = logging.getLogger(__name__)
_APPLIED = Counter("coview_visitor_updates_total", "Visitors' updates read from Kafka.")
_FAILURES = Counter("coview_visitor_failures_total", "Updates unreadable or not yet stored.")


def follow_visitors(settings: FollowingSettings, stop: threading.Event) -> None:
    """Run until `stop` is set, through any outage of Kafka, Redis or the store."""
    member = uuid.uuid4().hex
    with closing(RedisVisitors(settings)) as visitors:

        def follow() -> None:
            with reaching_kafka(), closing(Reader(settings, visitors, member)) as reader:
                while not stop.is_set():
                    reader.step()

        warning = "Waiting to follow visitors"
        keep_trying(follow, stop, warning, pause=_RETRY_SECONDS, failures=_FAILURES)


class Reader:
    def __init__(self, settings: FollowingSettings, visitors: RedisVisitors, member: str) -> None:
        self._visitors, self._member, self._topic = visitors, member, settings.visitors_topic
        self._erasures = Erasures(Store(settings.store).place)
        self._consumer = open_consumer(
            settings,
            # Updates that Kafka has already dropped cannot be had.
            auto_offset_reset="earliest",
            metadata_max_age_ms=2000,
            max_poll_records=_BATCH,
        )
        # Naming the topic makes a broker create it, if it is allowed to.
        self._consumer.assign([TopicPartition(self._topic, 0)])
        self._offsets: dict[TopicPartition, int] = {}
        self._next_check_in = 0.0

    def close(self) -> None:
        self._consumer.close(timeout_ms=0)

    def step(self) -> None:
        if time.monotonic() >= self._next_check_in:
            self._check_in()
            self._next_check_in = time.monotonic() + _CHECK_IN_SECONDS
        updates: list[tuple[str, VisitorState]] = []
        moves = {}
        for partition, messages in self._consumer.poll(_POLL_MS).items():
            if partition in self._offsets:
                updates += filter(None, map(_update, messages))
                moves[name_of(partition)] = self._offsets[partition], messages[-1].offset + 1
                self._offsets[partition] = messages[-1].offset + 1
        self._visitors.consume(updates, moves)
        _APPLIED.inc(len(updates))

    def _check_in(self) -> None:
        members, stored = self._visitors.check_in(self._member, _ALIVE_SECONDS)
        self._erase(stored.get(_ERASURES, 0))
        count = len(self._consumer.partitions_for_topic(self._topic) or ())
        share = share_of(self._member, members, self._topic, count)
        offsets = {partition: stored.get(name_of(partition), 0) for partition in share}
        if offsets != self._offsets:
            self._offsets = offsets
            self._consumer.assign(share)
            for partition, offset in offsets.items():
                self._consumer.seek(partition, offset)

    def _erase(self, digest_there: int) -> None:
        recorded = self._erasures.recorded()
        digest = xxh32_intdigest(repr(recorded).encode())
        if digest != digest_there:
            updates = [(one.key, erasure_at(one.milliseconds)) for one in recorded]
            for first in range(0, len(updates), _BATCH):
                self._visitors.consume(updates[first : first + _BATCH], {})
            self._visitors.consume([], {_ERASURES: (digest_there, digest)})


def _update(message: ConsumerRecord) -> tuple[str, VisitorState] | None:
    """An unreadable one is personal data of nobody knows whom, so it is not dead-lettered."""
    try:
        return (message.key or b"").decode(), read_update(message.value or b"")
    except (DecodeError, ValueError):
        _FAILURES.inc()
        _log.error("Skipped %s:%d:%d.", message.topic, message.partition, message.offset)
        return None
