"""Under load, calls do their arithmetic back to back on one thread.

Between two calls gRPC's own work evicts ours from the processor's caches, and ours evicts gRPC's.
Taking turns by the dozen spares both.
"""

import os
from collections.abc import Callable
from typing import Any, TypeVar

from coview.runtime.shared_call import SharedCall
from coview.server.api.lanes import turn

T = TypeVar("T")


class _Job:
    __slots__ = ("arguments", "error", "result", "work")
    result: Any

    def __init__(self, work: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.work, self.arguments = work, arguments
        self.error: Exception | None = None


class Together:
    def __init__(self) -> None:
        self._rounds = SharedCall[_Job, None](linger=_while_more_join)

    def run(self, work: Callable[..., T], *arguments: Any) -> T:
        """`work` must not wait for anything, since the whole round would."""
        if not turn.crowded:
            return work(*arguments)
        job = _Job(work, arguments)
        self._rounds.join(job, _run_all)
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
