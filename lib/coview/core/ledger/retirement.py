"""Which entries an export retires, which can then be deleted, and what deleting them costs."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, TypeAlias

from coview.core.errors import UnavailableError
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.events import HOLD, days_of, expiry_of
from coview.core.ledger.merge import (
    BLOCK,
    LISTING,
    NIGHTS,
    WITHHELD,
    Entry,
    night_masks,
    winners,
)

# What the ledger has lost, and so what an export must make up for. Each mark only ever rises.
Marks: TypeAlias = Mapping[str, float]
# Events logged up to this time may be missing.
LOST_UNTIL = "lost_until"
# Deleted entries of these sorts name nights before this day.
_NIGHTS_UNTIL, _BLOCKS_UNTIL, _HOLDS_UNTIL = "nights_until", "blocks_until", "holds_until"


class Retired(NamedTuple):
    """Records that a store can pass over unread.

    All are retired, but for blocks of listings that the export lacks, which matter only once an
    event brings such a listing back.
    """

    logged_before: float
    kinds: str
    end_day: int


def surely_retired(baseline: Baseline) -> Retired:
    kinds = LISTING + WITHHELD + NIGHTS + (BLOCK if baseline.has_blocks(None) else "")
    end_day = baseline.shortest_calendar_end() or baseline.horizon.first_day
    return Retired(baseline.cut, kinds, end_day)


def block_is_retired(baseline: Baseline, row: int | None, tied: Sequence[Entry]) -> bool:
    """`tied` are the block's winning versions."""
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
        if block.kind == HOLD:
            if expiry_of(block) > baseline.cut and check_out > baseline.horizon.first_day:
                return False
        elif not baseline.shows_open(row, check_in, check_out):
            return False
    return True


def unretired_nights(baseline: Baseline, row: int | None, entry: Entry) -> tuple[int, int]:
    """The part of a `nights` entry that still counts. It may be empty."""
    check_in, check_out = days_of(entry.event.nights)
    if entry.logged_at < baseline.cut:
        check_in = max(check_in, baseline.calendar_end(row) or baseline.horizon.first_day)
    return check_in, check_out


def sweep(
    baseline: Baseline, entries: Sequence[Entry], logged_before: float
) -> tuple[list[Entry], Marks]:
    """Delete a key's retired entries of before a time. Returns those that stay, and the marks."""
    kind, row = entries[0].key[0], baseline.row_of(entries[0].event.listing_id)
    logged_before = min(logged_before, baseline.cut)
    if kind == NIGHTS:
        kept = _kept_nights(baseline, row, entries, logged_before)
    else:
        old = all(_latest(entry) < logged_before for entry in entries)
        retired = old and (kind != BLOCK or block_is_retired(baseline, row, winners(entries)))
        kept = [] if retired else list(entries)
    deleted = [entry for entry in entries if entry not in kept]
    if not deleted:
        return kept, {}
    marks = {LOST_UNTIL: max(map(_latest, deleted))}
    if kind == NIGHTS:
        marks[_NIGHTS_UNTIL] = max(days_of(entry.event.nights)[1] for entry in deleted)
    elif kind == BLOCK:
        for block in (entry.event.block for entry in winners(entries) if entry.closes):
            if expiry_of(block) > baseline.cut:
                mark = _HOLDS_UNTIL if block.kind == HOLD else _BLOCKS_UNTIL
                marks[mark] = max(marks.get(mark, 0), days_of(block)[1])
    return kept, marks


def check_complete(baseline: Baseline, marks: Marks) -> None:
    """Refuse an export that would need something that the ledger no longer has."""
    lost_until = marks.get(LOST_UNTIL)
    if lost_until is None:
        return
    if baseline.cut <= lost_until:
        moment = datetime.fromtimestamp(lost_until, UTC).isoformat(timespec="seconds")
        raise UnavailableError(
            f"events up to {moment} were deleted or trimmed, and the export may lack them. "
            "Run `coview reconcile` on an export whose --as-of is over an hour later."
        )
    has_calendar = baseline.export.calendar is not None
    has_blocks = baseline.export.blocks is not None
    for mark, is_met, table in (
        (_NIGHTS_UNTIL, has_calendar, "--calendar"),
        (_HOLDS_UNTIL, has_blocks, "--blocks"),
        (_BLOCKS_UNTIL, has_blocks or has_calendar, "--blocks"),
    ):
        if marks.get(mark, 0) > baseline.horizon.first_day and not is_met:
            raise UnavailableError(
                f"events were deleted because an earlier export had {table}, and this one has "
                f"not. Run `coview reconcile` with {table}."
            )


def _latest(entry: Entry) -> float:
    return max(entry.logged_at, entry.last_logged)


def _kept_nights(
    baseline: Baseline, row: int | None, entries: Sequence[Entry], logged_before: float
) -> list[Entry]:
    kept, beneath = [], 0
    for entry, mask in reversed(list(zip(entries, night_masks(entries), strict=True))):
        check_in, check_out = unretired_nights(baseline, row, entry)
        # An entry that still overrules a kept one stays, or the loser would come back.
        if _latest(entry) >= logged_before or check_in < check_out or mask & beneath:
            kept.append(entry)
            beneath |= mask
    return kept[::-1]
