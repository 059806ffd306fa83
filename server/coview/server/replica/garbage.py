"""Python's collector of cycles, in a process that must not stall.

Start-up and events make objects that last, and walking them all again would stall requests. So
when many survive a full collection, they are frozen. A frozen object is still freed when nothing
refers to it, but not if it has become part of a cycle, as an exception and its traceback can.
"""

import gc
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from coview.core.index.index import Index
from coview.storage.maps import give_back_memory

# By then the calls that were using an index have ended.
_PATIENCE_SECONDS = 30.0
# New objects between collections. Few, so that each is short.
_YOUNG_OBJECTS = 700
# Fewer survivors are mostly calls in progress, and gRPC makes a cycle of each that is cancelled.
_LASTING = 50_000
# The generation of a full collection, and of all that survive one.
_OLDEST = 2


@contextmanager
def freezing_survivors() -> Iterator[None]:
    def freeze(phase: str, collection: dict[str, int]) -> None:
        if (
            phase == "stop"
            and collection["generation"] == _OLDEST
            and _count_survivors() > _LASTING
        ):
            gc.freeze()

    gc.set_threshold(_YOUNG_OBJECTS)
    gc.collect()
    gc.freeze()
    give_back_memory()
    gc.callbacks.append(freeze)
    try:
        yield
    finally:
        gc.callbacks.remove(freeze)


def _count_survivors() -> int:
    """The list of them is made and dropped inside one call, where no other thread can run.

    It refers to any tuple that a thread is still filling, which would then raise SystemError.
    """
    return sum(map(len, map(gc.get_objects, [_OLDEST])))


class OldIndexes:
    """Sees to it that an index which is no longer served is freed."""

    def __init__(self) -> None:
        self._waiting: list[tuple[weakref.ref[Index], float]] = []

    def add(self, index: Index) -> None:
        self._waiting.append((weakref.ref(index), time.monotonic() + _PATIENCE_SECONDS))

    def review(self) -> None:
        if not self._waiting:
            return
        index, deadline = self._waiting[0]
        if index() is not None:
            if time.monotonic() < deadline:
                return
            gc.collect()
        if index() is not None:
            # One stall is better than keeping an index for good.
            gc.unfreeze()
            gc.collect()
        del self._waiting[0]
        give_back_memory()
