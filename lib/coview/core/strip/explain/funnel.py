"""The filters, run one at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coview.core.catalogue.listing import Listing
from coview.core.days import date_of
from coview.core.filters.dates import DatesFilter
from coview.core.filters.filter import Filter, Search
from coview.core.filters.flexible import SHIFTS
from coview.core.filters.fused import FILTERS, Filters, eligible
from coview.core.index.index import Index
from coview.core.index.masks import is_set
from coview.core.parts import Array
from coview.core.strip.plan import Plan
from coview.v1.similar_pb2 import FunnelStep, Obstacle

STEPS = ("market", "listed", *(name for kind in FILTERS for name in kind.steps))


class _Step(NamedTuple):
    name: str
    filter: Filter
    # The listed rows that this step alone lets through.
    passes: Array


def funnel(plan: Plan, candidate_id: str) -> tuple[list[FunnelStep], list[Obstacle]]:
    """How many remain in all the searched markets after each step, and which stop a candidate."""
    index, searches = plan.home.index, plan.searches()
    home, row = index.find(candidate_id) if candidate_id else (None, 0)
    removed, obstacles = Counter[str](), []
    for search in searches:
        listed = eligible(search.market.columns, Filters())
        removed["listed"] += search.market.size - _count(listed)
        by_shift = {shift: list(_steps(search, listed, shift)) for shift in _shifts(search)}
        remaining, count = [listed] * len(by_shift), _count(listed)
        # With flexible dates, a listing remains for as long as it does at some shift.
        for steps in zip(*by_shift.values(), strict=True):
            remaining = [left & step.passes for left, step in zip(remaining, steps, strict=True)]
            before, count = count, _count(np.bitwise_or.reduce(remaining))
            removed[steps[0].name] += before - count
        if home is search.market and not is_set(listed, row):
            obstacles.append(Obstacle(name="listed", detail=_why_unlisted(index, candidate_id)))
        elif home is search.market and not any(is_set(left, row) for left in remaining):
            obstacles += _obstacles(search, by_shift, index.listing(candidate_id), row)
    names = [search.market.name for search in searches]
    if home is not None and home.name not in names:
        detail = f"it is in {home.name}, not {' or '.join(names) or 'a destination'}"
        obstacles.append(Obstacle(name="market", detail=detail))

    count = sum(search.market.size for search in searches)
    counts = [FunnelStep(name="market", count=count)] if searches else []
    for name in filter(removed.__contains__, STEPS):
        count -= removed[name]
        counts.append(FunnelStep(name=name, count=count))
    return counts, obstacles


def _obstacles(
    search: Search, by_shift: dict[int, list[_Step]], listing: Listing, row: int
) -> list[Obstacle]:
    """At the shift that gets furthest down the funnel."""
    shift = max(by_shift, key=lambda shift: [is_set(step.passes, row) for step in by_shift[shift]])
    failed, note = [step for step in by_shift[shift] if not is_set(step.passes, row)], ""
    if shift and (dates := search.trip.find(DatesFilter)):
        moved = DatesFilter(*dates.shifted(shift))
        failed = [step._replace(filter=moved) if step.filter is dates else step for step in failed]
        search = replace(search, filters=search.filters._replace(check_in=moved.check_in))
        note = f" (for the stay from {date_of(moved.check_in)})"
    return [
        Obstacle(name=name, detail=one.why(name, search, listing, row) + note)
        for name, one, _ in failed
    ]


def _why_unlisted(index: Index, listing_id: str) -> str:
    listing, (row,) = index.listing(listing_id), index.export_rows([listing_id])
    unread = index.export.unread_at(row) or {"columns": ()}
    if names := [name for name in unread["columns"] if getattr(listing, name) is None]:
        return f"its {' and '.join(names)} could not be read in the export"
    return "it is delisted or inactive"


def _shifts(search: Search) -> list[int]:
    filters, today = search.filters, search.market.profile.today
    others = SHIFTS[1 : 2 * filters.flexible_days + 1]
    return [0, *(shift for shift in others if filters.check_in + shift >= today)]


def _steps(search: Search, listed: Array, shift: int) -> Iterator[_Step]:
    for one in sorted(search.asked, key=lambda one: FILTERS.index(type(one))):
        # Of the masks, only this filter's own.
        filters = search.filters._replace(**one.prepare(search))
        for name, keep in one.steps.items():
            # An event may have added rows since `listed` was made.
            passes = eligible(search.market.columns, Filters())
            keep(passes, search.market.columns, filters, shift)
            yield _Step(name, one, passes[: len(listed)])


def _count(mask: Array) -> int:
    return int(np.bitwise_count(mask).sum())
