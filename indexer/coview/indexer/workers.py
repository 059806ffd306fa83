"""Work that is cut into partitions, each done by a pure function of its arguments."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from coview.core.parts import Array
from coview.runtime.cores import cores

T = TypeVar("T")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """On small matrices BLAS's threads mostly wait for each other, worst on a busy machine."""
    with threadpool_limits(1, "blas"):
        yield


@dataclass(frozen=True)
class Workers:
    """Threads of this process, or any executor, such as a cluster's."""

    count: int | None = None
    executor: Executor | None = None

    def map(self, function: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """Results in order. `calls` is read only as workers come free, which bounds memory."""
        count = self.count or cores()
        running: deque[Future[T]] = deque()
        with nullcontext(self.executor) if self.executor else ThreadPoolExecutor(count) as executor:
            for arguments in calls:
                running.append(executor.submit(function, *arguments))
                if len(running) > count:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()


def market_groups(market_starts: Array, costs: Array, most: float) -> list[Array]:
    """`market_starts` of runs of whole markets, whose listings cost about `most` in all.

    A market that costs more than that stands alone.
    """
    ends = np.cumsum(costs, dtype=np.float64)[market_starts[1:] - 1]
    cuts = np.flatnonzero((np.diff(ends[:-1] // most, prepend=0) > 0) | (np.diff(ends) > most)) + 1
    bounds = [0, *cuts, len(market_starts) - 1]
    return [market_starts[first : last + 1] for first, last in pairwise(bounds)]
