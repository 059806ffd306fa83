"""The bookings made in the inspector. They are read from the ledger, so any page can cancel one."""

from typing import Any

from coview.core.ledger.entry import Key
from coview.core.ledger.kinds.block import BLOCK
from coview.core.ledger.merge import decode
from coview.storage.ledger.ledger import Ledger
from coview.v1.inventory_pb2 import Event

# The page gives its blocks ids that begin with this.
_PREFIX = "inspector-"


class InspectorBookings:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._epoch, self._stamp = b"", 0
        self._newest: dict[Key, Event] = {}

    def standing(self, today: str) -> list[dict[str, Any]]:
        """Those that are neither cancelled nor past, oldest first."""
        self._read_changes()
        return [
            {
                "listing_id": event.listing_id,
                "revision": event.revision,
                "block": {
                    name: getattr(event.block, name)
                    for name in ("block_id", "check_in", "check_out")
                },
            }
            for event in self._newest.values()
            if not event.block.cancelled and event.block.check_out > today
        ]

    def _read_changes(self) -> None:
        while True:
            page = self._ledger.read(self._stamp)
            if page.epoch != self._epoch:
                self._epoch, self._stamp, self._newest = page.epoch, 0, {}
                continue
            for key, value in page.changes:
                if key[0] == BLOCK.letter and f"\0{_PREFIX}" in key:
                    self._newest[key] = decode(key, value)[0][0].event
            self._stamp = page.through
            if page.through >= page.head:
                return
