"""Like homes: those that a traveller would take for substitutes of the anchor at a glance."""

import numpy as np

from coview.core.index.columns import Columns
from coview.core.index.coviews import place_of, seen_with
from coview.core.index.layout import NOWHERE, UNPROVEN
from coview.core.index.masks import has
from coview.core.index.scan import Scored, empty_scored
from coview.core.kernels.casts import uint64
from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.core.ranking.caps import centre, squared_metres
from coview.core.ranking.guesses import log_prices
from coview.core.ranking.query import Candidates, StripQuery

# A like home has the anchor's room type, and is within this distance and this factor of its price.
LIKE_METRES = 5000
LIKE_PRICE_FACTOR = 2

_SQUARED_METRES = np.float32(LIKE_METRES**2)
# A price of exactly twice the anchor's must pass, however its logarithm was rounded.
_LOG_FACTOR = np.float32(np.log(LIKE_PRICE_FACTOR) + 1e-5)


@kernel()
def are_like(columns: Columns, rows: Array, query: StripQuery) -> Array:
    """A bool for each row. What is unknown of either home is not held against it."""
    facts, room_types, weights = columns.facts, columns.room_types, query.weights
    origin, room_type = centre(facts, query.anchor), room_types[query.anchor]
    price = log_prices(columns, np.full(1, query.anchor, np.int32), weights)[0]
    prices, like = log_prices(columns, rows, weights), np.empty(len(rows), np.bool_)
    for place, row in enumerate(rows):
        home = facts[row]
        apart = squared_metres(origin, home.latitude, home.longitude)
        far = (apart > _SQUARED_METRES) & (home.latitude != NOWHERE) & (origin[0] != NOWHERE)
        other_room = (room_types[row] != room_type) & (room_types[row] != 0) & (room_type != 0)
        other_price = abs(prices[place] - price) > _LOG_FACTOR
        like[place] = not (far | other_room | other_price)
    return like


@kernel()
def keeps_to_like(columns: Columns, anchor: int) -> bool:
    """Too few sessions saw this anchor to show that its travellers want anything else."""
    return has(columns.bits[UNPROVEN], anchor)


@kernel()
def are_plausible(
    columns: Columns, rows: Array, candidates: Candidates, query: StripQuery
) -> Array:
    """A bool for each row: it is like the anchor, was seen with it or before it, or is boosted."""
    survivors, adjustments = candidates.survivors.rows, candidates.adjustments
    plausible, paired = are_like(columns, rows, query), seen_with(columns, query.anchor).rows
    for place, row in enumerate(rows):
        if not plausible[place]:
            plausible[place] = _holds(paired, row) or _holds(query.recent, row)
            plausible[place] |= len(adjustments) > 0 and adjustments[place_of(survivors, row)] > 0
    return plausible


@kernel()
def kept(scored: Scored, keep: Array) -> Scored:
    """Those of a bool for each."""
    rows, scores = empty_scored(len(keep) + 1)
    count = uint64(0)
    for place in range(len(keep)):
        rows[count], scores[count] = scored.rows[place], scored.scores[place]
        count += uint64(keep[place])
    return Scored(rows[:count], scores[:count])


@kernel(inline="always")
def _holds(rows: Array, row: int) -> bool:
    found = False
    for other in rows:
        found |= other == row
    return found
