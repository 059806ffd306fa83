"""What a consumer knows of one partition: how far it has come, and what that proves."""

import time
from collections import deque
from dataclasses import dataclass, field

from kafka.consumer.fetcher import ConsumerRecord

_LOG_APPEND_TIME = 1
# While far behind, a consumer forgets the oldest of these, and only looks staler for it.
_MAX_ENDS = 10_000


@dataclass
class Partition:
    # The next offset to read.
    position: int
    # Messages before `position` were trimmed unread, and it is not yet known until when.
    has_gap: bool = False
    # End offsets not reached yet, each with a time from before it was read.
    ends: deque[tuple[int, float]] = field(default_factory=lambda: deque(maxlen=_MAX_ENDS))
    # Every message still to come was appended after this time.
    fresh_at: float = 0.0

    @property
    def lag(self) -> int:
        return max(self.ends[-1][0] - self.position, 0) if self.ends else 0

    def reach_ends(self) -> bool:
        """Whether `position` has passed another end offset, and so `fresh_at` has moved."""
        before = self.fresh_at
        while self.ends and self.ends[0][0] <= self.position:
            self.fresh_at = self.ends.popleft()[1]
        return self.fresh_at > before

    def log_time(self, message: ConsumerRecord) -> float:
        stamp: float = message.timestamp / 1000
        if message.timestamp_type == _LOG_APPEND_TIME:
            return stamp
        # The producer set this time. One from before the cut would retire the event unseen.
        now = time.time()
        return min(max(stamp, self.fresh_at), now) if stamp > 0 else now
