"""Why a listing is shown: the first of these facts that holds for it."""

import numpy as np

from coview.core.kernels.compile import leaf
from coview.core.parts import Array
from coview.core.strip.caps import centre, squared_metres
from coview.core.strip.guesses import log_price

REASONS = (
    "Something different",
    "Often compared with this home",
    "Sleeps as many for less",
    "Close to this home",
    "Close to a home you viewed",
    "Similar to this home",
)
DRAWN, COMPARED, CHEAPER, CLOSE, CLOSE_TO_VIEWED, SIMILAR = range(len(REASONS))

_CLOSE = 1000.0**2
_LESS = np.log(0.95)


@leaf()
def reason_for(
    facts: Array, row: int, anchor: int, recent: Array, compared: Array, log_rates: Array
) -> int:
    for other in compared:
        if other == row:
            return COMPARED
    saving = log_price(facts, row, log_rates) - log_price(facts, anchor, log_rates)
    if saving < _LESS and facts[row].capacity >= facts[anchor].capacity > 0:
        return CHEAPER
    origin = centre(facts, row)
    if squared_metres(origin, facts[anchor].latitude, facts[anchor].longitude) <= _CLOSE:
        return CLOSE
    for viewed in recent:
        apart = squared_metres(origin, facts[viewed].latitude, facts[viewed].longitude)
        if viewed != row and apart <= _CLOSE:
            return CLOSE_TO_VIEWED
    return SIMILAR
