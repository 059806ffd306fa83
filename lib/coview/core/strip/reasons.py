"""Why a listing is shown: the first of these facts that holds for it."""

import numpy as np

from coview.core.kernels.compile import leaf
from coview.core.parts import Array
from coview.core.ranking.caps import centre, squared_metres
from coview.core.strip.guesses import log_price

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


def phrases() -> tuple[Array, Array]:
    """REASONS end to end, and where each starts.

    A kernel's cache follows the functions that its module imports, but not the constants.
    """
    encoded = [reason.encode() for reason in REASONS]
    return np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)])


@leaf()
def is_cheaper(facts: Array, row: int, anchor: int, log_rates: Array) -> bool:
    saving = log_price(facts, row, log_rates) - log_price(facts, anchor, log_rates)
    return bool(saving < _LESS and facts[row].capacity >= facts[anchor].capacity > 0)


@leaf()
def reason_for(
    facts: Array,
    row: int,
    anchor: int,
    recent: Array,
    compared: Array,
    log_rates: Array,
    otherwise: int,
) -> int:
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
