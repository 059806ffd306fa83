"""Destinations: their sizes, places, seasons and ties to each other."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from coview.core.parts import Array

SCENERIES = ("city", "beach", "mountain", "country")
# For each scenery: the busiest day of a northern year, and how far demand swings around it.
_PEAK_DAY = np.array([150, 205, 35, 190])
_SWING = np.array([0.15, 0.65, 0.6, 0.4])
# Time zone, currency, latitude and longitude.
LANDS = (
    ("Europe/Paris", "EUR", 46.5, 2.5),
    ("America/Denver", "USD", 39.5, -106.0),
    ("Europe/Madrid", "EUR", 40.0, -3.5),
    ("America/New_York", "USD", 40.0, -78.0),
    ("Australia/Sydney", "AUD", -33.0, 147.5),
    ("Europe/London", "GBP", 52.8, -1.5),
    ("America/Los_Angeles", "USD", 38.0, -120.0),
    ("Pacific/Auckland", "NZD", -39.0, 175.8),
)
_STEMS = (
    "Alder Amber Ash Bell Birch Bram Cedar Clover Cran Dun Elder Elm Fal Fern Gold Hart Hazel "
    "Heron Holly Ivy Juniper Kings Lark Linden Maple Marl Mill Oak Otter Pen Raven Red Rose "
    "Rowan Silver Stone Swan Thorn Willow Wren"
)
_ENDINGS = "bury by combe dale field ford haven holm hurst mere mont stead ton wick"
_FORMS = ("{}", "{} Bay", "{} Peak", "{} Vale")
_MARKETS_IN_REGION = 4
KM_IN_DEGREE = 111.2


@dataclass(frozen=True)
class Markets:
    """One entry for each market, largest first."""

    names: list[str]
    sizes: Array
    scenery: Array  # into SCENERIES
    land: Array  # into LANDS
    latitude: Array
    longitude: Array
    price_level: Array  # of a night for two
    neighbour: Array  # the nearest other market, which searches spill into
    onward: Array  # [markets, 2]: where those who came here like to go next

    def demand(self, market: Array, day: Array) -> Array:
        """How much a night is wanted, with the peak of the season as 1."""
        scenery = self.scenery[market]
        peak = _PEAK_DAY[scenery] + np.where(self.latitude[market] < 0, 182, 0)
        wave = np.cos(2 * np.pi * (day - peak) / 365.25)
        return np.asarray((1 + _SWING[scenery] * wave) / (1 + _SWING[scenery]))

    def draw(self, scenery: Array, rng: np.random.Generator) -> Array:
        """A market of each given scenery, in proportion to its size."""
        return _draw(self.sizes, self.scenery, scenery, rng)


def market_sizes(listings: int) -> Array:
    """Log-normal with one giant. Five million make 1,400 markets, from 380,000 down."""
    count = max(2, round(1400 * (listings / 5e6) ** 0.62))
    spread = 1.655 * min(1.0, np.log(count) / np.log(1400)) ** 0.5
    quantiles = [NormalDist().inv_cdf(1 - (rank + 0.5) / count) for rank in range(count)]
    weights = np.exp(spread * np.array(quantiles))
    weights[0] *= 1.57
    smallest = 5
    sizes = smallest + (weights / weights.sum() * (listings - smallest * count)).astype(np.int64)
    sizes[0] += listings - sizes.sum()
    return np.asarray(sizes)


def make_markets(listings: int, rng: np.random.Generator) -> Markets:
    sizes = market_sizes(listings)
    count = len(sizes)
    regions = max(1, count // _MARKETS_IN_REGION)
    region = np.arange(count) % regions
    scenery = (np.arange(count) // regions + region) % len(SCENERIES)
    land = region % len(LANDS)
    centres = np.array([place[2:] for place in LANDS])[land]
    centres += rng.uniform(-2, 2, (regions, 2))[region]
    # A region's markets stand on a ring, some tens of kilometres apart.
    angle = 2 * np.pi * (np.arange(count) // regions) / np.bincount(region)[region]
    ring = np.stack([np.sin(angle), np.cos(angle)], axis=1) * rng.uniform(0.3, 0.5, (count, 1))
    places = centres + ring
    apart = np.linalg.norm(places[:, None] - places, axis=2)
    np.fill_diagonal(apart, np.inf)
    return Markets(
        names=_names(scenery, rng),
        sizes=sizes,
        scenery=scenery,
        land=land,
        latitude=places[:, 0],
        longitude=places[:, 1],
        price_level=rng.lognormal(np.log(105), 0.3, count),
        neighbour=apart.argmin(axis=1),
        onward=_draw(np.sqrt(sizes), scenery, np.repeat(scenery, 2), rng).reshape(count, 2),
    )


def _draw(weights: Array, scenery: Array, wanted: Array, rng: np.random.Generator) -> Array:
    drawn = np.zeros(len(wanted), np.int64)
    for kind in np.unique(scenery):
        markets, asking = np.flatnonzero(scenery == kind), wanted == kind
        shares = weights[markets] / weights[markets].sum()
        drawn[asking] = rng.choice(markets, asking.sum(), p=shares)
    return drawn


def _names(scenery: Array, rng: np.random.Generator) -> list[str]:
    towns = rng.permutation([stem + end for stem in _STEMS.split() for end in _ENDINGS.split()])
    quarters = ("", "New ", "Old ", "East ", "West ", "North ", "South ")
    return [
        quarters[place // len(towns)] + _FORMS[kind].format(towns[place % len(towns)])
        for place, kind in enumerate(scenery)
    ]
