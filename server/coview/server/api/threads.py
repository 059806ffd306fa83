"""Threads that take jobs in order."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

Job = TypeVar("Job")


class Threads(Generic[Job]):
    """The thread that rested last is woken first, since its memory is still in the caches."""

    def __init__(self, count: int, name: str, run: Callable[[Job], None]) -> None:
        self.waiting: deque[Job] = deque()
        self._run, self._closed = run, False
        self._resting: list[threading.Lock] = []
        for _ in range(count):
            threading.Thread(target=self._work, name=name, daemon=True).start()

    def put(self, job: Job) -> None:
        self.waiting.append(job)
        self._wake()

    def close(self) -> None:
        self._closed = True
        self._wake()

    def _wake(self) -> None:
        try:
            alarm = self._resting.pop()
        except IndexError:
            return
        alarm.release()

    def _work(self) -> None:
        alarm = threading.Lock()
        alarm.acquire()
        while self.waiting or not self._closed:
            try:
                job = self.waiting.popleft()
            except IndexError:
                self._resting.append(alarm)
                # A job that came just now found nobody to wake.
                if self.waiting or self._closed:
                    self._wake()
                alarm.acquire()
            else:
                self._run(job)
                # gRPC cannot shut down while a resting thread holds on to a call.
                del job
        self._wake()
