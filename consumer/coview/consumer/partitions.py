"""What a consumer knows of one partition: how far it has come, and what that proves."""

from collections import deque

from kafka.consumer.fetcher import ConsumerRecord
from xxhash import xxh32_intdigest

from coview.consumer.log_times import LogTimes
from coview.storage.ledger.progress import Checkpoint

# While far behind, a consumer forgets the oldest of these, and only looks staler for it.
_MAX_ENDS = 10_000


class AnotherLogError(Exception):
    """The topic does not hold what was read from it before."""


class Partition:
    """`format` is the newest format of messages that this coview reads."""

    def __init__(self, number: int, stored: Checkpoint, format: int, times: LogTimes) -> None:
        self.number, self.times, self._format = number, times, format
        if stored.deferred_offset is not None and stored.deferred_format < format:
            stored = Checkpoint(stored.deferred_offset)
        self.checkpoint = self.saved = stored
        # The next offset to fetch. It starts at the last message read, to see that it is the same.
        self.position = stored.offset if stored.last_offset is None else stored.last_offset
        # Messages before this offset were trimmed unread.
        self.gap_end: int | None = None
        # Every message still to come was appended after this time.
        self.fresh_at = self.saved_fresh_at = 0.0
        # End offsets not reached yet, each with a time from before it was read.
        self._ends: deque[tuple[int, float]] = deque(maxlen=_MAX_ENDS)

    @property
    def lag(self) -> int:
        return max(self._ends[-1][0] - self.position, 0) if self._ends else 0

    def note_end(self, end: int, read_after: float) -> None:
        if end < self.checkpoint.offset:
            raise AnotherLogError(f"partition {self.number} ends too early")
        self._ends.append((end, read_after))

    def skip_to(self, first: int) -> None:
        """Kafka no longer has what comes before this offset."""
        self.position = first
        self.checkpoint = self.checkpoint._replace(last_offset=None)
        if first > self.checkpoint.offset:
            self.checkpoint = self.checkpoint._replace(offset=first)
            # Only an end that is read from now on comes after all that was lost.
            self.gap_end, self.fresh_at = first, 0.0
            self._ends.clear()

    def take(self, messages: list[ConsumerRecord], position: int) -> list[ConsumerRecord]:
        """Move to a position, past these messages. Returns those that were not read before."""
        before = after = self.checkpoint
        if before.last_offset is not None and self.position <= before.last_offset < position:
            if not messages or _fingerprint(messages[0]) != before[1:3]:
                raise AnotherLogError(f"partition {self.number} has other messages than before")
            messages = messages[1:]
        if messages:
            last_offset, last_digest = _fingerprint(messages[-1])
            after = after._replace(last_offset=last_offset, last_digest=last_digest)
        self.position = position
        self.checkpoint = after._replace(offset=max(position, before.offset))
        return messages

    def reach_ends(self) -> None:
        while self._ends and self._ends[0][0] <= self.position:
            self.fresh_at = self._ends.popleft()[1]

    def defer(self, message: ConsumerRecord) -> None:
        """Pass over a message of a newer format. An upgraded consumer comes back to it."""
        if self.checkpoint.deferred_offset is None:
            self.checkpoint = self.checkpoint._replace(
                deferred_offset=message.offset, deferred_format=self._format
            )


def _fingerprint(message: ConsumerRecord) -> tuple[int, int]:
    return message.offset, xxh32_intdigest(b"%d:%b" % (message.timestamp, message.value or b""))
