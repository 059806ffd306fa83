"""Who comes to the site each day, and what trip they have in mind."""

from collections import defaultdict

import numpy as np

from coview.core.parts import Array
from coview.lab.simulator.browsing import MOST_VIEWS, VISIT
from coview.lab.simulator.calendars import DAY, REACH
from coview.lab.simulator.homes import AMENITIES, Homes, usual_price
from coview.lab.simulator.markets import Markets
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.terms import SATURDAY, is_resort, stay_premium

UNDATED_SHARE = 0.38
_SESSIONS_FOR_VISITOR = 5
_COMES_BACK = 0.4
_SAME_TASTE_AGAIN = 0.55
_GOES_ONWARD = 0.6
_WHOLE_WEEK_SHARE = 0.2
# Of those who come meaning to book, about this share find a home that is free and good enough.
_DECIDED_BOOK, _UNDECIDED_BOOK = 0.99, 0.46


class Travellers:
    """A taste is a home somewhere that the traveller would find ideal. Each has up to three."""

    def __init__(
        self,
        markets: Markets,
        homes: Homes,
        settings: SimulationSettings,
        origin: int,
        rng: np.random.Generator,
    ) -> None:
        self._markets, self._homes, self._settings, self._origin = markets, homes, settings, origin
        # Enough that the busiest day finds visitors who are not in the middle of a plan.
        daily = settings.sessions // settings.days + 1
        self.count = max(settings.sessions // _SESSIONS_FOR_VISITOR, 12 * daily)
        self.tastes = rng.integers(len(homes), size=(self.count, 3), dtype=np.int32)
        distinct = rng.choice([1, 2, 3], self.count, p=[0.5, 0.35, 0.15])
        for place in (1, 2):
            self.tastes[distinct <= place, place] = self.tastes[distinct <= place, 0]
        self._last_ideal = self.tastes[:, 0].copy()
        self._last_market = np.full(self.count, -1, np.int32)
        self._last_stay = np.full(self.count, -1, np.int32)
        self._planning = np.zeros(self.count, bool)
        self._returning: defaultdict[int, list[Array]] = defaultdict(list)

    def arrive(self, day: int, count: int, rng: np.random.Generator) -> Array:
        """The day's visits: those who come back to a plan, and new trips. One for a visitor."""
        waiting = np.concatenate([np.zeros(0, VISIT), *self._returning.pop(day, [])])
        self._planning[waiting["visitor"][count:]] = False
        parts = [waiting[:count]]
        while (missing := count - sum(map(len, parts))) > 0:
            # A few visitors come far more often than the rest.
            drawn = np.unique((self.count * rng.random(2 * missing + 8) ** 1.4).astype(np.int64))
            trips = self.plan(rng.permutation(drawn[~self._planning[drawn]]), day, rng)[:missing]
            self._planning[trips["visitor"]] = True
            parts.append(trips)
        visits = np.concatenate(parts)
        self._begin(visits, day, rng)
        return visits

    def leave(self, visits: Array, day: int, rng: np.random.Generator) -> None:
        visitor, booked = visits["visitor"], visits["booked"]
        self._last_ideal[visitor], self._last_market[visitor] = visits["ideal"], visits["market"]
        self._last_stay[visitor[booked]] = visits["best"][booked]
        back = day + rng.geometric(0.4, len(visits))
        returns = ~booked & (rng.random(len(visits)) < _COMES_BACK) & (back < visits["check_in"])
        self._planning[visitor[~returns]] = False
        for when in np.unique(back[returns]).tolist():
            self._returning[when].append(visits[returns & (back == when)])

    def plan(self, visitors: Array, day: int, rng: np.random.Generator) -> Array:
        """Trips for some of these visitors: those out of season are mostly not made."""
        markets, homes, count = self._markets, self._homes, len(visitors)
        last_market, last_stay = self._last_market[visitors], self._last_stay[visitors]
        again = (last_market >= 0) & (rng.random(count) < _SAME_TASTE_AGAIN)
        any_taste = self.tastes[visitors, rng.integers(3, size=count)]
        ideal = np.where(again, self._last_ideal[visitors], any_taste)
        market = np.where(
            again & (rng.random(count) < _GOES_ONWARD),
            markets.onward[last_market, rng.integers(2, size=count)],
            markets.draw(markets.scenery[homes.market[ideal]], rng),
        )
        trips = np.zeros(count, VISIT)
        trips["visitor"], trips["ideal"], trips["market"] = visitors, ideal, market
        trips["last_stay"] = np.where(again & (last_stay >= 0), last_stay, ideal)
        side = homes.maps["side"][market]
        trips["x"], trips["y"] = rng.beta(1.5, 1.5, (2, count)) * side  # The centre draws more.
        lead = 1 + rng.exponential(40, count).astype(np.int64) % (REACH - 65)
        nights = np.where(rng.random(count) < 0.03, 28, 1 + rng.negative_binomial(4, 0.58, count))
        trips["check_in"], trips["check_out"] = day + lead, day + lead + nights.clip(1, 28)

        model = homes.facts[ideal]
        trips["guests"] = np.ceil(model["capacity"] * rng.uniform(0.55, 1, count))
        means = model["price"] / markets.price_level[homes.market[ideal]]
        means /= usual_price(np.ones(count), model["capacity"])
        budget = usual_price(markets.price_level[market], trips["guests"] + 0.5) * means**0.7
        trips["budget"] = budget * rng.lognormal(0, 0.1, count)
        if self._settings.world == "full":
            self._heed_terms(trips, rng)
        trips["min_price"] = (0.75 * trips["budget"]).round()
        trips["max_price"] = (1.25 * trips["budget"]).round()
        needed = np.uint32(1) << rng.integers(len(AMENITIES), size=count, dtype=np.uint32)
        trips["amenities"] = model["amenities"] & needed
        trips["whim"] = rng.integers(2**63, size=count)
        trips["best"] = -1
        return trips[rng.random(count) < markets.demand(market, self._origin + day + lead)]

    def _heed_terms(self, trips: Array, rng: np.random.Generator) -> None:
        """In a resort, some take a week from Saturday. All expect part of the season's premium."""
        market = trips["market"]
        whole_week = is_resort(self._markets, market) & (rng.random(len(trips)) < _WHOLE_WEEK_SHARE)
        check_in = self._origin + trips["check_in"].astype(np.int64)
        check_in += whole_week * ((SATURDAY - check_in) % 7)
        nights = np.where(whole_week, 7, trips["check_out"] - trips["check_in"])
        trips["check_in"] = check_in - self._origin
        trips["check_out"] = trips["check_in"] + nights
        trips["saturdays"] = (check_in % 7 == SATURDAY) & (nights % 7 == 0)
        trips["premium"] = stay_premium(self._markets, market, check_in, check_in + nights)
        trips["budget"] *= 1 + 0.6 * trips["premium"]
        trips["fee_weight"] = 0.3 / nights

    def _begin(self, visits: Array, day: int, rng: np.random.Generator) -> None:
        count, undecided = len(visits), self._settings.undecided_share
        visits["dated"] = rng.random(count) >= UNDATED_SHARE
        succeed = undecided * _UNDECIDED_BOOK + (1 - undecided) * _DECIDED_BOOK
        # Those who have entered dates are the likelier to mean it.
        keen = np.where(visits["dated"], 1.3, 0.51) * self._settings.booking_rate / succeed
        visits["ready"] = rng.random(count) < keen
        visits["bar"] = np.where(
            rng.random(count) < undecided, rng.logistic(0, 0.7, count), -np.inf
        )
        views = rng.lognormal(np.where(visits["ready"], 2.2, 1.6), 0.75)
        visits["patience"] = np.ceil(views).clip(1, MOST_VIEWS)
        visits["views"], visits["current"] = 0, -1
        # Every visit is over by midnight.
        visits["time"] = day * DAY + rng.integers(1, DAY - 3 * 3600, count)
        visits["luck"] = rng.integers(2**63, size=count)
        visits["over"] = False
