"""An unstated price or party is guessed from what was viewed. A guess only sways the score."""

from typing import NamedTuple

import numpy as np

from coview.core.filters.filter import Search
from coview.core.filters.guests import GuestsFilter
from coview.core.filters.price import PriceFilter
from coview.core.index.scan import Scored
from coview.core.kernels.compile import kernel
from coview.core.parts import Array


class GuessWeights(NamedTuple):
    """What a listing loses for each unit of distance from the guesses."""

    price_weight: float
    party_weight: float
    # float32, for each currency of the market: the logarithm of its rate to the trip's, or NaN.
    log_rates: Array


class Guess(NamedTuple):
    """NaN where nothing viewed had a value."""

    log_price: float
    party: float


def guess_weights(search: Search, price_weight: float, party_weight: float) -> GuessWeights:
    """What the trip states is a filter, and is not guessed as well."""
    return GuessWeights(
        0.0 if PriceFilter in search.trip else price_weight,
        0.0 if GuestsFilter in search.trip else party_weight,
        search.rates.log_rates(search.currency, search.market.currencies),
    )


@kernel(inline="always")
def log_price(facts: Array, row: int, log_rates: Array) -> float:
    """In the trip's currency, or NaN."""
    rate = log_rates[min(facts[row].currency, len(log_rates) - 1)]
    return facts[row].log_price + rate  # type: ignore[no-any-return]


@kernel()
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


@kernel()
def apply_guess(found: Scored, facts: Array, guessed: Guess, weights: GuessWeights) -> None:
    """Lower each score by the listing's distance from the guess. Unknown counts as half way."""
    by_price = weights.price_weight != 0 and not np.isnan(guessed.log_price)
    by_party = weights.party_weight != 0 and not np.isnan(guessed.party)
    log_party = np.log(guessed.party)
    for place, row in enumerate(found.rows):
        if by_price:
            gap = abs(log_price(facts, row, weights.log_rates) - guessed.log_price)
            found.scores[place] -= weights.price_weight * (0.5 if np.isnan(gap) else min(gap, 1.0))
        if by_party:
            capacity = min(facts[row].capacity, len(_LOGS) - 1)
            gap = abs(_LOGS[capacity] - log_party)
            found.scores[place] -= weights.party_weight * (min(gap, 1.0) if capacity else 0.5)


_LOGS = np.log(np.arange(128).clip(1))
