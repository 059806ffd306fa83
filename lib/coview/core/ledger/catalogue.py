"""The catalogue: an export plus the ledger. A listing's nights are always derived from the two."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from coview.core.catalogue.listing import Listing, listing_at
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.changes import Changes
from coview.core.ledger.entry import Entry
from coview.core.ledger.kinds import kind_of_key
from coview.core.ledger.stay_rules import stay_rules
from coview.core.parts import Array

_UNCHANGED = Changes()


class Availability(NamedTuple):
    # Bit i is the horizon's first day + i.
    open_nights: int
    # Runs, as in StayRules.
    rules: Array
    # When the next hold expires, and this must be derived again.
    until: float


class Catalogue:
    """Keeps nothing of retired entries, so its size follows the changes since the export."""

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline
        self._changes: dict[str, Changes] = {}

    @property
    def changed_ids(self) -> Collection[str]:
        return self._changes.keys()

    def note(self, entries: Sequence[Entry]) -> None:
        """Take in all that the ledger now holds under one key."""
        listing_id = entries[0].event.listing_id
        changes = self._changes.get(listing_id) or Changes()
        row = self.baseline.row_of(listing_id)
        kind_of_key(entries[0].key).apply(entries, self.baseline, row, changes)
        if changes.blocks or changes != _UNCHANGED:
            self._changes[listing_id] = changes
        else:
            self._changes.pop(listing_id, None)

    def replacement(self, listing_id: str) -> Listing | None:
        """The columns that an event gave the listing, if they replace the export's."""
        return self._changes.get(listing_id, _UNCHANGED).listing

    def listing(self, listing_id: str) -> Listing | None:
        row = self.baseline.row_of(listing_id)
        if (listing := self.replacement(listing_id)) or row is None:
            return listing
        return listing_at(self.baseline.export.listings, row)

    def is_offered(self, listing_id: str) -> bool:
        changes = self._changes.get(listing_id, _UNCHANGED)
        if changes.withheld or changes.listed is not None:
            return bool(changes.listed) and not changes.withheld
        row = self.baseline.row_of(listing_id)
        return row is not None and self.baseline.export.listings["active"][row].as_py() is not False

    def availability(self, listing_id: str, now: float) -> Availability:
        baseline, changes = self.baseline, self._changes.get(listing_id, _UNCHANGED)
        row = baseline.row_of(listing_id)
        blocked, covered, until = 0, 0, math.inf
        closed: list[tuple[int, float]] = []
        for block_id, mask, expires_at in baseline.blocks(row):
            if expires_at > baseline.calendar_moment:
                covered |= mask
            if not (block_id in changes.blocks and changes.blocks[block_id].replaces_export):
                closed.append((mask, expires_at))
        for block in changes.blocks.values():
            covered |= block.covered
            closed += block.closed
        for mask, expires_at in closed:
            if expires_at > now:
                blocked |= mask
                if expires_at < until:
                    until = expires_at
        shown_open, shown_closed = baseline.nights(row)
        # A night that the export closed belongs to the blocks that covered it, and opens with them.
        unblocked = shown_open | shown_closed & covered
        unblocked = unblocked & ~changes.set_nights | changes.opened_nights
        rules = stay_rules(baseline.export.rules, row, changes.rules)
        return Availability(unblocked & ~blocked, rules, until)
