"""Erasing visitors from every store and log, and keeping the log within its retention."""

import math
import threading
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from prometheus_client import Counter

from coview.core.errors import InputError
from coview.runtime.running import keep_trying
from coview.storage.erasures import Erasure
from coview.storage.locations import LocalPlace
from coview.storage.strips.files import StripFiles

_FOLLOW_SECONDS = 2.0
_SWEEP_SECONDS = 3600.0

_FAILURES = Counter("coview_housekeeping_failures_total", "Failed tries at erasure or retention.")


class Housekeeper:
    """`erase_sessions` takes a visitor's key. Each of the two counts what it removed.

    `replayable_since` gives the time of the oldest strip or report that Kafka still holds.
    """

    def __init__(
        self,
        files: StripFiles,
        erase_sessions: Callable[[str], int] = lambda _: 0,
        erase_history: Callable[[Erasure], int] = lambda _: 0,
        replayable_since: Callable[[], float] = lambda: math.inf,
    ) -> None:
        self._files, self._replayable_since = files, replayable_since
        self._stores: dict[str, Callable[[Erasure], int]] = {
            "sessions": lambda erasure: erase_sessions(erasure.key),
            "histories": erase_history,
        }

    def erase(self, visitor_ids: Sequence[str], *, defer_log: bool = False) -> dict[str, int]:
        """Count what was removed here, by kind. Other regions follow by themselves."""
        if not (visitor_ids and all(map(str.strip, visitor_ids))):
            raise InputError("a visitor_id is required")
        # Recorded first, so that whatever fails below is finished later.
        erasures = [self._files.erasures.record(visitor_id) for visitor_id in visitor_ids]
        removed = self._erase_from_stores(erasures)
        return removed if defer_log else removed | {"strips": self._files.sweep()}

    def _follow(self, who: str, stop: threading.Event) -> None:
        """Carry out every recorded erasure in this region's stores.

        That repeats those made here, and so catches what another worker had not yet stored.
        """

        def erase(erasures: Sequence[Erasure]) -> int:
            return sum(self._erase_from_stores(erasures).values())

        _repeat(lambda: self._files.erasures.carry_out(who, erase), _FOLLOW_SECONDS, stop)

    def _tidy(self, stop: threading.Event) -> None:
        """Keep the strip log clear of expired days and of erased visitors."""

        def tidy_once() -> None:
            self._files.expire()
            self._files.sweep()
            if self._files.erasures.recorded():
                self._files.erasures.expire(self._replayable_since())

        _repeat(tidy_once, _SWEEP_SECONDS, stop)

    def start(self, stop: threading.Event, region: str, ledger_folder: Path | None = None) -> None:
        """Do the chores on threads that do not hold up an exit. One cut short is begun again."""
        who = f"machine-{_identity(ledger_folder)}" if ledger_folder else f"region-{region}"
        for chore in partial(self._follow, who), self._tidy:
            threading.Thread(target=chore, args=(stop,), name="housekeeping", daemon=True).start()

    def _erase_from_stores(self, erasures: Sequence[Erasure]) -> dict[str, int]:
        return {
            kind: sum(erase(erasure) for erasure in erasures)
            for kind, erase in self._stores.items()
        }


def _identity(ledger_folder: Path) -> str:
    """Servers that share a store but keep their own ledgers must each carry out an erasure."""
    folder = LocalPlace(ledger_folder)
    folder.create("identity", uuid.uuid4().hex.encode())
    return folder.read("identity").decode()


def _repeat(chore: Callable[[], object], seconds: float, stop: threading.Event) -> None:
    while not stop.is_set():
        keep_trying(
            chore,
            stop,
            "Housekeeping failed",
            pause=min(seconds, 60),
            survives=Exception,
            failures=_FAILURES,
        )
        stop.wait(seconds)
