"""Which other markets a request searches, and what it asks of each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coview.core.filters.filter import Filter, Search
from coview.core.filters.fused import REFUSALS, prepare
from coview.core.index.atlas import OFTEN, Destination
from coview.core.index.scan import vector_of
from coview.core.model.trips import NEARBY, Weights
from coview.core.ranking import reasons
from coview.core.ranking.guesses import Guess, guess, guess_weights
from coview.core.ranking.query import StripQuery
from coview.core.strip.cross_market.scoring import CrossMarketQuery, taste_of


class Leg(NamedTuple):
    """The search of one destination."""

    search: Search
    log_chance: float
    wanted: CrossMarketQuery
    weights: Weights
    # What is true of every listing there.
    reason: int


def nearby_legs(home: Search, query: StripQuery, others: list[Filter], reach: float) -> list[Leg]:
    """Substitutes for this trip, so the guessed price carries over as it is."""
    legs, wanted, weights = [], _wanted(home, query, 0), _unstated(home, NEARBY)
    for place, search in _answerable(home, others, home.index.atlas.nearby(home.market, reach)):
        log_rates = home.rates.log_rates(home.currency, place.market.currencies)
        reason = reasons.ALSO_CONSIDERED if np.isnan(place.km) else reasons.NEARBY
        own = wanted._replace(log_rates=log_rates)
        legs.append(Leg(search, place.log_chance, own, weights, reason))
    return legs


def onward_legs(home: Search, query: StripQuery, others: list[Filter], reach: float) -> list[Leg]:
    """Another trip, so the guessed price is as far from each market's median as at home."""
    atlas, legs = home.index.atlas, []
    # The markets' medians are of base prices.
    query = query._replace(weights=query.weights._replace(nights=0))
    wanted = _wanted(home, query, taste_of(home.market.columns, atlas.trips.tastes, query.anchor))
    weights = _unstated(home, atlas.trips.onward)
    usual = atlas.typical[home.market].log_price + float(query.weights.log_rates[0])
    places = atlas.onward(home.market, reach)
    for place, search in _answerable(replace(home, is_substitute=False), others, places):
        currencies = place.market.currencies
        log_price = wanted.guessed.log_price - usual + atlas.typical[place.market].log_price
        own = wanted._replace(
            guessed=wanted.guessed._replace(log_price=log_price),
            log_rates=home.rates.log_rates(next(iter(currencies), None), currencies),
        )
        reason = reasons.OFTEN_NEXT if place.travellers >= OFTEN else reasons.ANOTHER_TRIP
        legs.append(Leg(search, place.log_chance, own, weights, reason))
    return legs


def guessed_at(home: Search, query: StripQuery) -> Guess:
    return guess(home.market.columns, query.anchor, query.recent, query.weights)


def _wanted(home: Search, query: StripQuery, taste: int) -> CrossMarketQuery:
    market = home.market
    vector = vector_of(market.columns, query.anchor) - home.index.atlas.typical[market].vector
    own, guessed = query.weights, guessed_at(home, query)
    return CrossMarketQuery(vector, taste, guessed, own.log_rates, own.check_in, own.nights)


def _unstated(home: Search, weights: Weights) -> Weights:
    own = guess_weights(home, weights.price, weights.party)
    return weights._replace(price=own.price_weight, party=own.party_weight)


def _answerable(
    home: Search, others: list[Filter], places: list[Destination]
) -> list[tuple[Destination, Search]]:
    """A market that cannot answer the trip is passed over, unless none can."""
    answerable, refusals = [], []
    for place in places:
        try:
            answerable.append((place, prepare(replace(home, market=place.market), others)))
        except REFUSALS as refusal:
            refusals.append(refusal)
    if refusals and not answerable:
        raise refusals[0]
    return answerable
