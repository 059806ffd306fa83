"""Work beside requests goes in slices, since a request waits for whoever holds the interpreter."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Pace(NamedTuple):
    work_seconds: float
    pause_seconds: float


# For work that nobody waits for, and for work that somebody does.
GENTLE, BULK = Pace(0.0001, 0.0003), Pace(0.0005, 0.0001)


class _Slice(threading.local):
    end = math.inf
    pace = GENTLE


_slice = _Slice()


@contextmanager
def beside_requests(really: bool = True, pace: Pace = GENTLE) -> Iterator[None]:
    """Meanwhile `pause` takes effect in this thread, unless it does already."""
    if not really or _slice.end < math.inf:
        yield
        return
    _slice.end, _slice.pace = 0, pace
    try:
        yield
    finally:
        _slice.end = math.inf


def pause() -> None:
    """For each step of a long job."""
    if time.perf_counter() > _slice.end:
        time.sleep(_slice.pace.pause_seconds)
        _slice.end = time.perf_counter() + _slice.pace.work_seconds
