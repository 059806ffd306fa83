"""Deleting the entries that an export has retired, and what that asks of later exports."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from coview.core.errors import UnavailableError
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.entry import Entry, Marks
from coview.core.ledger.kinds import KINDS, kind_of_key

# The mark that says: events logged up to this time may be missing.
LOST_UNTIL = "lost_until"


class Retired(NamedTuple):
    """Records that a store can pass over unread."""

    logged_before: float
    # Their letters.
    kinds: str
    end_day: int


def surely_retired(baseline: Baseline) -> Retired:
    kinds = "".join(kind.letter for kind in KINDS if kind.is_retired_by_cut(baseline))
    end_day = baseline.shortest_calendar_end() or baseline.horizon.first_day
    return Retired(baseline.cut, kinds, end_day)


def sweep(
    baseline: Baseline, entries: Sequence[Entry], logged_before: float
) -> tuple[list[Entry], Marks]:
    """Delete a key's retired entries of before a time. Returns those that stay, and the marks."""
    kind, row = kind_of_key(entries[0].key), baseline.row_of(entries[0].event.listing_id)
    times = [max(entry.logged_at, entry.last_logged) for entry in entries]
    old = [time < min(logged_before, baseline.cut) for time in times]
    kept, marks = kind.sweep(entries, old, baseline, row)
    deleted = [time for entry, time in zip(entries, times, strict=True) if entry not in kept]
    return kept, {LOST_UNTIL: max(deleted), **marks} if deleted else {}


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
    for need in (need for kind in KINDS for need in kind.needs):
        if marks.get(need.mark, 0) > baseline.horizon.first_day and not need.is_met(
            baseline.export
        ):
            raise UnavailableError(
                f"events were deleted because an earlier export had {need.what}, and this one has "
                f"not. Run `coview reconcile` with {need.what}."
            )
