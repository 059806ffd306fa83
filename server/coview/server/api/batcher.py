"""When many strips are in progress, they are filled back to back on one thread.

Between two calls, gRPC's work evicts ours from the processor's caches, and ours evicts gRPC's.
Taking turns by the dozen spares both.
"""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from coview.runtime.running import schedule_as
from coview.runtime.shared_call import SharedCall

# With fewer strips than this in progress, a batch costs more than it saves.
_CROWD = 4
# The worker is saturated when this share of about so many recent strips found a crowd.
_SATURATED, _RECENT_STRIPS = 0.6, 300

T = TypeVar("T")


class _Thread(threading.local):
    saturated = False


@dataclass(slots=True)
class _Job:
    work: Callable[..., Any]
    arguments: tuple[Any, ...]
    result: Any = None
    error: Exception | None = None


class RequestBatcher:
    """A strip is in progress while its call is inside `with`, from headers to response."""

    def __init__(self) -> None:
        self._batches = SharedCall[_Job, None](linger=_while_more_join)
        self._in_progress, self._crowded_share = 0, 0.0
        self._thread = _Thread()

    def __enter__(self) -> None:
        self._in_progress += 1
        crowded = self._in_progress >= _CROWD
        self._crowded_share += (crowded - self._crowded_share) / _RECENT_STRIPS
        # In a saturated worker a woken thread would take the core from gRPC's, only to wait for
        # the GIL. At other times it should take the core at once.
        if self._thread.saturated != (saturated := self._crowded_share > _SATURATED):
            self._thread.saturated = saturated
            schedule_as("SCHED_BATCH" if saturated else "SCHED_OTHER")

    def __exit__(self, *_: object) -> None:
        self._in_progress -= 1

    def run(self, work: Callable[..., T], *arguments: Any) -> T:
        """`work` must not wait for anything, since the whole batch would."""
        if self._in_progress < _CROWD:
            return work(*arguments)
        job = _Job(work, arguments)
        self._batches.join(job, _run_all)
        if job.error is not None:
            raise job.error
        result: T = job.result
        return result


def _while_more_join(jobs: list[_Job]) -> None:
    joined = 0
    while len(jobs) > joined:
        joined = len(jobs)
        os.sched_yield()


def _run_all(jobs: list[_Job]) -> None:
    for job in jobs:
        try:
            job.result = job.work(*job.arguments)
        except Exception as error:
            job.error = error


BATCHER = RequestBatcher()
