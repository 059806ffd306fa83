"""Work beside requests goes in slices, since a request waits for whoever holds the interpreter."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SLICE_SECONDS, _PAUSE_SECONDS = 0.0001, 0.0003


class _Slice(threading.local):
    end = math.inf


_slice = _Slice()


@contextmanager
def beside_requests(really: bool = True) -> Iterator[None]:
    """Meanwhile `pause` takes effect in this thread."""
    before, _slice.end = _slice.end, 0 if really else math.inf
    try:
        yield
    finally:
        _slice.end = before


def pause() -> None:
    """For each step of a long job."""
    if time.perf_counter() > _slice.end:
        time.sleep(_PAUSE_SECONDS)
        _slice.end = time.perf_counter() + _SLICE_SECONDS
