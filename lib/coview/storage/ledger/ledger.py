"""What both stores of the ledger do. They keep records and stamps, and know no rule."""

import math
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, Self, TypeAlias

from coview.core.errors import InputError
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.entry import UNLOGGED, Entry, Key, Marks
from coview.core.ledger.kinds import KINDS, kind_of_key
from coview.core.ledger.kinds.kind import FORMAT as FORMAT
from coview.core.ledger.kinds.withholding import WITHHOLDING, release
from coview.core.ledger.merge import Record, decode, encode, entry_of, merge
from coview.core.ledger.retirement import Retired, sweep
from coview.v1.inventory_pb2 import Event

# Stamps read in one go. It bounds how long Redis, or the GIL, is held.
PAGE = 250
SWEEP_PAGE = 50
# Many events are written in parts. Other writers, and readers of their markets, wait for only one.
_EVENTS_IN_A_PART, _BYTES_IN_A_PART = 100, 64_000


class Revision(NamedTuple):
    """A key's new record, or None to delete it, and the marks that this raises."""

    record: Record | None
    marks: Marks | None = None


# From a key and its stored value to its revision, or None to leave it. A store may guess
# that the key is new, and ask again if it was not.
Reviser: TypeAlias = Callable[[Key, bytes | None], Revision | None]
Records: TypeAlias = Sequence[tuple[Key, bytes]]


class Page(NamedTuple):
    """The ledger at one instant."""

    # Stamps of different epochs cannot be compared.
    epoch: bytes
    # Seconds that the ledger may be behind Kafka. None: it has not caught up in this epoch.
    age: float | None
    head: int
    # `changes` is complete up to this stamp.
    through: int
    changes: Records
    # Raising a mark takes a stamp, so they are left out while the head stands still.
    marks: Marks | None


class Ledger(ABC):
    """Safe to share between threads, and between processes that open the same one."""

    # Seconds behind Kafka at which it is no longer believed.
    max_age = math.inf

    def capacity(self) -> float:
        """About how many records it has room for."""
        return math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, entries: Sequence[Entry], trace: str | None = None) -> list[bool]:
        """Merge entries in, and tell for each whether it was superseded."""
        merged = self.merge_in(entries, {entry.key: trace for entry in entries if trace})
        return [kind_of_key(e.key).is_superseded(e, merged[e.key]) for e in entries]

    def merge_in(self, entries: Sequence[Entry], traces: dict[Key, str]) -> dict[Key, list[Entry]]:
        """Returns what their keys now hold."""
        arrivals: dict[Key, list[Entry]] = {}
        merged: dict[Key, list[Entry]] = {}
        for entry in entries:
            arrivals.setdefault(entry.key, []).append(entry)

        def revise(key: Key, value: bytes | None) -> Revision | None:
            stored = decode(key, value)[0] if value else []
            kept = merged[key] = merge(stored + arrivals[key])
            return None if kept == stored else Revision(encode(kept, traces.get(key)))

        if any(kind_of_key(entry.key).format_of(entry.event) > 1 for entry in entries):
            self.raise_format()
        self.revise(arrivals, revise)
        return merged

    def settle(
        self, read: Callable[[bytes], Event], after: int = 0, until: float = math.inf
    ) -> int:
        """Finish with the entries that Kafka will not deliver again.

        A kept message that `read` now understands is applied, and its home released. An entry with
        no log time gets the present one, since no export could retire it if Kafka lost its message.
        It looks at the stamps from `after` to about `until`, and returns the one to go on from.
        """
        letters = "".join(kind.letter for kind in KINDS if kind is not WITHHOLDING)
        others = Retired(sys.float_info.max, letters, 2**31 - 1)
        while after < until:
            page = self.read(after, (others, sys.maxsize))
            applied, released = [], []
            for key, value in page.changes:
                entries = decode(key, value)[0]
                applied += [
                    entry._replace(logged_at=max(time.time(), entry.last_logged))
                    for entry in entries
                    if entry.logged_at == UNLOGGED
                ]
                if (held := entries[0]).message:
                    with suppress(InputError):
                        entry = entry_of(read(held.message), held.logged_at)
                        applied.append(entry._replace(last_logged=held.last_logged))
                        released.append(release(held))
            if applied:
                # In this order, so that no reader finds a home released and its booking missing.
                self.write(applied)
                self.write(released)
            if (after := page.through) == page.head:
                break
        return after

    def sweep(self, baseline: Baseline, logged_before: float) -> Iterator[None]:
        """Delete the retired entries of before a time, a few at each step."""

        def revise(key: Key, value: bytes | None) -> Revision | None:
            if value is None:
                return Revision(None)
            kept, marks = sweep(baseline, decode(key, value)[0], logged_before)
            return Revision(encode(kept) if kept else None, marks) if marks else None

        if baseline.export.cut is None:
            return
        for keys in self.keys_logged_before(min(logged_before, baseline.cut)):
            if keys:
                self.revise(keys, revise)
            yield

    @abstractmethod
    def revise(self, keys: Collection[Key], reviser: Reviser) -> None:
        """Change records, a listing's all at once, and give each the next stamp."""

    @abstractmethod
    def raise_format(self) -> None:
        """Make older versions refuse this ledger, whose next records they would misread."""

    @abstractmethod
    def read(self, after: int, passing: tuple[Retired, int] | None = None) -> Page:
        """The records stamped after `after`.

        `passing` names retired records to leave out, and the last stamp that this holds for.
        """

    @abstractmethod
    def blocks_of(self, listing_ids: Sequence[str]) -> list[tuple[Key, bytes]]:
        """The records of these listings' blocks, however old."""

    @abstractmethod
    def keys_logged_before(self, moment: float) -> Iterator[list[Key]]:
        """Pages of the keys that have such an entry."""

    @abstractmethod
    def close(self) -> None: ...


def parts_of(entries: Sequence[Entry]) -> Iterator[list[int]]:
    """The places of entries to write together. Each listing's are in one part."""
    by_listing: dict[str, list[int]] = {}
    for place, entry in enumerate(entries):
        by_listing.setdefault(entry.event.listing_id, []).append(place)
    part, size = [], 0
    for places in by_listing.values():
        part += places
        size += sum(len(entries[place].canonical) for place in places)
        if len(part) >= _EVENTS_IN_A_PART or size >= _BYTES_IN_A_PART:
            yield part
            part, size = [], 0
    if part:
        yield part
