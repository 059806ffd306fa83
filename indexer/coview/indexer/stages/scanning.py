"""Runs the serving kernels over many cases in one call, which lets go of the interpreter's lock."""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from coview.core.filters.fused import Filters
from coview.core.index.columns import Columns
from coview.core.index.coviews import seen_with
from coview.core.index.masks import drop
from coview.core.kernels.casts import bool_, int64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import intrinsic
from coview.core.model.session.model import SessionModel
from coview.core.parts import Array
from coview.core.ranking.guesses import GuessWeights
from coview.core.ranking.query import SHORTLIST, StripQuery
from coview.core.ranking.session import weigh
from coview.core.ranking.views import Session, open_views, tower_inputs

_TRIP_FIELDS = tuple(map(Filters._fields.index, ("check_in", "nights", "guests")))
_ONE, _ALL = np.uint64(1), np.uint64(2**64 - 1)
# The pools of this many of a case's newest views are scanned.
_POOLED_VIEWS = 4


class CaseArrays(NamedTuple):
    """As in `Cases`."""

    rows: Array
    firsts: Array
    lasts: Array
    trips: Array


class Pools(NamedTuple):
    """Masks of the rows to scan, and the one for each listing. With none, its market is scanned."""

    masks: Array  # uint64[pools, words]
    of_row: Array  # int32[listings]


class Setting(NamedTuple):
    """What is the same for every case."""

    starts: Array  # int32[markets + 1]
    markets: Array  # int32[listings]
    log_rates: Array  # float32[currencies, currencies]
    price_weight: float
    party_weight: float
    spare_weight: float


@kernel(nogil=True)
def weigh_cases(
    columns: Columns,
    setting: Setting,
    blank: Filters,
    model: SessionModel,
    pools: Pools,
    cases: CaseArrays,
    rows: Array,
    scores: Array,
    features: Array,
) -> None:
    """Fill the last three with each case's shortlist. Nothing writes to a training index."""
    no_adjustments = np.zeros(0, np.float32)
    for case in range(len(cases.lasts)):
        views, filters = _views(cases, case), _with_trip(blank, cases.trips[case])
        anchor, recent, count = int64(views[-1]), np.empty(len(views), np.int32), 0
        for row in views[:-1]:
            recent[count] = row
            count += setting.markets[row] == setting.markets[anchor]
        weights = GuessWeights(
            setting.price_weight,
            setting.spare_weight if filters.guests else setting.party_weight,
            setting.log_rates[columns.facts[anchor].currency],
            int64(0),
            int64(0),
            filters.guests,
        )
        half, no_seed = int64(SHORTLIST // 2), int64(0)
        query = StripQuery(anchor, recent[:count], half, no_seed, bool_(False), weights)
        session = _session(columns, views, setting.starts[:-1])
        mask = _mask(columns, setting, pools, views)
        weighed = weigh(columns, filters, query, model, session, mask, no_adjustments)
        found = weighed.candidates.shortlist
        for place in range(len(found.rows)):
            rows[case, place], scores[case, place] = found.rows[place], found.scores[place]
        for feature in range(min(len(weighed.features), features.shape[1])):
            for place in range(len(found.rows)):
                features[case, feature, place] = weighed.features[feature, place]


@kernel(nogil=True)
def describe_cases(
    columns: Columns,
    borders: Array,
    blank: Filters,
    cases: CaseArrays,
    rows: Array,
    inputs: Array,
    trips: Array,
) -> None:
    """Fill the last three with each case's views, newest first, and the query tower's inputs."""
    for case in range(len(cases.lasts)):
        views = open_views(_session(columns, _views(cases, case), borders))
        of_views, of_trip = tower_inputs(views, _with_trip(blank, cases.trips[case]))
        for age, row in enumerate(views.rows):
            rows[case, age] = row
            for column in range(of_views.shape[1]):
                inputs[case, age, column] = of_views[age, column]
        for column in range(len(of_trip)):
            trips[case, column] = of_trip[column]


@kernel(inline="always")
def _views(cases: CaseArrays, case: int) -> Array:
    return cases.rows[cases.firsts[case] : cases.lasts[case] + 1]


@kernel(inline="always")
def _session(columns: Columns, views: Array, borders: Array) -> Session:
    lines = np.empty((len(views), columns.lines.shape[1]), np.int8)
    for place, row in enumerate(views):
        for byte in range(lines.shape[1]):
            lines[place, byte] = columns.lines[row, byte]
    return Session(views, lines, borders)


@kernel(inline="always")
def _mask(columns: Columns, setting: Setting, pools: Pools, views: Array) -> Array:
    """The anchor's market without it, or else the views with their pools and their co-views."""
    mask = np.zeros(pools.masks.shape[1], np.uint64)
    if not len(pools.masks):
        market = setting.markets[views[-1]]
        first, last = setting.starts[market], setting.starts[market + 1] - 1
        for word in range(first >> 6, (last >> 6) + 1):
            mask[word] = _ALL
        mask[first >> 6] &= _ALL << np.uint64(first & 63)
        mask[last >> 6] &= _ALL >> np.uint64(63 - (last & 63))
        drop(mask, views[-1])
        return mask
    for row in views[-_POOLED_VIEWS:]:
        pool = pools.masks[pools.of_row[row]]
        for word in range(len(mask)):
            mask[word] |= pool[word]
    for view in views:
        mask[view >> 6] |= _ONE << np.uint64(view & 63)
        for row in seen_with(columns, int64(view)).rows:
            mask[row >> 6] |= _ONE << np.uint64(row & 63)
    return mask


@kernel(inline="always")
def _with_trip(blank: Filters, trip: Any) -> Filters:
    return _replace_trip(blank, trip.check_in, trip.nights, trip.guests)


@intrinsic
def _replace_trip(_: Any, filters: Any, check_in: Any, nights: Any, guests: Any) -> Any:
    """A named tuple's `_replace`, which numba lacks."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        replaced = arguments[0]
        for place, value in zip(_TRIP_FIELDS, arguments[1:], strict=True):
            replaced = builder.insert_value(replaced, value, place)
        context.nrt.incref(builder, filters, replaced)
        return replaced

    return filters(filters, types.int64, types.int64, types.int64), generate
