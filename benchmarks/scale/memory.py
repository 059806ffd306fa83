"""The memory of running processes, as Linux counts it."""

import threading
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple

import psutil

from benchmarks.support.load import give_way

_POLL_SECONDS = 0.05


class Memory(NamedTuple):
    """In bytes. What is resident and not anonymous is the page cache, which processes share."""

    resident: int = 0
    anonymous: int = 0

    def cells(self):
        return [gigabytes(size) for size in self]


def gigabytes(size):
    return f"{size / 1e9:.2f}"


def memory_of(*processes):
    resident = anonymous = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            taken = process.memory_info()
            resident, anonymous = resident + taken.rss, anonymous + taken.rss - taken.shared
    return Memory(resident, anonymous)


class Peak(AbstractContextManager):
    """Watches a process and its children. A page that two of them map counts twice."""

    def __init__(self, pid, unobtrusive=False):
        self._unobtrusive = unobtrusive
        self._process, self._peak, self._done = psutil.Process(pid), Memory(), threading.Event()
        self._thread = threading.Thread(target=self._watch)
        self._thread.start()

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()

    def take(self):
        """The most since it was last taken."""
        peak, self._peak = self._peak, Memory()
        return Memory(*map(max, peak, memory_of(self._process)))

    def _watch(self):
        if self._unobtrusive:
            give_way()
        with suppress(psutil.NoSuchProcess):
            while not self._done.wait(_POLL_SECONDS):
                now = memory_of(self._process, *self._process.children(recursive=True))
                self._peak = Memory(*map(max, self._peak, now))
