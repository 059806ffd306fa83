"""An unstated price or party is guessed from what was viewed. A guess only sways the score."""

from typing import NamedTuple

import numpy as np

from coview.core.index.scan import Scored
from coview.core.kernels.compile import kernel, leaf
from coview.core.parts import Array


class Leaning(NamedTuple):
    """How to guess. A weight is 0 where the traveller has stated the value."""

    price_weight: float
    party_weight: float
    # float32, for each currency of the market: the logarithm of its rate to the trip's, or NaN.
    log_rates: Array


class Guess(NamedTuple):
    """NaN where nothing viewed had a value."""

    log_price: float
    party: float


@kernel(inline="always")
def log_price(facts: Array, row: int, log_rates: Array) -> float:
    """In the trip's currency, or NaN."""
    rate = log_rates[min(facts[row].currency, len(log_rates) - 1)]
    return facts[row].log_price + rate  # type: ignore[no-any-return]


@leaf()
def guess(facts: Array, anchor: int, recent: Array, log_rates: Array) -> Guess:
    """Geometric means over the anchor and the recent views."""
    prices, priced, parties, sized = 0.0, 0.0, 0.0, 0.0
    for place in range(len(recent) + 1):
        row = recent[place] if place < len(recent) else anchor
        price = log_price(facts, row, log_rates)
        if not np.isnan(price):
            prices, priced = prices + price, priced + 1
        if facts[row].capacity:
            parties, sized = parties + np.log(facts[row].capacity), sized + 1
    return Guess(prices / priced, np.rint(np.exp(parties / sized)))


@leaf()
def apply_guess(found: Scored, facts: Array, guessed: Guess, leaning: Leaning) -> None:
    """Lower each score by the listing's distance from the guess. Unknown counts as half way."""
    by_price = leaning.price_weight != 0 and not np.isnan(guessed.log_price)
    by_party = leaning.party_weight != 0 and not np.isnan(guessed.party)
    log_party = np.log(guessed.party)
    for place, row in enumerate(found.rows):
        if by_price:
            gap = abs(log_price(facts, row, leaning.log_rates) - guessed.log_price)
            found.scores[place] -= leaning.price_weight * (0.5 if np.isnan(gap) else min(gap, 1.0))
        if by_party:
            capacity = min(facts[row].capacity, len(_LOGS) - 1)
            gap = abs(_LOGS[capacity] - log_party)
            found.scores[place] -= leaning.party_weight * (min(gap, 1.0) if capacity else 0.5)


_LOGS = np.log(np.arange(128).clip(1))
