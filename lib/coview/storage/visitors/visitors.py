"""The visitors' store. Its rules are here, and SQLite and Redis only compare and swap."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from coview.core.feed.state import Count, count_changes, erasure_at, merge, read_state
from coview.internal.visitors_pb2 import VisitorState
from coview.storage.erasures import Erasure, visitor_key

# A day's counts are kept for longer than the popular list reads them.
COUNTED_DAYS = 12
# The most listings whose counts are read at once.
PAGE = 1000


class Swap(NamedTuple):
    key: str
    before: bytes | None
    after: bytes
    counts: list[Count]


class Visitors(ABC):
    """A visitor is filed under `visitor_key`, never under their id. Threads can share one."""

    def states(self, visitor_ids: Sequence[str]) -> list[VisitorState]:
        return [read_state(stored) for stored in self._read([*map(visitor_key, visitor_ids)])]

    def record(self, key: str, update: VisitorState) -> None:
        self.record_all([(key, update)])

    def erase(self, erasure: Erasure) -> int:
        """1 if there was a history to forget."""
        (stored,) = self._read([erasure.key])
        self.record(erasure.key, erasure_at(erasure.milliseconds))
        return int(0 < read_state(stored).received_at <= erasure.milliseconds)

    @abstractmethod
    def counts_since(self, stamp: int, first_day: int) -> tuple[int, list[Count]]:
        """A later stamp, and the counts of a page of the listings that changed in between."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _read(self, keys: Sequence[str]) -> list[bytes | None]: ...

    @abstractmethod
    def _swap(self, swaps: list[Swap]) -> list[str]:
        """Store each state with its counts, unless it is no longer `before`. Return those keys."""

    def record_all(self, updates: Iterable[tuple[str, VisitorState]]) -> None:
        by_key = defaultdict(list)
        for key, update in updates:
            by_key[key].append(update)
        keys = list(by_key)
        while keys:
            swaps = []
            for key, stored in zip(keys, self._read(keys), strict=True):
                before = read_state(stored)
                after = merge(before, *by_key[key])
                if after != before:
                    changes = count_changes(before, after)
                    swaps.append(Swap(key, stored, after.SerializeToString(), changes))
            keys = self._swap(swaps)
