"""Greedy maximal marginal relevance over distance, price band and host."""

from typing import NamedTuple

import numpy as np

from coview.core.index.scan import Scored
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import borrowed
from coview.core.parts import Array
from coview.core.ranking.caps import (
    Caps,
    Pool,
    broken_caps,
    centre,
    count_slot,
    open_pool,
    squared_metres,
)
from coview.core.ranking.guesses import log_price

# Homes this far apart are half alike in place.
_HALF_ALIKE = np.float32(500.0**2)
# Prices within this factor are in one band.
_BAND = np.float32(np.log(1.15))
_THIRD = np.float32(1 / 3)
_GRAIN = np.float32(2**30)
_OUT = np.int64(-(2**63))


class Shortlist(NamedTuple):
    """At most 256 candidates."""

    found: Scored
    pool: Pool
    log_prices: Array
    # From 0 to 1: how much each candidate resembles the slot that it resembles most.
    likeness: Array
    # What a likeness of 1 costs.
    penalty: float


@kernel()
def open_shortlist(
    facts: Array,
    found: Scored,
    anchor: int,
    shown: Array,
    caps: Caps,
    diversity: float,
    log_rates: Array,
) -> Shortlist:
    count = len(found.rows)
    log_prices, total, squares = np.empty(count, np.float32), 0.0, 0.0
    for place, row in enumerate(found.rows):
        log_prices[place] = log_price(facts, row, log_rates)
        total += found.scores[place]
        squares += np.float64(found.scores[place]) ** 2
    # In units of the scores' own spread, one setting suits every model.
    spread = np.sqrt(max(0.0, squares / max(count, 1) - (total / max(count, 1)) ** 2))
    pool = open_pool(facts, found.rows, anchor, shown[:0], caps)
    shortlist = Shortlist(found, pool, log_prices, np.zeros(count, np.float32), diversity * spread)
    for row in shown:
        note_slot(shortlist, facts, np.int64(row), caps, log_rates)  # type: ignore[arg-type]
    return shortlist


@kernel()
def note_slot(shortlist: Shortlist, facts: Array, row: int, caps: Caps, log_rates: Array) -> None:
    _, pool, log_prices, likeness, _ = borrowed(shortlist)
    count_slot(pool, facts, row, caps)
    origin, host, price = centre(facts, row), facts[row].host, log_price(facts, row, log_rates)
    for place in range(len(likeness)):
        apart = squared_metres(origin, pool.latitude[place], pool.longitude[place])
        alike = _THIRD * (
            _HALF_ALIKE / (_HALF_ALIKE + apart)
            + np.float32(abs(log_prices[place] - price) < _BAND)
            + np.float32((pool.host[place] == host) & (host != 0))
        )
        likeness[place] = max(likeness[place], alike)


@kernel()
def next_place(shortlist: Shortlist, crowded: bool, caps: Caps) -> int:
    """Where the best candidate for the next slot stands, or -1 if the caps leave none."""
    shortlist = borrowed(shortlist)
    scores, tally, likeness = shortlist.found.scores, shortlist.pool.tally, shortlist.likeness
    penalty = np.float32(shortlist.penalty)
    # Each value carries its place in its low bits, so that one vector maximum finds both.
    highest = _OUT
    for place in range(len(scores)):
        value = np.int64((scores[place] - penalty * likeness[place]) * _GRAIN) << 8 | 255 - place
        highest = max(highest, _OUT if broken_caps(tally[place], crowded, caps) else value)
    return -1 if highest == _OUT else 255 - (highest & 255)  # type: ignore[return-value]
