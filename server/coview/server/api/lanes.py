"""Where calls wait for their turn, and are refused as overload if it does not come in time.

Each kind of call has its own lane, so that a flood of one kind leaves room for the others.
"""

import threading
from collections import deque
from dataclasses import dataclass

from coview.core.errors import OverloadedError
from coview.server.api.methods import Call, CallKind
from coview.server.api.settings import ApiSettings

STRIPS_AT_ONCE = 32
# A call with a longer body is bulk work, whatever its method.
BULK_BYTES = 16_384
# Bulk calls are long and large, so fewer of them may wait, and each for longer.
_BULK_FACTOR = 10


@dataclass(eq=False)
class _Waiter:
    # Held until it is woken.
    asleep: threading.Lock
    woken: bool = False
    admitted: bool = False


class Lane:
    """Lets `width` calls run at once. Callers take turns, however many calls each has waiting."""

    def __init__(self, width: int, max_calls: int, max_wait_seconds: float) -> None:
        self._free, self._max_calls, self._max_wait = width, max_calls, max_wait_seconds
        self._lock = threading.Lock()
        # By caller, in the order of their next turns.
        self._queues: dict[str, deque[_Waiter]] = {}
        self.waiting = 0

    def enter(self, call: Call) -> None:
        """Raises OverloadedError, or else must be followed by `leave`."""
        with self._lock:
            if self._free:
                self._free -= 1
                return
        caller, waiter = call.caller(), _Waiter(threading.Lock())
        waiter.asleep.acquire()
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._queues.setdefault(caller, deque()).append(waiter)
            self.waiting += 1
            if self.waiting > self._max_calls:
                busiest = max(self._queues, key=lambda each: len(self._queues[each]))
                self._wake(busiest, self._queues[busiest][-1])
        # A call that starts just before its deadline would be abandoned half done.
        waiter.asleep.acquire(timeout=min(self._max_wait, call.seconds_left() / 2))
        with self._lock:
            if not waiter.woken:
                self._wake(caller, waiter)
        if not waiter.admitted:
            raise OverloadedError("overloaded; try another replica")

    def leave(self) -> None:
        with self._lock:
            if not self._queues:
                self._free += 1
                return
            caller = next(iter(self._queues))
            queue = self._queues[caller] = self._queues.pop(caller)
            queue[0].admitted = True
            self._wake(caller, queue[0])

    def _wake(self, caller: str, waiter: _Waiter) -> None:
        self._queues[caller].remove(waiter)
        if not self._queues[caller]:
            del self._queues[caller]
        self.waiting -= 1
        waiter.woken = True
        waiter.asleep.release()


class Lanes:
    """Shared by the transports. A lane is only as wide as its calls need in order to overlap
    their waits for Redis, Kafka or the disk: computing threads slow each other and all the rest.
    """

    def __init__(self, settings: ApiSettings) -> None:
        calls, seconds = settings.max_calls, settings.max_wait_seconds
        bulk = max(calls // _BULK_FACTOR, 1), seconds * _BULK_FACTOR
        self._bulk_writes = Lane(2, *bulk)
        self._lanes = {
            CallKind.STRIP: Lane(STRIPS_AT_ONCE, calls, seconds),
            CallKind.READ: Lane(4, calls, seconds),
            CallKind.BATCH: Lane(1, *bulk),
            CallKind.WRITE: Lane(16, calls, seconds),
        }

    def is_crowded(self) -> bool:
        """Whether strips are arriving faster than they are answered."""
        return self._lanes[CallKind.STRIP].waiting > STRIPS_AT_ONCE // 4

    def of(self, kind: CallKind, body_bytes: int) -> Lane:
        if body_bytes <= BULK_BYTES:
            return self._lanes[kind]
        return self._bulk_writes if kind is CallKind.WRITE else self._lanes[CallKind.BATCH]
