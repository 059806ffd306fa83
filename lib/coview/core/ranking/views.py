"""A session's views and its trip, as the query tower reads them in training and in serving."""

from typing import NamedTuple

import numpy as np

from coview.core.catalogue.stay_price import Stay
from coview.core.filters.fused import Filters
from coview.core.index.columns import Columns
from coview.core.index.coviews import place_of
from coview.core.index.ids import MISSING
from coview.core.index.layout import FACT_BYTES, FACTS
from coview.core.index.pricing import log_nightly_prices
from coview.core.kernels.compile import kernel
from coview.core.model.session.features import TRIP_INPUTS, VIEW_INPUTS, TripInput, ViewInput
from coview.core.parts import Array
from coview.core.ranking.caps import centre, squared_metres


class Session(NamedTuple):
    """The recent views, oldest first, and then the anchor."""

    rows: Array  # int32: in the market that is scanned, or MISSING
    lines: Array  # Zero for a listing that is unknown.
    # Where each real market starts among the scanned rows: training scans several as one.
    borders: Array = np.zeros(1, np.int32)


class Views(NamedTuple):
    """The known views, newest first, so that a view's place is its age."""

    rows: Array
    markets: Array  # int32: places in `borders`, or MISSING
    facts: Array
    vectors: Array  # float32[views, width], padded as a query is


@kernel()
def open_views(session: Session) -> Views:
    most, width = len(session.rows), session.lines.shape[1] - FACT_BYTES
    rows, markets = np.empty(most, np.int32), np.empty(most, np.int32)
    facts, vectors, age = np.empty(most, FACTS), np.empty((most, width), np.float32), 0
    for place in range(most - 1, -1, -1):
        line, row = session.lines[place], session.rows[place]
        facts[age] = np.frombuffer(line[:FACT_BYTES], FACTS)[0]
        rows[age] = row
        markets[age] = MISSING if row == MISSING else place_of(session.borders, row)
        scale = facts[age].scale
        for axis in range(width):
            vectors[age, axis] = line[FACT_BYTES + axis] * scale
        age += scale > 0
    return Views(rows[:age], markets[:age], facts[:age], vectors[:age])


@kernel()
def price_views(views: Views, columns: Columns, stay: Stay) -> None:
    """Give the views that lie in the scanned market their prices for the stay."""
    for age in range(len(views.rows) if len(columns.sketches) else 0):
        if views.rows[age] != MISSING:
            own = views.rows[age : age + 1]
            views.facts[age].log_price = log_nightly_prices(columns, own, stay)[0]


@kernel(fastmath={"reassoc", "contract"})
def cosine(vectors: Array, one: int, other: int) -> float:
    total = np.float32(0)
    for axis in range(vectors.shape[1]):
        total += vectors[one, axis] * vectors[other, axis]
    return total  # type: ignore[return-value]


@kernel()
def tower_inputs(views: Views, filters: Filters) -> tuple[Array, Array]:
    """float32[views, VIEW_INPUTS] and float32[TRIP_INPUTS]."""
    facts, vectors, count = views.facts, views.vectors, len(views.rows)
    inputs, trip = np.zeros((count, VIEW_INPUTS), np.float32), np.zeros(TRIP_INPUTS, np.float32)
    if filters.guests:
        trip[TripInput.HAS_GUESTS.value] = 1
        trip[TripInput.LOG_GUESTS.value] = np.log(filters.guests / 3)
    if filters.nights:
        season = 2 * np.pi * filters.check_in / 365.25
        trip[TripInput.HAS_DATES.value] = 1
        trip[TripInput.LOG_NIGHTS.value] = np.log(filters.nights / 4)
        trip[TripInput.SEASON_SINE.value] = np.sin(season)
        trip[TripInput.SEASON_COSINE.value] = np.cos(season)

    anchor, origin = facts[0], centre(facts, 0)
    for age in range(count):
        view, own = facts[age], inputs[age]
        own[ViewInput.IS_ANCHOR.value] = age == 0
        own[ViewInput.IS_FIRST.value] = age == count - 1
        own[ViewInput.RECENCY.value] = 1 / (1 + age)
        own[ViewInput.SHORT_SESSION.value] = 2 / (1 + count)
        for other in range(age):
            # A view that resembles the others says more about the trip than a stray one.
            alike = cosine(vectors, age, other)
            if alike > 0.9999:
                own[ViewInput.REPEATED_LATER.value] = 1
                inputs[other, ViewInput.IS_REPEAT.value] = 1
            else:
                own[ViewInput.MEAN_COSINE.value] += alike / count
                inputs[other, ViewInput.MEAN_COSINE.value] += alike / count
            if other == 0:
                own[ViewInput.ANCHOR_COSINE.value] = alike
        own[ViewInput.TERM.value] = 4 * view.term
        if views.markets[age] == views.markets[0]:
            apart = squared_metres(origin, view.latitude, view.longitude)
            gap = abs(view.log_price - anchor.log_price)
            own[ViewInput.SAME_MARKET.value] = 1
            own[ViewInput.PRICE_GAP.value] = (
                min(gap, 1) if view.currency == anchor.currency and gap > 0 else 0
            )
            own[ViewInput.NEARNESS.value] = 1e6 / (1e6 + apart)
        if filters.guests and view.capacity:
            own[ViewInput.TOO_SMALL.value] = view.capacity < filters.guests
            own[ViewInput.SPARE_BEDS.value] = 1 - min(filters.guests / view.capacity, 1)
    return inputs, trip
