"""Threads that want the same slow thing share one round of it."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from coview.core.errors import UnavailableError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class _Round(Generic[Item, Outcome]):
    __slots__ = ("fault", "items", "outcome", "running")
    outcome: Outcome

    def __init__(self) -> None:
        self.items: list[Item] = []
        # Only the message. The error's traceback leads here, and the cycle would keep every caller.
        self.fault: str | None = None
        self.running = threading.Lock()
        self.running.acquire()


class SharedCall(Generic[Item, Outcome]):
    """One round runs at a time, and a thread only ever joins one that has not begun."""

    def __init__(self, linger: Callable[[list[Item]], None] | None = None) -> None:
        """`linger` may hold a round open a little longer. It is given the growing list of items."""
        self._linger = linger
        self._next: _Round[Item, Outcome] | None = None
        self._joining, self._turn = threading.Lock(), threading.Lock()

    def join(self, item: Item, run: Callable[[list[Item]], Outcome]) -> Outcome:
        """The first to join calls `run` with every item of the round. All get its outcome."""
        with self._joining:
            leads = self._next is None
            shared = self._next = self._next or _Round()
            shared.items.append(item)
        if not leads:
            with shared.running:
                if shared.fault is not None:
                    raise UnavailableError(shared.fault)
                return shared.outcome
        try:
            with self._turn:
                if self._linger is not None:
                    self._linger(shared.items)
                with self._joining:
                    self._next = None
                shared.outcome = run(shared.items)
                return shared.outcome
        except BaseException as error:
            shared.fault = str(error)
            raise
        finally:
            shared.running.release()
