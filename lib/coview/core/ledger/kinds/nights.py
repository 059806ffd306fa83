"""`nights`: opens or closes nights, and sets their stay rules.

Each night is settled by itself, but a listing's are stored together, as one event may set hundreds.
"""

from collections.abc import Sequence

from coview.core.errors import InputError
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.changes import Changes
from coview.core.ledger.entry import Entry, Marks
from coview.core.ledger.fields import check_dates, days_of
from coview.core.ledger.kinds.kind import Kind, Need
from coview.core.ledger.stay_rules import RuleChange
from coview.v1.inventory_pb2 import Event

_CALENDAR = Need("nights_until", "--calendar", lambda export: export.calendar is not None)


class NightsKind(Kind):
    letter, fields, needs = "n", ("nights",), (_CALENDAR,)

    def clean(self, event: Event) -> None:
        check_dates(event.nights)
        if event.nights.minimum_nights < 0 or event.nights.maximum_nights < 0:
            raise InputError("minimum_nights and maximum_nights cannot be negative")

    def closes(self, event: Event) -> bool:
        return not event.nights.open

    def merge(self, entries: list[Entry]) -> list[Entry]:
        kept, taken = [], 0
        for entry, mask in zip(entries, _masks(entries), strict=True):
            if mask & ~taken:
                kept.append(entry)
                taken |= mask
        return kept

    def apply(
        self, entries: Sequence[Entry], baseline: Baseline, row: int | None, changes: Changes
    ) -> None:
        horizon, rules = baseline.horizon, []
        taken = changes.set_nights = changes.opened_nights = 0
        for entry in entries:
            nights = entry.event.nights
            # A retired entry still beats older ones, and leaves its nights to the export.
            won = horizon.mask(*days_of(nights)) & ~taken
            taken |= won
            mask = horizon.mask(*_unretired(entry, baseline, row)) & won
            rules += RuleChange.of(nights, mask, horizon)
            if nights.open:
                if entry.logged_at <= baseline.calendar_moment:
                    # A calendar that is newer than the event keeps the nights that it closes.
                    mask &= ~baseline.nights(row).closed
                changes.opened_nights |= mask
            elif entry.last_logged >= baseline.cut:
                mask = won
            changes.set_nights |= mask
        changes.rules = tuple(rules)

    def end_day(self, entries: Sequence[Entry]) -> int:
        return max(days_of(entry.event.nights)[1] for entry in entries)

    def sweep(
        self, entries: Sequence[Entry], old: Sequence[bool], baseline: Baseline, row: int | None
    ) -> tuple[list[Entry], Marks]:
        kept, deleted, beneath = [], [], 0
        for entry, is_old, mask in reversed(list(zip(entries, old, _masks(entries), strict=True))):
            check_in, check_out = _unretired(entry, baseline, row)
            # An entry that still overrules a kept one stays, or the loser would come back.
            if not is_old or check_in < check_out or mask & beneath:
                kept.append(entry)
                beneath |= mask
            else:
                deleted.append(entry)
        return kept[::-1], {_CALENDAR.mark: self.end_day(deleted)} if deleted else {}


def _unretired(entry: Entry, baseline: Baseline, row: int | None) -> tuple[int, int]:
    """The first and end day of the part that still counts. It may be empty."""
    check_in, check_out = days_of(entry.event.nights)
    if entry.logged_at < baseline.cut:
        check_in = max(check_in, baseline.calendar_end(row) or baseline.horizon.first_day)
    return check_in, check_out


def _masks(entries: Sequence[Entry]) -> list[int]:
    """Masks that overlap as the entries' nights do, and are short however far apart those lie."""
    spans = [days_of(entry.event.nights) for entry in entries]
    bit = {day: 1 << place for place, day in enumerate(sorted({d for s in spans for d in s}))}
    return [bit[check_out] - bit[check_in] for check_in, check_out in spans]


NIGHTS = NightsKind()
