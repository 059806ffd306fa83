"""Kinds that are settled date by date.

A listing's dates are stored under one key, since one event may set hundreds of them.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import compress, groupby
from operator import or_
from typing import NamedTuple

from coview.core.days import Horizon
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.entry import Entry, Marks
from coview.core.ledger.fields import days_of
from coview.core.ledger.kinds.kind import Kind


class Claim(NamedTuple):
    """An entry's dates, as masks."""

    entry: Entry
    won: int
    # Lost on a tie. If it closes them it still counts, since the winner may have been retired.
    tied: int


class DatedKind(Kind):
    @abstractmethod
    def columns(self, entry: Entry) -> Iterable[str]:
        """The columns of the calendar that an entry sets."""

    def days(self, entry: Entry) -> tuple[int, int]:
        return days_of(getattr(entry.event, self.fields[0]))

    def unretired(
        self, entry: Entry, column: str, baseline: Baseline, row: int | None
    ) -> tuple[int, int]:
        """The first and end day of the part that still counts. It may be empty."""
        first_day, end_day = self.days(entry)
        if entry.logged_at < baseline.cut:
            carried_until = baseline.calendar_end(row) if baseline.carries(column, row) else None
            first_day = max(first_day, carried_until or baseline.horizon.first_day)
        return first_day, end_day

    def claims(self, ranked: Sequence[Entry], horizon: Horizon | None = None) -> Iterator[Claim]:
        """With no horizon, the masks tell only whether they are empty."""
        masks = [horizon.mask(*self.days(e)) for e in ranked] if horizon else self._masks(ranked)
        order, taken, taken_by_newer = None, 0, 0
        for entry, mask in zip(ranked, masks, strict=True):
            if entry.order != order:
                order, taken_by_newer = entry.order, taken
            yield Claim(entry, mask & ~taken, mask & taken & ~taken_by_newer)
            taken |= mask

    def end_day(self, entries: Sequence[Entry]) -> int:
        return max(self.days(entry)[1] for entry in entries)

    def sweep(
        self, entries: Sequence[Entry], old: Sequence[bool], baseline: Baseline, row: int | None
    ) -> tuple[list[Entry], Marks]:
        masks = self._masks(entries)
        stays = [
            not is_old
            or any(range(*self.unretired(entry, c, baseline, row)) for c in self.columns(entry))
            for entry, is_old in zip(entries, old, strict=True)
        ]
        # An entry that may overrule a kept one stays too, or the loser would come back.
        beneath = 0
        for _, group in groupby(reversed(range(len(entries))), lambda place: entries[place].order):
            tied = list(group)
            beneath |= reduce(or_, (masks[place] for place in tied if stays[place]), 0)
            while more := [place for place in tied if not stays[place] and masks[place] & beneath]:
                for place in more:
                    stays[place], beneath = True, beneath | masks[place]
        deleted = [entry for entry, kept in zip(entries, stays, strict=True) if not kept]
        marks = {need.mark: self.end_day(deleted) for need in self.needs if deleted}
        return list(compress(entries, stays)), marks

    def _masks(self, entries: Sequence[Entry]) -> list[int]:
        """Masks that overlap as the entries' dates do, and are short however far apart they lie."""
        spans = [self.days(entry) for entry in entries]
        bit = {day: 1 << place for place, day in enumerate(sorted({d for s in spans for d in s}))}
        return [bit[end_day] - bit[first_day] for first_day, end_day in spans]
