"""A thread for every gRPC call in progress, so that a call that waits holds up no other."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from typing import Any

from coview.server.api.saturation import SATURATION

_MAX_IDLE = 128
# About as long as a strip takes.
_HOLD_BACK_SECONDS = 0.0003
# A call sends its own outcome, so nobody waits for its future.
_HANDED_OVER: Future[Any] = Future()
_HANDED_OVER.set_result(None)


class CallThreads(Executor):
    """The standard pool makes a future for every call, which costs a tenth of the rate of strips.

    Here the thread that finished last gets the next call, since its memory is still in the caches.
    """

    def __init__(self, is_crowded: Callable[[], bool]) -> None:
        self._is_crowded = is_crowded
        self._lock = threading.Lock()
        self._jobs: deque[Callable[[], object]] = deque()
        # Each idle thread waits for one of these to be released.
        self._idle: list[threading.Lock] = []
        self._max_idle = _MAX_IDLE

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        SATURATION.count_thread()
        if self._is_crowded():
            # This is the thread that takes calls from gRPC. Those that it leaves there wait and are
            # refused at a tenth of what that costs in Python.
            time.sleep(_HOLD_BACK_SECONDS)
        with self._lock:
            self._jobs.append(partial(work, *arguments, **named))
            if self._idle:
                self._idle.pop().release()
                return _HANDED_OVER
        # If the system allows no more threads, the job waits for one to finish.
        with suppress(RuntimeError):
            threading.Thread(target=self._work, name="call", daemon=True).start()
        return _HANDED_OVER

    def close(self) -> None:
        with self._lock:
            self._max_idle = 0
            while self._idle:
                self._idle.pop().release()

    def _work(self) -> None:
        wake_up = threading.Lock()
        wake_up.acquire()
        while True:
            with self._lock:
                job = self._jobs.popleft() if self._jobs else None
                if job is None:
                    if len(self._idle) >= self._max_idle:
                        return
                    self._idle.append(wake_up)
            if job is None:
                wake_up.acquire()
            else:
                job()
