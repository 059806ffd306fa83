"""Why a listing is shown: the first of these facts that holds for it."""

import numpy as np

from coview.core.index.columns import Columns
from coview.core.index.coviews import often_compared
from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.core.ranking.caps import centre, squared_metres
from coview.core.ranking.guesses import log_price
from coview.core.ranking.query import StripQuery

REASONS = (
    "Something different",
    "You viewed this home",
    "Often compared with this home",
    "Sleeps as many for less",
    "Close to this home",
    "Close to a home you viewed",
    "Similar to this home",
    "Similar to homes you viewed",
    "In a nearby destination",
    "In a destination that others also considered",
    "Where travellers often go next",
    "An idea for another trip",
)
DRAWN, VIEWED, COMPARED, CHEAPER, CLOSE, CLOSE_TO_VIEWED, SIMILAR, LIKE_VIEWED = range(8)
NEARBY, ALSO_CONSIDERED, OFTEN_NEXT, ANOTHER_TRIP = range(8, len(REASONS))
# The destinations whose homes may be compared with the anchor.
SUBSTITUTES = (NEARBY, ALSO_CONSIDERED)

_CLOSE = 1000.0**2
_LESS = np.log(0.95)


@kernel()
def is_cheaper(facts: Array, row: int, anchor: int, log_rates: Array) -> bool:
    saving = log_price(facts, row, log_rates) - log_price(facts, anchor, log_rates)
    return bool(saving < _LESS and facts[row].capacity >= facts[anchor].capacity > 0)


@kernel()
def give_reasons(columns: Columns, slots: Array, query: StripQuery, otherwise: int) -> None:
    compared = often_compared(columns, query.anchor)
    for slot in slots:
        slot.reason = (
            DRAWN if slot.explore else _reason(columns.facts, slot.row, query, compared, otherwise)
        )


@kernel()
def _reason(facts: Array, row: int, query: StripQuery, compared: Array, otherwise: int) -> int:
    anchor, recent, log_rates = query.anchor, query.recent, query.weights.log_rates
    for viewed in recent:
        if viewed == row:
            return VIEWED
    for other in compared:
        if other == row:
            return COMPARED
    if is_cheaper(facts, row, anchor, log_rates):
        return CHEAPER
    origin = centre(facts, row)
    if squared_metres(origin, facts[anchor].latitude, facts[anchor].longitude) <= _CLOSE:
        return CLOSE
    for viewed in recent:
        if squared_metres(origin, facts[viewed].latitude, facts[viewed].longitude) <= _CLOSE:
            return CLOSE_TO_VIEWED
    return otherwise
