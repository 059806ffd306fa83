"""A consumer that has just started gives way to those that are reading another log.

It is the likelier to have a wrong address. Starting over on its log would count as a gap, and stop
the region until a new export.
"""

import time

from coview.core.errors import UnavailableError
from coview.runtime.kafka.topics import LogId
from coview.storage.ledger.progress import Membership

_MAX_PATIENCE_SECONDS = 900.0


class Newcomer:
    def __init__(self) -> None:
        self.has_joined = False
        self._first_refusal = self._waits_until = 0.0

    def join(self, others: Membership, log_id: LogId) -> None:
        """Raises UnavailableError while it must stay out."""
        now = time.monotonic()
        is_outvoted = bool(others.members) and others.log_id.differs_from(log_id)
        if is_outvoted:
            self._first_refusal = self._first_refusal or now
            # The others may pause for an outage. It waits for them as long as it has seen them.
            self._waits_until = now + min(now - self._first_refusal, _MAX_PATIENCE_SECONDS)
        if is_outvoted or (now < self._waits_until and others.log_id != log_id):
            raise UnavailableError(
                "the region's other consumers read another cluster or topic. Check --kafka and the"
                " topics' names. If they are right, stop the other consumers."
            )
        self.has_joined = True
