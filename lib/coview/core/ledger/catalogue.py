"""The catalogue: an export plus the ledger. A listing's nights are always derived from the two."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from coview.core.catalogue.listing import Listing, listing_at
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.events import days_of, expiry_of, listing_of
from coview.core.ledger.merge import BLOCK, LISTING, NIGHTS, Entry, split_key, winners
from coview.core.ledger.retirement import block_is_retired, unretired_nights
from coview.core.ledger.rules import RuleChange, stay_rules
from coview.core.parts import Array


class Availability(NamedTuple):
    # Bit i is the horizon's first day + i.
    open_nights: int
    # Runs, as in StayRules.
    rules: Array
    # When the next hold expires, and this must be derived again.
    until: float


class _Block(NamedTuple):
    # For each winning version: its nights, and when it expires.
    closed: tuple[tuple[int, float], ...]
    # The nights that it covered when the export was made.
    covered: int
    # False if the export's version of the block closes its nights too.
    replaces_export: bool


@dataclass(slots=True)
class _Changes:
    """What a listing's unretired entries say."""

    blocks: dict[bytes, _Block] = field(default_factory=dict)
    set_nights: int = 0
    opened_nights: int = 0
    rules: Sequence[RuleChange] = ()
    listing: Listing | None = None
    # None leaves it to the export.
    listed: bool | None = None
    # The digests of the unreadable messages that withhold it.
    withheld: frozenset[str] = frozenset()


_UNCHANGED = _Changes()


class Catalogue:
    """Keeps nothing of retired entries, so its size follows the changes since the export."""

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline
        self._changes: dict[str, _Changes] = {}

    @property
    def changed_ids(self) -> Collection[str]:
        return self._changes.keys()

    def note(self, entries: Sequence[Entry]) -> None:
        """Take in all that the ledger now holds under one key."""
        kind, listing_id, block_id = split_key(entries[0].key)
        row = self.baseline.row_of(listing_id)
        changes = self._changes.get(listing_id) or _Changes()
        if kind == BLOCK:
            self._note_block(changes, row, block_id.encode(), entries)
        elif kind == NIGHTS:
            self._note_nights(changes, row, entries)
        elif kind == LISTING:
            self._note_listing(changes, row, entries)
        elif entries[0].last_logged < self.baseline.cut or entries[0].event.HasField("revision"):
            changes.withheld -= {block_id}
        else:
            changes.withheld |= {block_id}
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

    def _note_block(
        self, changes: _Changes, row: int | None, block_id: bytes, versions: Sequence[Entry]
    ) -> None:
        baseline, tied = self.baseline, winners(versions)
        changes.blocks.pop(block_id, None)
        if (ahead := baseline.revisions_ahead(tied[0])) > 0:
            return
        if block_is_retired(baseline, row, tied):
            # A booking that is sent again may be one that the export missed.
            if closed := self._closed([e for e in tied if e.last_logged >= baseline.cut]):
                changes.blocks[block_id] = _Block(closed, 0, replaces_export=False)
            return
        covered = 0
        for mask, expires_at in self._closed(self._at_export(versions)):
            if expires_at > baseline.calendar_moment:
                covered |= mask
        is_newer = ahead < 0 or any(entry.logged_at > baseline.blocks_moment for entry in tied)
        changes.blocks[block_id] = _Block(self._closed(tied), covered, is_newer)

    def _at_export(self, versions: Sequence[Entry]) -> list[Entry]:
        """The versions of a block that stood when the export was made."""
        moment = self.baseline.calendar_moment
        known = [entry for entry in versions if entry.logged_at <= moment]
        if not known and self.baseline.export.as_of:
            # A booking that is told of late is in the export's calendar all the same.
            known = [entry for entry in versions if -math.inf < entry.order[1] <= moment * 1e9]
        return winners(known)

    def _closed(self, versions: Sequence[Entry]) -> tuple[tuple[int, float], ...]:
        blocks = [entry.event.block for entry in versions if entry.closes]
        return tuple([(self.baseline.horizon.mask(*days_of(b)), expiry_of(b)) for b in blocks])

    def _note_nights(self, changes: _Changes, row: int | None, entries: Sequence[Entry]) -> None:
        horizon = self.baseline.horizon
        taken = changes.set_nights = changes.opened_nights = 0
        rules = []
        for entry in entries:
            nights = entry.event.nights
            # A retired entry still beats older ones, and leaves its nights to the export.
            won = horizon.mask(*days_of(nights)) & ~taken
            taken |= won
            mask = horizon.mask(*unretired_nights(self.baseline, row, entry)) & won
            rules += RuleChange.of(nights, mask, horizon)
            if nights.open:
                if entry.logged_at <= self.baseline.calendar_moment:
                    # A calendar that is newer than the event keeps the nights that it closes.
                    mask &= ~self.baseline.nights(row)[1]
                changes.opened_nights |= mask
            elif entry.last_logged >= self.baseline.cut:
                mask = won
            changes.set_nights |= mask
        changes.rules = tuple(rules)

    def _note_listing(self, changes: _Changes, row: int | None, entries: Sequence[Entry]) -> None:
        cut, winner, described = self.baseline.cut, entries[0], entries[-1]
        changes.listing = changes.listed = None
        if winner.logged_at < cut:
            return
        changes.listed = not winner.closes
        if described.event.HasField("listing") and (described.logged_at >= cut or row is None):
            changes.listing = listing_of(described.event, self.baseline.export.amenity_aliases)
