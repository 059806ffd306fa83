"""The threads that run calls, and the shedding of what they cannot reach in time."""

import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from time import monotonic
from typing import Any, TypeAlias

from coview.server.api.settings import ApiSettings

# Reads hold the interpreter, but those in hand together share one read of the ledger's head, and
# one turn at the processor's caches.
READ_THREADS = 16
# With fewer calls than this in hand, sharing a turn costs more than it saves.
_CROWD = 4
# The lane is saturated when this share of about so many recent calls found a crowd.
_SATURATED, _CROWDING_CALLS = 0.6, 300
# Writes wait for disks and brokers, and must not hold up reads meanwhile.
_WRITE_THREADS = 16

# When each call arrived, and what to run. None ends a thread.
_Queue: TypeAlias = SimpleQueue[tuple[float, Callable[..., Any], Any] | None]

_log = logging.getLogger(__name__)


class _Unwatched(Future[Any]):
    """gRPC watches a call's future only to count calls for a limit of its own, which is not set."""

    def add_done_callback(self, _: object) -> None:
        pass


_UNWATCHED = _Unwatched()


class _Turn(threading.local):
    # When the call that this thread is running arrived.
    arrived = 0.0
    # That call is to be refused as overload.
    shed = False
    # Enough other calls are in hand for it to gain from joining them.
    crowded = False


turn = _Turn()


class Lane(ThreadPoolExecutor):
    """A call that is shed still runs, to say so. It finds `turn.shed` set.

    gRPC insists on the base class. Its bookkeeping takes a twentieth of a request, and is not used.
    """

    def __init__(self, threads: int, name: str, settings: ApiSettings) -> None:
        self._max_calls, self._max_wait = settings.max_calls, settings.max_wait_seconds
        self._arrivals: deque[float] = deque()
        self._running = 0
        # The share of recent calls that found a crowd.
        self._crowding = 0.0
        self._waiting: _Queue = SimpleQueue()
        # Refusals have their own thread, and do not wait behind the queue that causes them.
        self._surplus: _Queue = SimpleQueue()
        self._queues = [*[self._waiting] * threads, self._surplus]
        for queue in self._queues:
            threading.Thread(target=self._run, args=(queue,), name=name, daemon=True).start()

    def submit(self, call: Callable[..., Any], /, *arguments: Any) -> Future[Any]:  # type: ignore[override]
        """For gRPC, whose calls send their own outcome."""
        now, arrivals = monotonic(), self._arrivals
        try:
            full = now - arrivals[0] > self._max_wait or len(arrivals) >= self._max_calls
        except IndexError:
            full = False
        if full:
            self._surplus.put((now, call, arguments))
        else:
            arrivals.append(now)
            self._waiting.put((now, call, arguments))
        return _UNWATCHED

    def outcome_of(self, call: Callable[..., Any], /, *arguments: Any) -> Future[Any]:
        outcome: Future[Any] = Future()

        def run() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(call(*arguments))
                except Exception as error:
                    outcome.set_exception(error)

        self.submit(run)
        return outcome

    def close(self) -> None:
        for queue in self._queues:
            queue.put(None)

    def _run(self, queue: _Queue) -> None:
        admitted, patient = queue is self._waiting, False
        while job := queue.get():
            turn.arrived, call, arguments = job
            if admitted:
                self._arrivals.popleft()
            turn.shed = not admitted or monotonic() - job[0] > self._max_wait
            self._running += 1
            turn.crowded = self._running + len(self._arrivals) >= _CROWD
            self._crowding += (turn.crowded - self._crowding) / _CROWDING_CALLS
            if patient != (self._crowding > _SATURATED):
                patient = not patient
                _be_patient(patient)
            try:
                call(*arguments)
            except Exception:
                _log.exception("A call failed outside its handler.")
            self._running -= 1
            # gRPC cannot shut down while an idle thread holds on to a call.
            del job, call, arguments


def _be_patient(patient: bool) -> None:
    """Whether this thread, when woken, lets the running one go on.

    In a saturated lane it would take the core from gRPC's thread only to wait for the interpreter.
    Otherwise it should take it at once, from whatever else is running.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            policy = os.SCHED_BATCH if patient else os.SCHED_OTHER
            os.sched_setscheduler(0, policy, os.sched_param(0))


class Lanes:
    """Shared by the transports."""

    def __init__(self, settings: ApiSettings) -> None:
        self._reads = Lane(READ_THREADS, "read", settings)
        self._writes = Lane(_WRITE_THREADS, "write", settings)

    def of(self, *, writes: bool) -> Lane:
        return self._writes if writes else self._reads

    def close(self) -> None:
        self._reads.close()
        self._writes.close()
