"""An unstated price or party is guessed from what was viewed. A guess only sways the score."""

from typing import NamedTuple

import numpy as np

from coview.core.catalogue.stay_price import Stay
from coview.core.filters.dates import DatesFilter
from coview.core.filters.filter import Search
from coview.core.filters.guests import GuestsFilter
from coview.core.filters.price import PriceFilter
from coview.core.filters.total import TotalFilter
from coview.core.index.columns import Columns
from coview.core.index.pricing import log_nightly_prices
from coview.core.index.scan import Scored
from coview.core.kernels.casts import int64
from coview.core.kernels.compile import kernel
from coview.core.parts import Array


class GuessWeights(NamedTuple):
    """What a listing loses for each unit of distance from the guesses."""

    price_weight: float
    party_weight: float
    # float32, for each currency of the market: the logarithm of its rate to the trip's, or NaN.
    log_rates: Array
    # The stay whose prices are compared. With no nights, the base prices are.
    check_in: int = 0
    nights: int = 0
    # The stated party, or 0.
    guests: int = 0


class Guess(NamedTuple):
    """NaN where nothing viewed had a value."""

    log_price: float
    party: float


def guess_weights(
    search: Search, price_weight: float, party_weight: float, spare_weight: float = 0.0
) -> GuessWeights:
    """A stated price is only a filter. A stated party also prefers homes of its own size."""
    trip = search.trip
    dates, party = trip.find(DatesFilter), trip.find(GuestsFilter)
    return GuessWeights(
        0.0 if PriceFilter in trip or TotalFilter in trip else price_weight,
        spare_weight if party else party_weight,
        search.rates.log_rates(search.currency, search.market.currencies),
        dates.check_in if dates else 0,
        dates.nights if dates else 0,
        party.values["guests"] if party else 0,
    )


@kernel(inline="always")
def log_rate(facts: Array, row: int, log_rates: Array) -> float:
    return log_rates[min(facts[row].currency, len(log_rates) - 1)]  # type: ignore[no-any-return]


@kernel(inline="always")
def log_price(facts: Array, row: int, log_rates: Array) -> float:
    """The base price in the trip's currency, or NaN."""
    return facts[row].log_price + log_rate(facts, row, log_rates)  # type: ignore[no-any-return]


@kernel()
def log_prices(columns: Columns, rows: Array, weights: GuessWeights) -> Array:
    """Each row's nightly price for the stay, in the trip's currency, or NaN."""
    logs = log_nightly_prices(columns, rows, Stay(weights.check_in, weights.nights, int64(0)))
    for place, row in enumerate(rows):
        logs[place] += log_rate(columns.facts, row, weights.log_rates)
    return logs


@kernel()
def guess(columns: Columns, anchor: int, recent: Array, weights: GuessWeights) -> Guess:
    """Geometric means over the anchor and the recent views."""
    facts, rows = columns.facts, np.full(len(recent) + 1, anchor, np.int32)
    for place, row in enumerate(recent):
        rows[place] = row
    prices, priced, parties, sized = 0.0, 0.0, 0.0, 0.0
    for place, price in enumerate(log_prices(columns, rows, weights)):
        if not np.isnan(price):
            prices, priced = prices + price, priced + 1
        if facts[rows[place]].capacity:
            parties, sized = parties + np.log(facts[rows[place]].capacity), sized + 1
    party = float(weights.guests) if weights.guests else np.rint(np.exp(parties / sized))
    return Guess(prices / priced, party)


@kernel()
def apply_guess(found: Scored, columns: Columns, guessed: Guess, weights: GuessWeights) -> None:
    """Lower each score by the listing's distance from the guess. Unknown counts as half way."""
    if weights.price_weight != 0 and not np.isnan(guessed.log_price):
        for place, price in enumerate(log_prices(columns, found.rows, weights)):
            gap = abs(price - guessed.log_price)
            found.scores[place] -= weights.price_weight * (0.5 if np.isnan(gap) else min(gap, 1.0))
    if weights.party_weight != 0 and not np.isnan(guessed.party):
        facts, log_party = columns.facts, np.log(guessed.party)
        for place, row in enumerate(found.rows):
            capacity = min(facts[row].capacity, len(_LOGS) - 1)
            gap = abs(_LOGS[capacity] - log_party)
            found.scores[place] -= weights.party_weight * (min(gap, 1.0) if capacity else 0.5)


_LOGS = np.log(np.arange(128).clip(1))
