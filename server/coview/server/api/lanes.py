"""The threads that run calls, and the shedding of what they cannot reach in time."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic
from typing import Any

from coview.server.api.settings import ApiSettings

# Reads hold the interpreter, so more threads would only queue for it.
READ_THREADS = 4
# Unless they wait for Redis, where all that wait together share one round trip.
_REGIONAL_READ_THREADS = 16
# Writes wait for disks and brokers, and must not hold up reads meanwhile.
_WRITE_THREADS = 16


class _Turn(threading.local):
    # When the call that this thread is running arrived.
    arrived = 0.0
    # That call is to be refused as overload.
    shed = False


turn = _Turn()


class Lane(ThreadPoolExecutor):
    """A call that is shed still runs, to say so. It finds `turn.shed` set."""

    def __init__(self, threads: int, name: str, settings: ApiSettings) -> None:
        super().__init__(threads, name)
        self._max_calls, self._max_wait = settings.max_calls, settings.max_wait_seconds
        self._arrivals: deque[float] = deque()
        # Its own thread, so that a refusal does not wait behind the queue that causes it.
        self._refuser = ThreadPoolExecutor(1, f"{name}-refuser")

    def submit(self, call: Callable[..., Any], /, *arguments: Any) -> Future[Any]:  # type: ignore[override]
        now, arrivals = monotonic(), self._arrivals
        if arrivals and self._is_full(now):
            return self._refuser.submit(_refuse, now, call, arguments)
        arrivals.append(now)
        return super().submit(self._run, call, arguments)

    def close(self) -> None:
        for pool in self, self._refuser:
            pool.shutdown(wait=False)

    def _is_full(self, now: float) -> bool:
        try:
            return (
                now - self._arrivals[0] > self._max_wait or len(self._arrivals) >= self._max_calls
            )
        except IndexError:
            return False

    def _run(self, call: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        turn.arrived = arrived = self._arrivals.popleft()
        turn.shed = monotonic() - arrived > self._max_wait
        return call(*arguments)


def _refuse(arrived: float, call: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    turn.arrived, turn.shed = arrived, True
    return call(*arguments)


class Lanes:
    """Shared by the transports."""

    def __init__(self, settings: ApiSettings, *, regional: bool) -> None:
        self._reads = Lane(_REGIONAL_READ_THREADS if regional else READ_THREADS, "read", settings)
        self._writes = Lane(_WRITE_THREADS, "write", settings)

    def of(self, *, writes: bool) -> Lane:
        return self._writes if writes else self._reads

    def close(self) -> None:
        self._reads.close()
        self._writes.close()
