"""The filters, run one at a time."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coview.core.filters.filter import Filter, Search
from coview.core.filters.fused import FILTERS, Filters, eligible
from coview.core.index.masks import has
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
        remaining = listed = eligible(search.market.columns, Filters())
        removed["listed"] += search.market.size - _count(listed)
        if home is search.market and not has(listed, row):
            obstacles.append(Obstacle(name="listed", detail="it is delisted or inactive"))
        for step in _steps(search, listed):
            removed[step.name] += _count(remaining & ~step.passes)
            remaining = remaining & step.passes
            if home is search.market and has(listed, row) and not has(step.passes, row):
                why = step.filter.why(step.name, search, index.listing(candidate_id), row)
                obstacles.append(Obstacle(name=step.name, detail=why))
    names = [search.market.name for search in searches]
    if home is not None and home.name not in names:
        detail = f"it is in {home.name}, not {' or '.join(names) or 'a destination'}"
        obstacles.append(Obstacle(name="market", detail=detail))

    count = sum(search.market.size for search in searches)
    steps = [FunnelStep(name="market", count=count)] if searches else []
    for name in filter(removed.__contains__, STEPS):
        count -= removed[name]
        steps.append(FunnelStep(name=name, count=count))
    return steps, obstacles


def _steps(search: Search, listed: Array) -> Iterator[_Step]:
    for one in sorted(search.asked, key=lambda one: FILTERS.index(type(one))):
        # Of the masks, only this filter's own.
        filters = search.filters._replace(**one.prepare(search))
        for name, keep in one.steps.items():
            # An event may have added rows since `listed` was made.
            passes = eligible(search.market.columns, Filters())
            keep(passes, search.market.columns, filters)
            yield _Step(name, one, passes[: len(listed)])


def _count(mask: Array) -> int:
    return int(np.bitwise_count(mask).sum())
