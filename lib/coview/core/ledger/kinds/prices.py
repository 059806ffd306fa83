"""`prices`: the price of each night."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from coview.core.catalogue.column_types import Money
from coview.core.catalogue.export import BASE_PRICE
from coview.core.days import date_text
from coview.core.errors import InputError
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.changes import Changes, Part
from coview.core.ledger.entry import UNLOGGED, Entry
from coview.core.ledger.fields import check_dates, days_of
from coview.core.ledger.kinds.dated import DatedKind
from coview.core.ledger.runs import ListingRuns, runs_of
from coview.core.parts import Array
from coview.v1.inventory_pb2 import Event

MAX_PRICED_NIGHTS = 1500
_PRICE = "calendar.price"
_MONEY = Money()
_MAX_DIGITS = 60


class _Nights(NamedTuple):
    # In order.
    days: Array
    amounts: Array


class PricesKind(DatedKind):
    letter, fields, part = "p", ("prices",), Part.PRICES

    def clean(self, event: Event) -> None:
        prices = event.prices
        check_dates(prices)
        nights, given = len(range(*days_of(prices))), len(prices.nightly)
        if nights > MAX_PRICED_NIGHTS:
            raise InputError(f"prices may cover {MAX_PRICED_NIGHTS:,} nights, not {nights:,}")
        if given not in (1, nights):
            raise InputError(
                f"prices.nightly has {given:,} prices for the {nights:,} nights from "
                f"{prices.check_in} up to {prices.check_out}. Give one for all, or one for each"
            )
        for text in dict.fromkeys(prices.nightly[:]):
            try:
                _amount(text)
            except ValueError:
                field = f"prices.nightly[{list(prices.nightly).index(text)}]"
                raise InputError(f"{field} must be {_MONEY.expected}, not {text[:40]!r}") from None

    def columns(self, entry: Entry) -> Iterable[str]:
        return [_PRICE]

    def merge(self, entries: list[Entry]) -> list[Entry]:
        """Each entry is cut down to the nights that it wins.

        A tool that sends the coming year every day would otherwise leave a whole year behind for
        each day that passes.
        """
        if len(entries) == 1:
            return [_cut_down(entries[0], *self.days(entries[0]))]
        kept = [_cut_down(e, int(days[0]), int(days[-1]) + 1) for e, (days, _) in _settle(entries)]
        return sorted(kept, key=attrgetter("order", "canonical"), reverse=True)

    def is_superseded(self, entry: Entry, entries: Sequence[Entry]) -> bool:
        tied = [other for other in entries if other.order == entry.order]
        if not tied or any(other.canonical == entry.canonical for other in tied):
            return not tied
        own = set(zip(*_by_day(entry), strict=True))
        return all(
            other.order != entry.order or own.isdisjoint(zip(*won, strict=True))
            for other, won in _settle(entries)
        )

    def apply(
        self, entries: Sequence[Entry], baseline: Baseline, row: int | None, changes: Changes
    ) -> None:
        # In a region each event comes twice: from its server, and with a log time from Kafka.
        digest = hash(tuple((e.canonical, e.logged_at < baseline.cut) for e in entries))
        if len(entries) == 1 and digest == changes.prices_digest:
            return
        horizon, changes.prices, changes.prices_digest = baseline.horizon, None, None
        nightly = ListingRuns.of(baseline.export.prices, row).by_night(horizon, BASE_PRICE)
        is_changed = False
        for entry, (days, amounts) in _settle(entries):
            first_day = max(self.unretired(entry, _PRICE, baseline, row)[0], horizon.first_day)
            start, stop = (bisect_left(days.data, day) for day in (first_day, horizon.end_day))
            nightly[days[start:stop] - horizon.first_day] = amounts[start:stop]
            is_changed |= start < stop
        if is_changed:
            changes.prices, changes.prices_digest = runs_of(nightly, horizon, BASE_PRICE), digest

    def is_retired_by_cut(self, baseline: Baseline) -> bool:
        return baseline.carries_everywhere(_PRICE)


@lru_cache(maxsize=65_536)
def _amount(text: str) -> float:
    if len(text) > _MAX_DIGITS or not _MONEY.allows(amount := _MONEY.parse(text.strip() or "0")):
        raise ValueError
    return amount


def _by_day(entry: Entry) -> _Nights:
    prices = entry.event.prices
    days = np.arange(*days_of(prices))
    # A slice is far quicker to make than protobuf's own iterator is to run.
    amounts = np.fromiter(map(_amount, prices.nightly[:]), np.float64, len(prices.nightly))
    return _Nights(days, amounts if len(amounts) > 1 else amounts.repeat(len(days)))


def _settle(entries: Sequence[Entry]) -> list[tuple[Entry, _Nights]]:
    """Each entry that wins any nights, and those nights.

    A tie goes to the higher price, and then to the entry that was logged first.
    """
    if len(entries) == 1:
        return [(entries[0], _by_day(entries[0]))]
    ranks = {order: rank for rank, order in enumerate(dict.fromkeys(e.order for e in entries))}
    entries = sorted(entries, key=attrgetter("logged_at"))
    claims = [_by_day(entry) for entry in entries]
    days, amounts = map(np.concatenate, zip(*claims, strict=True))
    counts = [len(claim.days) for claim in claims]
    ranked = np.lexsort((-amounts, np.repeat([ranks[e.order] for e in entries], counts), days))
    is_won = np.zeros(len(days), np.bool_)
    is_won[ranked[np.unique(days[ranked], return_index=True)[1]]] = True
    return [
        (entry, _Nights(claim.days[won], claim.amounts[won]))
        for entry, claim, won in zip(
            entries, claims, np.split(is_won, np.cumsum(counts)[:-1]), strict=True
        )
        if won.any()
    ]


def _cut_down(entry: Entry, first_day: int, end_day: int) -> Entry:
    # Sending a price again closes nothing, so only its first log time counts.
    entry = entry._replace(last_logged=0 if entry.logged_at == UNLOGGED else entry.logged_at)
    check_in, check_out = days_of(entry.event.prices)
    if (first_day, end_day) == (check_in, check_out):
        return entry
    event = Event.FromString(entry.canonical)
    prices = event.prices
    prices.check_in, prices.check_out = date_text(first_day), date_text(end_day)
    if len(prices.nightly) > 1:
        prices.nightly[:] = prices.nightly[first_day - check_in : end_day - check_in]
    return entry._replace(event=event, canonical=event.SerializeToString(deterministic=True))


PRICES = PricesKind()
