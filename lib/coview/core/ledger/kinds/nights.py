"""`nights`: opens or closes nights, and sets their stay rules."""

from collections.abc import Iterable, Sequence

from coview.core.errors import InputError
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.changes import Changes
from coview.core.ledger.entry import Entry
from coview.core.ledger.fields import check_dates
from coview.core.ledger.kinds.dated import DatedKind
from coview.core.ledger.kinds.kind import Need
from coview.core.ledger.stay_rules import RuleChange
from coview.v1.inventory_pb2 import Event

_AVAILABLE = "calendar.available"


class NightsKind(DatedKind):
    letter, fields = "n", ("nights",)
    needs = (Need("nights_until", "--calendar", lambda export: export.calendar is not None),)

    def clean(self, event: Event) -> None:
        check_dates(event.nights)
        if event.nights.minimum_nights < 0 or event.nights.maximum_nights < 0:
            raise InputError("minimum_nights and maximum_nights cannot be negative")

    def format_of(self, event: Event) -> int:
        return 1

    def closes(self, event: Event) -> bool:
        return not event.nights.open

    def columns(self, entry: Entry) -> Iterable[str]:
        return [_AVAILABLE]

    def merge(self, entries: list[Entry]) -> list[Entry]:
        return [one for one, won, tied in self.claims(entries) if won or (tied and one.closes)]

    def apply(
        self, entries: Sequence[Entry], baseline: Baseline, row: int | None, changes: Changes
    ) -> None:
        horizon, rules = baseline.horizon, []
        changes.set_nights = changes.opened_nights = 0
        for entry, won, tied in self.claims(entries, horizon):
            nights = entry.event.nights
            # A retired entry still beats older ones, and leaves its nights to the export.
            mask = horizon.mask(*self.unretired(entry, _AVAILABLE, baseline, row)) & won
            rules += RuleChange.of(nights, mask, horizon)
            if nights.open:
                if entry.logged_at <= baseline.calendar_moment:
                    # A calendar that is newer than the event keeps the nights that it closes.
                    mask &= ~baseline.nights(row).closed
                changes.opened_nights |= mask
            elif entry.last_logged >= baseline.cut:
                mask = won | tied
            changes.set_nights |= mask
        changes.rules = tuple(rules)


NIGHTS = NightsKind()
