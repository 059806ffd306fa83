"""An event's log time, which must not fall before an export that was already being served.

The clock of a server or a broker may be slow. An event would then look older than the export, and
be retired on arrival.
"""

import math
from collections.abc import Iterable
from contextlib import suppress

# In a Kafka message: seconds since 1970, as text. The log time is no earlier than this.
HEADER = "coview-not-before"


def header(moment: float) -> tuple[str, bytes]:
    return HEADER, repr(moment).encode()


def not_before(logged_at: float, headers: Iterable[tuple[str, bytes | None]]) -> float:
    """The later of the broker's time and the one that `ApplyEvents` sent with the message."""
    for name, value in headers:
        with suppress(ValueError):
            if name == HEADER and math.isfinite(moment := float(value or b"")):
                logged_at = max(logged_at, moment)
    return logged_at
