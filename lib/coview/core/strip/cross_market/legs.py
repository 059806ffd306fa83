"""Which other markets a request searches, and what it asks of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coview.core.catalogue.trip import Trip
from coview.core.errors import InputError, MissingDataError
from coview.core.index.atlas import OFTEN, Destination
from coview.core.index.filters import Filters
from coview.core.index.index import Index
from coview.core.index.market import Market
from coview.core.index.scan import vector_of
from coview.core.kernels.compile import Direct
from coview.core.model.trips import NEARBY, Weights
from coview.core.strip import reasons
from coview.core.strip.cross_market.scoring import Wish, taste_of
from coview.core.strip.fill import Ask
from coview.core.strip.filtering import filters_for, soon_nights_for
from coview.core.strip.guesses import Guess, guess
from coview.core.strip.money import Rates

_guess, _taste_of = Direct(guess), Direct(taste_of)


class Leg(NamedTuple):
    """The search of one destination."""

    market: Market
    log_chance: float
    filters: Filters
    wish: Wish
    weights: Weights
    # What is true of every listing there.
    reason: int


@dataclass(frozen=True)
class Search:
    """What is the same for every destination."""

    index: Index
    home: Market
    ask: Ask
    trip: Trip
    currency: str | None
    rates: Rates
    excluded_ids: Sequence[str]

    def nearby(self, reach: float) -> list[Leg]:
        """Substitutes for this trip, so the guessed price carries over as it is."""
        legs, wish = [], self._wish()
        for place, filters in self._answerable(self.index.atlas.nearby(self.home, reach)):
            market, log_chance, _, km = place
            if filters.soon_nights:
                filters = filters._replace(soon_nights=soon_nights_for(self.home, self.ask.anchor))
            own = wish._replace(log_rates=self.rates.log_rates(self.currency, market.currencies))
            reason = reasons.ALSO_CONSIDERED if np.isnan(km) else reasons.NEARBY
            legs.append(Leg(market, log_chance, filters, own, self._unstated(NEARBY), reason))
        return legs

    def onward(self, reach: float) -> list[Leg]:
        """Another trip, so the price is guessed as high or as low for each market."""
        atlas, legs = self.index.atlas, []
        taste = _taste_of.call(
            self.home.columns, self.index.links, atlas.trips.tastes, self.ask.anchor
        )
        wish, weights = self._wish(taste), self._unstated(atlas.trips.onward)
        usual = atlas.typical[self.home].log_price + float(self.ask.leaning.log_rates[0])
        for place, filters in self._answerable(atlas.onward(self.home, reach)):
            market, log_chance, travellers, _ = place
            log_price = wish.guessed.log_price - usual + atlas.typical[market].log_price
            own = wish._replace(
                guessed=wish.guessed._replace(log_price=log_price),
                log_rates=self.rates.log_rates(
                    next(iter(market.currencies), None), market.currencies
                ),
            )
            reason = reasons.OFTEN_NEXT if travellers >= OFTEN else reasons.ANOTHER_TRIP
            legs.append(Leg(market, log_chance, filters, own, weights, reason))
        return legs

    def _wish(self, taste: int = 0) -> Wish:
        home, ask = self.home, self.ask
        query = vector_of(home.columns, ask.anchor) - self.index.atlas.typical[home].vector
        return Wish(query, taste, guessed_at(home, ask), ask.leaning.log_rates)

    def _unstated(self, weights: Weights) -> Weights:
        """What was stated is a filter, and is not guessed as well."""
        trip = self.trip
        return weights._replace(
            price=0.0 if trip.min_price or trip.max_price else weights.price,
            party=0.0 if trip.guests else weights.party,
        )

    def _answerable(self, places: list[Destination]) -> list[tuple[Destination, Filters]]:
        """A market that cannot answer the trip is passed over, unless none can."""
        index, answerable, refusals = self.index, [], []
        for place in places:
            market = place.market
            excluded = index.rows_in(market, self.excluded_ids)
            try:
                filters = filters_for(
                    index, market, self.trip, self.currency, self.rates, None, excluded
                )
            except (InputError, MissingDataError) as refusal:
                refusals.append(refusal)
            else:
                answerable.append((place, filters))
        if refusals and not answerable:
            raise refusals[0]
        return answerable


def guessed_at(home: Market, ask: Ask) -> Guess:
    return _guess.call(home.facts, ask.anchor, ask.recent, ask.leaning.log_rates)
