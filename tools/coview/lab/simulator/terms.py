"""What a stay costs, and which stays a host allows, beyond one price and a length of stay."""

import numpy as np

from coview.core.parts import Array
from coview.lab.simulator.homes import Homes
from coview.lab.simulator.markets import SCENERIES, Markets

SATURDAY = 2  # Day 0 was a Thursday.
_VARYING_SHARE = 0.6
_CLEANED_SHARE = 0.7
_WEEKLY_LET_SHARE = 0.12
_HOTEL_SHARE = 0.02
_WEEKEND_PREMIUM = 0.2
_RESORTS = [SCENERIES.index("beach"), SCENERIES.index("mountain")]

MAX_ROOMS = 20


def add_terms(markets: Markets, homes: Homes, rng: np.random.Generator) -> None:
    """Give homes prices that vary, fees, changeover days and rooms. Twins share theirs."""
    facts, count = homes.facts, len(homes)

    def some(share: float) -> Array:
        return np.asarray((rng.random(count) < share)[homes.original])

    hotel = some(_HOTEL_SHARE) & (facts["capacity"] <= 4)
    weekly_let = some(_WEEKLY_LET_SHARE) & is_resort(markets, homes.market) & ~hotel
    facts["price_swing"] = some(_VARYING_SHARE) * rng.uniform(0.5, 1.5, count)[homes.original]
    fee = facts["price"] * rng.uniform(0.2, 0.7, count)[homes.original]
    facts["cleaning_fee"] = (some(_CLEANED_SHARE) & ~hotel) * 5 * np.ceil(fee / 5)
    facts["weekly_discount"] = np.where(some(0.4), 0.1, 0)
    facts["saturdays_only"] = weekly_let
    facts["minimum_nights"][weekly_let] = 7
    facts["minimum_nights"][hotel] = 1
    facts["hotel"][hotel] = 1 + np.arange(hotel.sum())
    facts["rooms"][hotel] = rng.integers(2, MAX_ROOMS + 1, hotel.sum())


def is_resort(markets: Markets, market: Array) -> Array:
    return np.isin(markets.scenery[market], _RESORTS)


def premium(markets: Markets, market: Array, day: Array) -> Array:
    """How much dearer a night is than the base price, for a home whose `price_swing` is 1."""
    # Hosts set the season's price for a whole week. Half a year away, the season is the opposite.
    week = day - (day - SATURDAY) % 7
    season = 0.4 * (markets.demand(market, week) - markets.demand(market, week + 182))
    weekend = np.isin(day % 7, [SATURDAY - 1, SATURDAY])
    return np.asarray(season + _WEEKEND_PREMIUM * weekend)


def stay_premium(markets: Markets, market: Array, check_in: Array, check_out: Array) -> Array:
    """The mean premium of each stay's nights."""
    nights = check_out - check_in
    days = check_in[:, None] + np.arange(nights.max(initial=0))
    premiums = premium(markets, market[:, None], days) * (days < check_out[:, None])
    return np.asarray(premiums.sum(axis=1) / nights)


def nightly_prices(markets: Markets, homes: Homes, rows: Array, days: Array) -> Array:
    """One row of prices for each home."""
    facts = homes.facts[rows]
    market, place = np.unique(homes.market[rows], return_inverse=True)
    premiums = premium(markets, market[:, None], days)[place]
    return np.asarray(
        facts["price"][:, None] * (1 + facts["price_swing"][:, None] * premiums)
    ).round()
