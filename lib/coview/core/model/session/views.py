"""A session's views and its trip, as the query tower reads them in training and in serving."""

from typing import NamedTuple

import numpy as np

from coview.core.index.coviews import place_of
from coview.core.index.filters import Filters
from coview.core.index.ids import MISSING
from coview.core.index.layout import FACT_BYTES, FACTS
from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.core.ranking.caps import centre, squared_metres

# The anchor and the twenty views before it.
MAX_VIEWS = 21
VIEW_INPUTS, TRIP_INPUTS = 14, 6
# With nothing learned, each view counts this much of the next.
DECAY = 0.75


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


@kernel(fastmath={"reassoc", "contract"}, _nrt=False)
def cosine(vectors: Array, one: int, other: int) -> float:
    total = np.float32(0)
    for axis in range(vectors.shape[1]):
        total += vectors[one, axis] * vectors[other, axis]
    return total  # type: ignore[return-value]


@kernel()
def tower_inputs(views: Views, filters: Filters) -> tuple[Array, Array]:
    """float32[views, VIEW_INPUTS] and float32[TRIP_INPUTS]. Zero stands for unknown."""
    facts, vectors, count = views.facts, views.vectors, len(views.rows)
    inputs, trip = np.zeros((count, VIEW_INPUTS), np.float32), np.zeros(TRIP_INPUTS, np.float32)
    if filters.guests:
        trip[0], trip[1] = 1, np.log(filters.guests / 3)
    if filters.nights:
        season = 2 * np.pi * filters.check_in / 365.25
        trip[2], trip[3] = 1, np.log(filters.nights / 4)
        trip[4], trip[5] = np.sin(season), np.cos(season)

    anchor, origin = facts[0], centre(facts, 0)
    for age in range(count):
        view, own = facts[age], inputs[age]
        own[0], own[1], own[2], own[3] = age == 0, age == count - 1, 1 / (1 + age), 2 / (1 + count)
        for other in range(age):
            # A view that resembles the others says more about the trip than a stray one.
            alike = cosine(vectors, age, other)
            if alike > 0.9999:
                own[4], inputs[other, 5] = 1, 1
            else:
                own[6] += alike / count
                inputs[other, 6] += alike / count
            if other == 0:
                own[7] = alike
        own[8] = 4 * view.term
        if views.markets[age] == views.markets[0]:
            gap = abs(view.log_price - anchor.log_price)
            own[9] = 1
            own[10] = min(gap, 1) if view.currency == anchor.currency and gap > 0 else 0
            own[11] = 1e6 / (1e6 + squared_metres(origin, view.latitude, view.longitude))
        if filters.guests and view.capacity:
            own[12] = view.capacity < filters.guests
            own[13] = 1 - min(filters.guests / view.capacity, 1)
    return inputs, trip
