"""The events loop: from Kafka to the region's ledger.

A region's consumers divide the partitions among those that have lately checked in at its Redis,
where the offsets are too. Two that overlap for a moment only repeat each other, which is harmless.
"""

import logging
import threading
import time
import uuid
from contextlib import ExitStack, closing, suppress

from kafka import OffsetAndMetadata, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaError, OffsetOutOfRangeError
from prometheus_client import Counter, Gauge

from coview.consumer.messages import Batch
from coview.consumer.partitions import Partition
from coview.consumer.settings import ConsumerSettings
from coview.consumer.sharing import name_of, share_of
from coview.core.errors import UnavailableError
from coview.core.ledger.retirement import LOST_UNTIL
from coview.runtime.kafka.connection import open_consumer, reaching_kafka
from coview.runtime.kafka.publisher import Publisher
from coview.runtime.running import keep_trying
from coview.storage.ledger.redis import Progress, RedisLedger, Standing

_log = logging.getLogger(__name__)
_APPLIED = Counter("coview_events_applied_total", "Events written to the ledger from Kafka.")
_LAG = Gauge("coview_consumer_lag_events", "Events that this consumer has yet to read.")
_RETENTION = Gauge("coview_kafka_retention_seconds", "How long the events topic keeps an event.")

_CHECK_IN_SECONDS = 0.25
# A consumer that is silent for this long loses its partitions to the others.
_ALIVE_SECONDS = 2.0
_RETRY_SECONDS = 0.2
_RECONNECT_SECONDS = 3.0
_REPORT_SECONDS = 5.0
_ASK_MS, _POLL_MS, _NEW_PARTITIONS_MS = 1000, 50, 2000
# Redis answers no replica while it writes a batch.
_BATCH = 500
_NO_ENDS = "Kafka gives no end offsets for the events topic"


def follow_events(settings: ConsumerSettings, stop: threading.Event) -> None:
    """Run until `stop` is set, through any outage of Kafka or Redis."""
    _RETENTION.set(settings.retention_days * 86_400)
    member = uuid.uuid4().hex
    publisher = Publisher(settings, metadata_max_age_ms=_NEW_PARTITIONS_MS)
    with RedisLedger(settings) as ledger, closing(publisher):

        def follow() -> None:
            reader = Reader(settings, ledger, publisher, member)
            with reaching_kafka(), reader.connected():
                while not stop.is_set():
                    reader.step()

        warning = "Waiting to follow events"
        keep_trying(follow, stop, warning, pause=_RETRY_SECONDS, survives=UnavailableError)
        with suppress(UnavailableError):
            ledger.check_in(member, 0)


class Reader:
    """Reads until a fault. A new one then starts from the stored offsets."""

    def __init__(
        self, settings: ConsumerSettings, ledger: RedisLedger, publisher: Publisher, member: str
    ) -> None:
        self._settings, self._ledger, self._publisher = settings, ledger, publisher
        self._member, self._topic = member, settings.events_topic
        self._epoch, self._count = "", 0
        self._partitions: dict[TopicPartition, Partition] = {}
        self._next_check_in = self._next_report = 0.0
        self._heard_at = time.monotonic()

    def connected(self) -> ExitStack:
        with ExitStack() as stack:
            self._consumer = open_consumer(self._settings, isolation_level="read_committed")
            stack.callback(self._consumer.close, timeout_ms=0)
            # Its end offsets count what lies behind an open transaction, which was acknowledged.
            group = f"coview-{self._settings.region}"
            self._probe = open_consumer(self._settings, group_id=group)
            stack.callback(self._probe.close, timeout_ms=0)
            count = self._publisher.partitions(self._topic)
            every = [TopicPartition(self._topic, number) for number in range(count)]
            self._probe.assign(every)
            # A consumer that is cut off from Kafka must not check in and take a share.
            if not any(self._ends([partition]) for partition in every):
                raise UnavailableError(_NO_ENDS)
            return stack.pop_all()

    def step(self) -> None:
        if time.monotonic() >= self._next_check_in:
            self._check_in()
            self._next_check_in = time.monotonic() + _CHECK_IN_SECONDS
        polled: dict[TopicPartition, list[ConsumerRecord]] = {}
        try:
            self._poll(polled)
        except OffsetOutOfRangeError as error:
            self._apply(polled)
            for partition in error.args[0]:
                self._rewind(partition)
        else:
            self._apply(polled)

    def _poll(self, polled: dict[TopicPartition, list[ConsumerRecord]]) -> None:
        """While more is waiting, gather a batch: a fetch may bring very little."""
        room, behind = _BATCH, True
        deadline = time.monotonic() + _POLL_MS / 1000
        while behind and room > 0 and time.monotonic() < deadline:
            behind = False
            for partition, messages in self._consumer.poll(_POLL_MS, room).items():
                polled.setdefault(partition, []).extend(messages)
                room -= len(messages)
                behind |= messages[-1].offset + 1 < (self._consumer.highwater(partition) or 0)

    def _check_in(self) -> None:
        # The epoch and the time come first: only end offsets read after them prove anything.
        standing = self._ledger.check_in(self._member, _ALIVE_SECONDS)
        self._take_share(standing)
        for partition, end in self._ends(list(self._partitions)).items():
            if end < self._partitions[partition].position:
                self._rewind(partition)
            self._partitions[partition].ends.append((end, standing.now))
        _LAG.set(sum(partition.lag for partition in self._partitions.values()))
        if time.monotonic() >= self._next_report:
            self._next_report = time.monotonic() + _REPORT_SECONDS
            self._report()

    def _take_share(self, standing: Standing) -> None:
        self._count = self._publisher.partitions(self._topic)
        share = share_of(self._member, standing.members, self._topic, self._count)
        if standing.epoch == self._epoch and share == list(self._partitions):
            return
        self._epoch = standing.epoch
        self._partitions = {one: Partition(standing.offsets.get(name_of(one), 0)) for one in share}
        self._consumer.assign(share)
        for partition, state in self._partitions.items():
            self._consumer.seek(partition, state.position)
        _log.info("Following partitions %s of %s.", [one.partition for one in share], self._topic)

    def _ends(self, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
        """An idle topic answers this and a dead broker does not, whereas both poll empty."""
        try:
            ends: dict[TopicPartition, int] = self._probe.end_offsets(partitions, _ASK_MS)
        except (KafkaError, KeyError) as error:
            # KeyError means that some partition has no leader. The others are still read.
            if time.monotonic() - self._heard_at > _RECONNECT_SECONDS:
                raise UnavailableError(_NO_ENDS) from error
            return {}
        self._heard_at = time.monotonic()
        return ends

    def _rewind(self, partition: TopicPartition) -> None:
        """The offset is not usable, so read all that is retained."""
        try:
            first = self._probe.beginning_offsets([partition], _ASK_MS)[partition]
        except KeyError:
            raise UnavailableError(f"{name_of(partition)} has no leader") from None
        _log.warning("Reading %s from its first retained offset, %d.", name_of(partition), first)
        self._partitions[partition] = Partition(first, has_gap=first > 0)
        self._consumer.seek(partition, first)

    def _apply(self, polled: dict[TopicPartition, list[ConsumerRecord]]) -> None:
        batch, offsets, fresh, lost_until = Batch(self._settings), {}, {}, []
        for partition, state in self._partitions.items():
            messages = polled.get(partition, ())
            for message in messages:
                batch.add(message, state.log_time(message))
            position = self._consumer.position(partition, 0) if messages or state.lag else None
            moved = position is not None and position != state.position
            state.position = state.position if position is None else position
            if state.has_gap and messages:
                lost_until.append(state.log_time(messages[0]))
                state.has_gap = False
            if state.reach_ends():
                fresh[partition.partition] = state.fresh_at
                if state.has_gap:
                    lost_until.append(state.fresh_at)
                    state.has_gap, moved = False, True
            if moved and not state.has_gap:
                offsets[name_of(partition)] = state.position
        if offsets or fresh:
            batch.send_dead_letters(self._publisher)
            marks = {LOST_UNTIL: max(lost_until)} if lost_until else {}
            progress = Progress(self._epoch, self._count, offsets, fresh, marks)
            self._ledger.consume(batch.entries, batch.traces, progress)
            _APPLIED.inc(batch.events)

    def _report(self) -> None:
        """For Kafka's own tools, which show a group's lag. These offsets are never read back."""
        offsets = {
            partition: OffsetAndMetadata(state.position, "", -1)
            for partition, state in self._partitions.items()
        }
        with suppress(KafkaError):
            self._probe.commit(offsets, timeout_ms=_POLL_MS)
