"""While short calls saturate a worker, the threads that answer them take turns on one core.

Only one of them can hold the GIL. Spread over several cores, they pass their data from one core's
caches to another's at every step of a call, which costs a third of the rate. Under SCHED_BATCH, a
thread that is woken lets the running one go on, instead of taking the core to wait for the GIL.
"""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from coview.runtime.running import schedule_as

# If another process takes a part of the chosen core, the worker's share falls below this, and the
# kernel is free to move the threads again.
SHARE_OF_A_CORE, CALLS_A_SECOND = 0.8, 500
_THREADS = Path("/proc/self/task")


class Saturation:
    def __init__(self) -> None:
        self._core: int | None = None
        self._begin()

    def _begin(self) -> None:
        self._began, self._used = time.monotonic(), time.process_time()
        self._calls = 0
        self._threads: set[int] = set()

    def count_thread(self) -> None:
        """This thread takes a part in answering calls."""
        self._threads.add(threading.get_native_id())

    def count_call(self) -> None:
        self._calls += 1
        self.count_thread()

    def review(self) -> None:
        """Call it a few times a second, from a thread that answers no calls."""
        seconds, threads = time.monotonic() - self._began, self._threads.copy()
        busy = time.process_time() - self._used > SHARE_OF_A_CORE * seconds
        saturated = busy and self._calls > CALLS_A_SECOND * seconds
        self._begin()
        if sys.platform == "linux":
            # A thread may have ended, or a sandbox may refuse.
            with suppress(OSError):
                if saturated and threads:
                    self._confine(threads)
                elif self._core is not None:
                    self._release()

    def _confine(self, threads: set[int]) -> None:
        if self._core is None:
            # The kernel chose the core on which one of them last ran. It is field 39 in proc(5).
            status = (_THREADS / str(min(threads)) / "stat").read_text()
            self._core = int(status.rpartition(")")[2].split()[36])
        for thread in threads:
            _place(thread, {self._core}, "SCHED_BATCH")

    def _release(self) -> None:
        """Of every thread, since those that started meanwhile took after their parents."""
        self._core = None
        for thread in _THREADS.iterdir():
            _place(int(thread.name), os.sched_getaffinity(0), "SCHED_OTHER")


def _place(thread: int, cores: set[int], policy: Literal["SCHED_OTHER", "SCHED_BATCH"]) -> None:
    with suppress(OSError):
        os.sched_setaffinity(thread, cores)
    schedule_as(policy, thread)


SATURATION = Saturation()
