"""Why a listing is shown: the first of these facts that holds for it."""

import numpy as np

from coview.core.catalogue.stay_price import Stay
from coview.core.index.columns import Columns
from coview.core.index.coviews import often_compared
from coview.core.index.pricing import price_at
from coview.core.kernels.casts import int64
from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.core.ranking.caps import centre, squared_metres
from coview.core.ranking.guesses import log_rate
from coview.core.ranking.query import StripQuery

# Each phrase, under a code that never changes.
REASONS = {
    "something_different": "Something different",
    "viewed": "You viewed this home",
    "often_compared": "Often compared with this home",
    "for_less": "Sleeps as many for less",
    "close": "Close to this home",
    "close_to_viewed": "Close to a home you viewed",
    "similar": "Similar to this home",
    "similar_to_viewed": "Similar to homes you viewed",
    "nearby_destination": "In a nearby destination",
    "also_considered": "In a destination that others also considered",
    "often_next": "Where travellers often go next",
    "another_trip": "An idea for another trip",
}
DRAWN, VIEWED, COMPARED, CHEAPER, CLOSE, CLOSE_TO_VIEWED, SIMILAR, LIKE_VIEWED = range(8)
NEARBY, ALSO_CONSIDERED, OFTEN_NEXT, ANOTHER_TRIP = range(8, len(REASONS))
# The destinations whose homes may be compared with the anchor.
SUBSTITUTES = (NEARBY, ALSO_CONSIDERED)

_CLOSE = 1000.0**2
# A saving of exactly 5% is not enough, however its logarithm was rounded.
_LESS = np.log(0.95) - 1e-9


@kernel()
def price_of_anchor(columns: Columns, anchor: int, stay: Stay) -> float:
    """What `is_cheaper` compares: with dates the total, and without them the base price."""
    price = price_at(columns, anchor, stay)
    return price.total if stay.nights else price.nightly


@kernel()
def is_cheaper(facts: Array, row: int, query: StripQuery, price: float, anchors: float) -> bool:
    """Each price is in its own listing's currency."""
    anchor, rates = query.anchor, query.weights.log_rates
    exchange = log_rate(facts, row, rates) - log_rate(facts, anchor, rates)
    saving = np.log(price / anchors) + exchange
    return bool(saving < _LESS and facts[row].capacity >= facts[anchor].capacity > 0)


@kernel()
def give_reasons(
    columns: Columns, slots: Array, query: StripQuery, stay: Stay, otherwise: int
) -> None:
    """The slots must have their prices."""
    facts, compared = columns.facts, often_compared(columns, query.anchor)
    anchors = price_of_anchor(columns, query.anchor, stay)
    for slot in slots:
        row, price = int64(slot.row), slot.total_price if stay.nights else slot.nightly_price
        cheaper = is_cheaper(facts, row, query, price, anchors)
        slot.reason = (
            DRAWN if slot.explore else _reason(facts, row, query, compared, cheaper, otherwise)
        )


@kernel()
def _reason(
    facts: Array, row: int, query: StripQuery, compared: Array, cheaper: bool, otherwise: int
) -> int:
    anchor, recent = query.anchor, query.recent
    for viewed in recent:
        if viewed == row:
            return VIEWED
    for other in compared:
        if other == row:
            return COMPARED
    if cheaper:
        return CHEAPER
    origin = centre(facts, row)
    if squared_metres(origin, facts[anchor].latitude, facts[anchor].longitude) <= _CLOSE:
        return CLOSE
    for viewed in recent:
        if squared_metres(origin, facts[viewed].latitude, facts[viewed].longitude) <= _CLOSE:
            return CLOSE_TO_VIEWED
    return otherwise
