"""A withholding stands in for an unreadable message, which may have been a booking.

Each message has its own key, and is kept so that an upgraded consumer can apply it.
"""

import hashlib
from collections.abc import Sequence

from coview.core.ledger.baseline import Baseline
from coview.core.ledger.changes import Changes, Part
from coview.core.ledger.entry import Entry, Key, make_entry
from coview.core.ledger.kinds.kind import Kind
from coview.v1.inventory_pb2 import Delist, Event

# No longer message could ever become an event.
_MAX_KEPT_BYTES = 1_024_000


class WithholdingKind(Kind):
    letter, part = "w", Part.COLUMNS

    def format_of(self, event: Event) -> int:
        return 1

    def merge(self, entries: list[Entry]) -> list[Entry]:
        return entries[:1]

    def apply(
        self, entries: Sequence[Entry], baseline: Baseline, row: int | None, changes: Changes
    ) -> None:
        entry = entries[0]
        if entry.last_logged < baseline.cut or entry.event.HasField("revision"):
            changes.withheld -= {entry.key}
        else:
            changes.withheld |= {entry.key}


WITHHOLDING = WithholdingKind()


def withholding(listing_id: str, logged_at: float, message: bytes = b"") -> Entry:
    digest = hashlib.blake2b(message, digest_size=8).hexdigest()
    event = Event(listing_id=listing_id, delist=Delist())
    entry = _entry(f"{WITHHOLDING.letter}{listing_id}\0{digest}", event, logged_at)
    return entry._replace(message=message) if len(message) <= _MAX_KEPT_BYTES else entry


def release(withheld: Entry) -> Entry:
    """Ends a withholding, whose message has now been applied, by outranking it."""
    event = Event(listing_id=withheld.event.listing_id, revision=1, delist=Delist())
    return _entry(withheld.key, event, withheld.last_logged)


def _entry(key: Key, event: Event, logged_at: float) -> Entry:
    return make_entry(key, event, event.SerializeToString(), False, logged_at, logged_at)
