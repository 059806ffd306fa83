"""Reading a topic. Every loop of the consumer does it through this.

A region's consumers divide the partitions among those that have lately checked in at its Redis,
where the offsets are too. Two that overlap for a moment only repeat each other, which is harmless.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from typing import NamedTuple

from kafka import OffsetAndMetadata, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaError, OffsetOutOfRangeError
from prometheus_client import Counter
from xxhash import xxh32_hexdigest

from coview.consumer.log_times import LogTimes
from coview.consumer.newcomer import Newcomer
from coview.consumer.partitions import AnotherLogError, Partition
from coview.consumer.settings import ConsumerSettings
from coview.core.errors import UnavailableError
from coview.runtime.kafka.connection import open_consumer, reaching_kafka
from coview.runtime.kafka.topics import Description, Topics
from coview.runtime.running import keep_trying
from coview.storage.ledger.progress import Checkpoint, Membership, ProgressStore

_POLL_MS = 50
_RETRY_SECONDS, _COMMIT_SECONDS = 0.3, 5.0
# A consumer that misses this many check-ins loses its partitions to the others.
_MISSED_CHECK_INS = 8

_log = logging.getLogger(__name__)
# By topic: whether its loop has stored what it read since its last fault.
_following: dict[str, bool] = {}


class Subscription(NamedTuple):
    topic: str
    # The prefix of its keys in Redis.
    keys: str
    # The group in Kafka that gets a copy of the offsets, where lag monitors see them.
    group: str
    # The most messages that one poll returns.
    batch: int
    check_in_seconds: float = 0.5
    # The newest format of messages that this coview reads.
    format: int = 1
    # With no offsets in Redis, begin at the group's. For a loop whose work outlives Redis.
    resumes_from_group: bool = False
    # Called with the time, before the offsets of a log that has been replaced are forgotten.
    on_new_log: Callable[[float], None] = lambda now: None


def is_following(topics: Iterable[str]) -> bool:
    return all(map(_following.get, topics))


def follow(
    settings: ConsumerSettings,
    subscription: Subscription,
    work: Callable[["TopicReader"], None],
    stop: threading.Event,
    failures: Counter | None = None,
) -> None:
    """Run `work`, and after any fault run it again from the saved offsets, until it returns."""
    with closing(ProgressStore(settings, subscription.topic, subscription.keys)) as store:
        newcomer = Newcomer()

        def attempt() -> None:
            with reaching_kafka(), ExitStack() as stack:
                try:
                    work(TopicReader(settings, subscription, store, newcomer, stack))
                finally:
                    _following[subscription.topic] = False

        warning = f"Waiting to read {subscription.topic}"
        keep_trying(
            attempt, stop, warning, pause=_RETRY_SECONDS, survives=Exception, failures=failures
        )
        with suppress(UnavailableError):
            store.check_in(0)


class TopicReader:
    membership: Membership
    _description: Description

    def __init__(
        self,
        settings: ConsumerSettings,
        subscription: Subscription,
        store: ProgressStore,
        newcomer: Newcomer,
        stack: ExitStack,
    ) -> None:
        self._subscription, self._store, self._topic = subscription, store, subscription.topic
        self._alive_seconds = _MISSED_CHECK_INS * subscription.check_in_seconds
        self.topics = stack.enter_context(closing(Topics(settings)))
        self.topics.check(self._topic)
        # A consumer that is cut off from Kafka must not check in and take a share.
        description = self.topics.describe(self._topic)
        if not self.topics.end_offsets(description, description.leaders):
            raise UnavailableError(f"no partition of {self._topic} has a leader that answers")
        if not newcomer.has_joined:
            newcomer.join(store.check_in(0), description.log_id)
        self._consumer = open_consumer(settings)
        stack.callback(self._consumer.close, timeout_ms=0)
        stack.callback(self._commit)
        self.partitions: list[Partition] = []
        # The epoch, generation and partitions that `partitions` was made for.
        self._share: tuple[str, str, list[int]] | None = None
        self._next_check_in = self._next_commit = self._heard_at = 0.0

    def poll(self) -> dict[Partition, list[ConsumerRecord]]:
        """The new messages of each of this consumer's partitions. It waits briefly for some."""
        try:
            if time.monotonic() >= self._next_check_in:
                self._check_in()
            fetched = self._fetch()
            if self._is_out_of_touch():
                return {}
            return {one: self._take(one, fetched.get(one.number, [])) for one in self.partitions}
        except AnotherLogError as error:
            _log.error("%s is not the log that was being read: %s.", self._topic, error)
            self.partitions = []
            self._subscription.on_new_log(max(self.membership.now, time.time()))
            self._store.start_over(self.membership, self._description.log_id)
            raise UnavailableError("it will be read from its start") from None

    @property
    def age(self) -> float:
        """Seconds that this consumer may be behind Kafka, as of its last check-in."""
        return max((self.membership.now - one.fresh_at for one in self.partitions), default=0)

    def save(self, *, freshness: bool = False) -> None:
        """Record that all which was polled has been stored. `freshness` also ages the calendar."""
        moved = {
            one.number: one.checkpoint for one in self.partitions if one.checkpoint != one.saved
        }
        fresher = [
            one for one in self.partitions if freshness and one.fresh_at > one.saved_fresh_at
        ]
        # Which log is being read is noted even while it is empty.
        is_unnamed = self._share is not None and self.membership.log_id != self._description.log_id
        if moved or fresher or is_unnamed:
            log_id, leaders = self._description
            fresh = {one.number: one.fresh_at for one in fresher}
            self._store.save(self.membership, log_id, moved, fresh, len(leaders))
            for one in self.partitions:
                one.saved, one.saved_fresh_at = one.checkpoint, one.fresh_at
        _following[self._topic] = self._share is not None
        if time.monotonic() >= self._next_commit:
            self._commit()

    def _is_out_of_touch(self) -> bool:
        """Meanwhile the log may have been replaced, so it starts again from what is saved."""
        if time.monotonic() - self._heard_at > self._alive_seconds:
            self._share, self.partitions = None, []
        return self._share is None

    def _check_in(self) -> None:
        is_out_of_touch = self._is_out_of_touch()
        try:
            self._description = description = self.topics.describe(self._topic)
        except KafkaError:
            # Another broker may answer next time.
            if is_out_of_touch:
                raise
        else:
            # The epoch and the time come first: only end offsets read after them prove anything.
            self.membership = membership = self._store.check_in(self._alive_seconds)
            if membership.log_id.differs_from(description.log_id):
                raise AnotherLogError(f"the offsets belong to {membership.log_id}")
            self._take_share()
            # An idle topic answers this and a dead broker does not, whereas both poll empty.
            ends = self.topics.end_offsets(description, [one.number for one in self.partitions])
            for partition in self.partitions:
                if partition.number in ends:
                    partition.note_end(ends[partition.number], membership.now)
            if ends or not self.partitions:
                self._heard_at = time.monotonic()
            elif is_out_of_touch:
                raise UnavailableError("no leader of this consumer's partitions answers")
        self._next_check_in = time.monotonic() + self._subscription.check_in_seconds

    def _take_share(self) -> None:
        membership, subscription = self.membership, self._subscription
        place, count = membership.members.index(self._store.member), len(membership.members)
        numbers = sorted(self._description.leaders)[place::count]
        share = membership.epoch, membership.generation, numbers
        if share == self._share:
            return
        committed = self.topics.committed(subscription.group, self._topic, numbers)
        self._share, self.partitions = share, []
        self._consumer.assign([TopicPartition(self._topic, number) for number in numbers])
        for number in numbers:
            copy = committed.get(number) or OffsetAndMetadata(0, "", -1)
            log_name, _, times = (copy.metadata or "").partition(" ")
            # An offset that was mirrored from another cluster, or has outlived its log, is no use.
            is_ours = log_name == self._log_name
            resumes = subscription.resumes_from_group and not membership.generation
            start = Checkpoint(copy.offset if resumes and (is_ours or not log_name) else 0)
            stored = membership.checkpoints.get(number, start)
            log_times = LogTimes.parse(times if is_ours else "")
            partition = Partition(number, stored, subscription.format, log_times)
            partition.fresh_at = partition.saved_fresh_at = membership.fresh_at.get(number, 0)
            self._consumer.seek(TopicPartition(self._topic, number), partition.position)
            self.partitions.append(partition)
        _log.info("Following partitions %s of %s.", numbers, self._topic)

    def _fetch(self) -> dict[int, list[ConsumerRecord]]:
        """While more is waiting, gather a batch: one fetch may bring very little."""
        fetched: dict[int, list[ConsumerRecord]] = {}
        room, is_behind = self._subscription.batch, True
        deadline = time.monotonic() + _POLL_MS / 1000
        while is_behind and room > 0 and time.monotonic() < deadline:
            is_behind = False
            try:
                polled = self._consumer.poll(_POLL_MS, room)
            except OffsetOutOfRangeError as error:
                if fetched:
                    # They are taken first. The next fetch meets the same error.
                    break
                for where in error.args[0]:
                    self._skip_trimmed(where)
                break
            for where, messages in polled.items():
                fetched.setdefault(where.partition, []).extend(messages)
                room -= len(messages)
                is_behind |= messages[-1].offset + 1 < (self._consumer.highwater(where) or 0)
        return fetched

    def _skip_trimmed(self, where: TopicPartition) -> None:
        first = self.topics.first_offset(self._topic, where.partition)
        partition = next((one for one in self.partitions if one.number == where.partition), None)
        if partition is None or first <= partition.position:
            raise UnavailableError(f"partition {where.partition} is shorter than it was")
        partition.skip_to(first)
        self._consumer.seek(where, first)
        if partition.gap_end:
            _log.warning("%s:%d begins at offset %d.", self._topic, where.partition, first)

    def _take(self, partition: Partition, messages: list[ConsumerRecord]) -> list[ConsumerRecord]:
        if messages or partition.lag:
            # The position also passes the markers of transactions, and aborted messages.
            position = self._consumer.position(TopicPartition(self._topic, partition.number), 0)
            least = messages[-1].offset + 1 if messages else partition.position
            messages = partition.take(messages, max(position or 0, least))
        return messages

    @property
    def _log_name(self) -> str:
        return xxh32_hexdigest(repr(tuple(self._description.log_id)).encode())

    def _commit(self) -> None:
        self._next_commit = time.monotonic() + _COMMIT_SECONDS
        offsets = {
            one.number: OffsetAndMetadata(one.saved.offset, f"{self._log_name} {one.times}", -1)
            for one in self.partitions
        }
        self.topics.commit(self._subscription.group, self._topic, offsets)
