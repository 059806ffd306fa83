"""The record of who was erased, through which every region and log writer learns of it.

Each erasure is an empty file in the store, named by its time and a hash of the visitor. Whoever has
carried it out adds a file of the same name in a folder of its own.
"""

import hashlib
import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from coview.storage.locations import Place

# Longer than a strip or a report can be on its way.
_KEPT_SECONDS = 35 * 86_400
_CLOCK_ERROR_SECONDS = 86_400


def visitor_key(visitor_id: str) -> str:
    """What stores file a visitor under, so that an erasure need not keep the id. Empty for none."""
    visitor_id = visitor_id.strip()
    return visitor_id and hashlib.sha256(visitor_id.encode()).hexdigest()[:32]


class Erasure(NamedTuple):
    milliseconds: int
    key: str

    @property
    def name(self) -> str:
        return f"{self.milliseconds}-{self.key}"


class Erasures:
    def __init__(self, store: Place) -> None:
        self._place = store / "erasures" / "v1"
        self._asked = self._place / "asked"

    def record(self, visitor_id: str) -> Erasure:
        erasure = Erasure(time.time_ns() // 1_000_000, visitor_key(visitor_id))
        self._asked.write(erasure.name, b"")
        return erasure

    def recorded(self) -> list[Erasure]:
        """Oldest first."""
        names = (name.partition("-") for name in self._asked.names())
        return [Erasure(int(at), key) for at, _, key in names if at.isdecimal()]

    def carry_out(self, who: str, erase: Callable[[Sequence[Erasure]], int]) -> int:
        """Give `erase` the erasures that `who` has not done yet, and return its count."""
        if not (recorded := self.recorded()):
            return 0
        done = self._place / "done" / who
        finished = set(done.names())
        pending = [erasure for erasure in recorded if erasure.name not in finished]
        removed = erase(pending) if pending else 0
        for erasure in pending:
            done.write(erasure.name, b"")
        return removed

    def expire(self, replayable_since: float = math.inf) -> None:
        """Forget old erasures that everyone has carried out, unless a replay could undo them."""
        parties = [self._place / "done" / who for who in (self._place / "done").names()]
        finished = [set(party.names()) for party in parties]
        oldest = min(time.time() - _KEPT_SECONDS, replayable_since - _CLOCK_ERROR_SECONDS) * 1000
        for erasure in self.recorded():
            if erasure.milliseconds < oldest and all(erasure.name in done for done in finished):
                for place in (self._asked, *parties):
                    place.remove(erasure.name)
