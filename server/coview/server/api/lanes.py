"""Where calls wait for a thread, and are shed if none can reach them in time."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from time import monotonic
from typing import Any, TypeAlias

from coview.runtime.running import schedule_as
from coview.server.api.settings import ApiSettings
from coview.server.api.threads import Threads

# Reads hold the interpreter, but those in hand together share one read of the ledger's head, and
# one turn at the processor's caches.
READ_THREADS = 16
# With fewer calls than this in hand, sharing a turn costs more than it saves.
_CROWD = 4
# The lane is saturated when this share of about so many recent calls found a crowd.
_SATURATED, _CROWDING_CALLS = 0.6, 300
# Writes wait for disks and brokers, and must not hold up reads meanwhile.
_WRITE_THREADS = 16

# When a call arrived, whether its lane was full, and what to run.
_Job: TypeAlias = tuple[float, bool, Callable[..., Any], Any]

_log = logging.getLogger(__name__)


class _Turn(threading.local):
    # When the call that this thread is running arrived.
    arrived = 0.0
    # That call is to be refused as overload.
    shed = False
    # Enough other calls are in hand for it to gain from joining them.
    crowded = False
    # When woken, this thread lets the running one go on.
    patient = False


turn = _Turn()


class Lane:
    """A call that is shed still runs, to say so. It finds `turn.shed` set."""

    def __init__(self, threads: int, name: str, settings: ApiSettings) -> None:
        self._max_calls, self._max_wait = settings.max_calls, settings.max_wait_seconds
        self._running = 0
        # The share of recent calls that found a crowd.
        self._crowding = 0.0
        self._admitted = Threads(threads, name, self._run)
        # Refusals have their own thread, and do not wait behind the queue that causes them.
        self._surplus = Threads(1, name, self._run)

    def submit(self, call: Callable[..., Any], /, *arguments: Any) -> None:
        """For gRPC, whose calls send their own outcome."""
        now, waiting = monotonic(), self._admitted.waiting
        try:
            full = now - waiting[0][0] > self._max_wait or len(waiting) >= self._max_calls
        except IndexError:
            full = False
        (self._surplus if full else self._admitted).put((now, full, call, arguments))

    def is_idle(self) -> bool:
        return not (self._running or self._admitted.waiting)

    def run_here(self, arrived: float, call: Callable[..., Any], arguments: Any) -> None:
        """On the caller's thread, which must have found the lane idle."""
        turn.arrived = arrived
        self._crowding -= self._crowding / _CROWDING_CALLS
        _call(call, arguments)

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
        self._admitted.close()
        self._surplus.close()

    def _run(self, job: _Job) -> None:
        arrived, surplus, call, arguments = job
        turn.arrived, turn.shed = arrived, surplus or monotonic() - arrived > self._max_wait
        self._running += 1
        turn.crowded = crowded = self._running + len(self._admitted.waiting) >= _CROWD
        self._crowding += (crowded - self._crowding) / _CROWDING_CALLS
        # In a saturated lane a woken thread would take the core from gRPC's, only to wait for the
        # interpreter. Otherwise it should take it at once, from whatever else is running.
        if turn.patient != (self._crowding > _SATURATED):
            turn.patient = not turn.patient
            schedule_as("SCHED_BATCH" if turn.patient else "SCHED_OTHER")
        _call(call, arguments)
        self._running -= 1


def _call(call: Callable[..., Any], arguments: Any) -> None:
    try:
        call(*arguments)
    except Exception:
        _log.exception("A call failed outside its handler.")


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
