"""The earliest log time that an event can have, whatever the log's own clock says."""

import math
import time

from coview.core.catalogue.export import Export


class LogClock:
    """An event that arrives now is newer than every export that this replica has opened."""

    def __init__(self) -> None:
        self._ahead_of_monotonic = -math.inf

    def has_seen(self, export: Export) -> None:
        moment = max(export.moment_of("calendar"), export.moment_of("blocks")).timestamp()
        self._ahead_of_monotonic = max(self._ahead_of_monotonic, moment - time.monotonic())

    def earliest(self) -> float:
        return max(self._ahead_of_monotonic + time.monotonic(), 0)
