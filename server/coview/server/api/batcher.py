"""When many strips are in progress, they are filled back to back on one thread.

Between two calls, gRPC's work evicts ours from the processor's caches, and ours evicts gRPC's.
Taking turns by the dozen spares both.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from coview.runtime.shared_call import SharedCall

# With fewer strips than this in progress, a batch costs more than it saves.
_CROWD = 4

T = TypeVar("T")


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
        self._in_progress = 0

    def __enter__(self) -> None:
        self._in_progress += 1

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
