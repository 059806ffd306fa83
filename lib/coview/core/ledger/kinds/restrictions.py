"""`restrictions`: closes dates to arrival or departure, and says how many units are left.

Each of the three is settled by itself.
"""

from collections.abc import Iterable, Sequence

from coview.core.catalogue.column_types import MAX_UNITS
from coview.core.errors import InputError
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.changes import Changes, Restriction
from coview.core.ledger.entry import Entry
from coview.core.ledger.fields import check_dates
from coview.core.ledger.kinds.dated import DatedKind
from coview.v1.inventory_pb2 import Event

# Each field, and the sign that makes its stricter value the higher.
_STRICTER = {"closed_to_arrival": 1, "closed_to_departure": 1, "units_left": -1}


class RestrictionsKind(DatedKind):
    letter, fields = "r", ("restrictions",)

    def clean(self, event: Event) -> None:
        check_dates(event.restrictions)
        if not _given(event):
            raise InputError(f"restrictions must give at least one of {', '.join(_STRICTER)}")
        if not 0 <= (left := event.restrictions.units_left) <= MAX_UNITS:
            raise InputError(f"restrictions.units_left must be from 0 to {MAX_UNITS:,}, not {left}")

    def columns(self, entry: Entry) -> Iterable[str]:
        return [f"calendar.{name}" for name in _given(entry.event)]

    def merge(self, entries: list[Entry]) -> list[Entry]:
        kept = {
            entry.canonical
            for name in _STRICTER
            for entry, won, tied in self.claims(_ranked(entries, name))
            if won or (tied and (name == "units_left" or getattr(entry.event.restrictions, name)))
        }
        return [entry for entry in entries if entry.canonical in kept]

    def apply(
        self, entries: Sequence[Entry], baseline: Baseline, row: int | None, changes: Changes
    ) -> None:
        horizon, restrictions = baseline.horizon, []
        for name in _STRICTER:
            for entry, won, tied in self.claims(_ranked(entries, name), horizon):
                value = int(getattr(entry.event.restrictions, name))
                if entry.last_logged < baseline.cut:
                    won &= horizon.mask(*self.unretired(entry, f"calendar.{name}", baseline, row))
                elif tied:
                    restrictions.append(Restriction(name, tied, value, replaces_export=False))
                if won:
                    is_newer = entry.logged_at > baseline.calendar_moment
                    restrictions.append(Restriction(name, won, value, replaces_export=is_newer))
        changes.restrictions = tuple(restrictions)

    def is_retired_by_cut(self, baseline: Baseline) -> bool:
        return all(baseline.carries_everywhere(f"calendar.{name}") for name in _STRICTER)


def _given(event: Event) -> list[str]:
    return [field.name for field, _ in event.restrictions.ListFields() if field.name in _STRICTER]


def _ranked(entries: Sequence[Entry], name: str) -> list[Entry]:
    return sorted(
        (entry for entry in entries if name in _given(entry.event)),
        key=lambda entry: (entry.order, _STRICTER[name] * getattr(entry.event.restrictions, name)),
        reverse=True,
    )


RESTRICTIONS = RestrictionsKind()
