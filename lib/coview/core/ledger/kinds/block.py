"""`block`: a booking, a hold or a host's block. Each block id is a key."""

import math
from collections.abc import Sequence

from coview.core.catalogue.column_types import MAX_UNITS
from coview.core.catalogue.export import HOLD, HOST
from coview.core.catalogue.listing import MAX_PREPARATION_NIGHTS
from coview.core.errors import InputError
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.blocks import Booked
from coview.core.ledger.changes import BlockChange, Changes
from coview.core.ledger.entry import Entry, Key, Marks, winners
from coview.core.ledger.fields import check_dates, check_moment, clean_id, days_of
from coview.core.ledger.kinds.kind import Kind, Need
from coview.v1.inventory_pb2 import Block, Event

_KINDS = {"": "booking", "booking": "booking", HOLD: HOLD, HOST: HOST, "host_block": HOST}
# A block's earlier versions tell which nights it covered when an export was made.
_VERSIONS = 8
_HOLDS = Need("holds_until", "--blocks", lambda export: export.blocks is not None)
_OTHERS = Need(
    "blocks_until", "--blocks", lambda export: export.blocks is not None or bool(export.calendar)
)


class BlockKind(Kind):
    letter, fields, needs = "b", ("block",), (_HOLDS, _OTHERS)

    def clean(self, event: Event) -> None:
        block = event.block
        block.block_id = clean_id(block.block_id, "block.block_id")
        kind = _KINDS.get(block.kind) or _KINDS.get(block.kind.strip().lower().replace(" ", "_"))
        if kind is None:
            raise InputError(f"block.kind must be booking, hold or host, not {block.kind[:40]!r}")
        block.kind = kind
        if kind != HOLD:
            # A hold that becomes a booking often keeps its expiry, and must not lapse.
            block.ClearField("expires_at")
        elif block.HasField("expires_at"):
            check_moment(block.expires_at, "block.expires_at")
            if not block.expires_at.seconds:
                # Some clients send zero for a time that is not set. It must not open the nights.
                block.ClearField("expires_at")
        if block.check_in or block.check_out or not block.cancelled:
            check_dates(block)
        if block.HasField("units") and not 1 <= block.units <= MAX_UNITS:
            raise InputError(f"block.units must be from 1 to {MAX_UNITS:,}, not {block.units}")

    def format_of(self, event: Event) -> int:
        return 2 if event.block.HasField("units") else 1

    def key(self, event: Event) -> Key:
        return f"{self.letter}{event.listing_id}\0{event.block.block_id}"

    def key_range(self, listing_id: str) -> tuple[Key, Key]:
        """The keys of a listing's blocks sort from the first of these up to the second."""
        return f"{self.letter}{listing_id}\0", f"{self.letter}{listing_id}\1"

    def closes(self, event: Event) -> bool:
        return not event.block.cancelled

    def merge(self, entries: list[Entry]) -> list[Entry]:
        return entries[: max(len(winners(entries)), _VERSIONS)]

    def is_superseded(self, entry: Entry, entries: Sequence[Entry]) -> bool:
        return entry.order < entries[0].order or entry.closes < entries[0].closes

    def apply(
        self, entries: Sequence[Entry], baseline: Baseline, row: int | None, changes: Changes
    ) -> None:
        # The nights of versions that tie unite.
        tied, block_id = winners(entries), entries[0].event.block.block_id.encode()
        changes.blocks.pop(block_id, None)
        if (ahead := baseline.revisions_ahead(tied[0].event)) > 0:
            return
        if _is_retired(tied, baseline, row):
            # A booking that is sent again may be one that the export missed.
            if booked := _booked([e for e in tied if e.last_logged >= baseline.cut]):
                changes.blocks[block_id] = BlockChange(
                    booked, (), replaces_export=False, is_since_cut=True
                )
            return
        is_newer, is_since_cut = ahead < 0, False
        for entry in tied:
            is_newer |= entry.logged_at > baseline.blocks_moment
            is_since_cut |= entry.logged_at >= baseline.cut or entry.last_logged >= baseline.cut
        at_export = _booked(_at_export(entries, baseline))
        changes.blocks[block_id] = BlockChange(_booked(tied), at_export, is_newer, is_since_cut)

    def is_retired_by_cut(self, baseline: Baseline) -> bool:
        """But for listings that the export lacks, whose blocks are read if they come back."""
        return baseline.has_blocks(None)

    def sweep(
        self, entries: Sequence[Entry], old: Sequence[bool], baseline: Baseline, row: int | None
    ) -> tuple[list[Entry], Marks]:
        if not (all(old) and _is_retired(winners(entries), baseline, row)):
            return list(entries), {}
        marks: dict[str, float] = {}
        for block in (entry.event.block for entry in winners(entries) if entry.closes):
            if _expiry(block) > baseline.cut:
                mark = (_HOLDS if block.kind == HOLD else _OTHERS).mark
                marks[mark] = max(marks.get(mark, 0), days_of(block)[1])
        return [], marks


def _is_retired(tied: Sequence[Entry], baseline: Baseline, row: int | None) -> bool:
    # An export tells nothing of the blocks of a listing that it lacks, and an event may relist it.
    told = row is not None and baseline.has_blocks(row)
    for entry in tied:
        if entry.logged_at >= baseline.cut:
            return False
        if told or not entry.closes:
            continue
        # A calendar does not show holds, and cannot say which block closed a night.
        block = entry.event.block
        check_in, check_out = days_of(block)
        # A block is past only when its preparation nights are, and an event may add to those.
        margin = 0 if block.kind == HOST else MAX_PREPARATION_NIGHTS
        if check_out + margin <= baseline.horizon.first_day or _expiry(block) <= baseline.cut:
            continue
        is_over = check_out <= baseline.horizon.first_day
        if block.kind == HOLD or is_over or not baseline.shows_open(row, check_in, check_out):
            return False
    return True


def _at_export(versions: Sequence[Entry], baseline: Baseline) -> Sequence[Entry]:
    """The versions of a block that stood when the export's calendar was made."""
    moment = baseline.calendar_moment
    known = [entry for entry in versions if entry.logged_at <= moment]
    if not known and baseline.export.as_of:
        # A booking that is told of late is in the export's calendar all the same.
        known = [e for e in versions if -math.inf < e.order.occurred_nanoseconds <= moment * 1e9]
    return winners(known)


def _booked(versions: Sequence[Entry]) -> tuple[Booked, ...]:
    booked: tuple[Booked, ...] = ()
    for entry in versions:
        if entry.closes:
            block = entry.event.block
            booked += (Booked(*days_of(block), block.units, block.kind == HOST, _expiry(block)),)
    return booked


def _expiry(block: Block) -> float:
    return block.expires_at.ToNanoseconds() / 1e9 if block.HasField("expires_at") else math.inf


BLOCK = BlockKind()
