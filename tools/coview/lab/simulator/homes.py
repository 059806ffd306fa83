"""The homes as they really are. A listing shows only part of this."""

from dataclasses import dataclass

import numpy as np

from coview.core.parts import Array
from coview.lab.simulator.markets import SCENERIES, Markets

# The first traits show, noisily, in a listing's type, amenities and words. The rest (think of
# light, decor and the feel of the street) show in no attribute, and weigh as much each.
SHOWN_TRAITS = ("detached", "rustic", "family", "indulgent", "practical")
TRAITS = len(SHOWN_TRAITS) + 3
_SCENERY_TRAITS = {
    "city": (-0.9, -0.6, -0.3, 0.0, 0.5),
    "beach": (0.0, -0.4, 0.4, 0.4, -0.4),
    "mountain": (0.5, 0.9, 0.0, 0.4, -0.2),
    "country": (0.9, 0.6, 0.3, -0.4, -0.2),
}
# Each amenity's log-odds in an average home, and the trait that raises them.
AMENITIES = {
    "wifi": (3.0, "practical"),
    "kitchen": (2.0, "family"),
    "heating": (2.0, "rustic"),
    "tv": (1.2, "family"),
    "washer": (0.6, "practical"),
    "free parking": (0.0, "detached"),
    "air conditioning": (0.0, "indulgent"),
    "dishwasher": (-0.3, "family"),
    "self check-in": (0.0, "practical"),
    "dedicated workspace": (-0.6, "practical"),
    "dryer": (-0.5, "practical"),
    "iron": (0.5, "practical"),
    "coffee maker": (0.6, "indulgent"),
    "balcony": (-0.6, "indulgent"),
    "bathtub": (-0.8, "indulgent"),
    "garden": (-0.8, "detached"),
    "bbq grill": (-1.2, "detached"),
    "private entrance": (0.0, "detached"),
    "fireplace": (-1.5, "rustic"),
    "fire pit": (-2.2, "rustic"),
    "pets allowed": (-1.2, "rustic"),
    "crib": (-1.3, "family"),
    "high chair": (-1.3, "family"),
    "board games": (-1.5, "family"),
    "pool": (-2.0, "indulgent"),
    "hot tub": (-2.4, "indulgent"),
    "sauna": (-3.0, "indulgent"),
    "gym": (-2.6, "practical"),
}
NEW_SHARE = 0.08
_NEW_FOR_DAYS = 45
_TWIN_SHARE = 0.05
# A market is a square of districts, each one kilometre wide.
_HOMES_IN_DISTRICT = 100

HOME = np.dtype(
    [
        ("x", "f4"),  # kilometres from the market's corner
        ("y", "f4"),
        ("price", "f4"),
        ("quality", "f4"),  # what every traveller agrees on
        ("prominence", "f4"),  # how the site's own search favours it
        ("amenities", "u4"),
        ("listed", "i4"),  # the first day on which it can be found
        ("capacity", "i2"),
        ("minimum_nights", "i2"),
        ("maximum_nights", "i2"),
        # The rest are zero in the simple world.
        ("rooms", "i1"),  # of a hotel
        ("saturdays_only", "?"),
        ("hotel", "i4"),  # its number among the hotels, from 1
        ("price_swing", "f4"),  # how strongly its price follows the season and the weekend
        ("cleaning_fee", "f4"),
        ("weekly_discount", "f4"),
    ],
    align=True,
)
MAP = np.dtype([("first_district", "i8"), ("side", "i8"), ("neighbour", "i8")])


@dataclass(frozen=True)
class Homes:
    """A home's row is its place in each array. Rows are sorted by market, then district."""

    facts: Array  # HOME
    traits: Array  # float32[homes, TRAITS]
    market: Array
    original: Array  # the first row of its group of twins
    host: Array
    host_since: Array  # a day, for each host
    new: Array
    numbers: Array  # the public ids, which give away nothing of the order
    maps: Array  # MAP, for each market
    district_starts: Array

    def __len__(self) -> int:
        return len(self.facts)


def usual_price(level: Array, capacity: Array) -> Array:
    return np.asarray(level * (capacity / 2) ** 0.55)


def make_homes(markets: Markets, first_day: int, today: int, rng: np.random.Generator) -> Homes:
    count = int(markets.sizes.sum())
    market = np.repeat(np.arange(len(markets.sizes), dtype=np.int32), markets.sizes)
    maps = np.zeros(len(markets.sizes), MAP)
    maps["side"] = np.maximum(1, np.sqrt(markets.sizes / _HOMES_IN_DISTRICT).round())
    maps["first_district"] = np.cumsum(maps["side"] ** 2) - maps["side"] ** 2
    maps["neighbour"] = markets.neighbour
    districts = int((maps["side"] ** 2).sum())
    first, side = maps["first_district"][market], maps["side"][market]
    district = np.sort(first + rng.integers(side**2))

    # Twins and the homes of one host are runs of rows, so they lie in one district.
    same_district = np.diff(district, prepend=-1) == 0
    was_twin = np.roll(rng.random(count) < _TWIN_SHARE / 2, 1)
    twin = same_district & (was_twin | np.roll(was_twin, 1) & (rng.random(count) < 0.7))
    original = np.maximum.accumulate(np.where(twin, 0, np.arange(count, dtype=np.int32)))
    host = np.cumsum(~(same_district & (rng.random(count) < np.where(twin, 0.85, 0.25)))) - 1
    # Agencies run homes all over their market.
    agency = (host[-1] + 1 + market * 3 + rng.integers(3, size=count))[original]
    host = np.where((rng.random(count) < 0.08)[original], agency, host)
    hosts = int(host.max()) + 1

    traits = _traits(markets.scenery[market], district, host, rng)
    facts = _facts(
        traits, markets.price_level[market], rng.normal(0, 0.15, districts)[district], rng
    )
    facts["x"] = (district - first) % side + rng.random(count)
    facts["y"] = (district - first) // side + rng.random(count)
    facts, traits = facts[original], traits[original]

    new = rng.random(count) < NEW_SHARE
    opening = rng.integers(max(first_day, today - _NEW_FOR_DAYS), today, count)
    facts["listed"] = np.where(new, opening, first_day - rng.integers(1, 2500, count))
    facts["prominence"][new] -= 2.5  # With no reviews, they are far down the results.
    host_since = np.full(hosts, today, np.int32)
    np.minimum.at(host_since, host, facts["listed"])
    return Homes(
        facts=facts,
        traits=traits,
        market=market,
        original=original,
        host=host,
        host_since=host_since,
        new=new,
        numbers=rng.permutation(count),
        maps=maps,
        district_starts=np.searchsorted(district, np.arange(districts + 1)),
    )


def _traits(scenery: Array, district: Array, host: Array, rng: np.random.Generator) -> Array:
    """Partly a home's own, and partly shared with its street, its host and its scenery."""
    traits = 0.8 * rng.standard_normal((len(host), TRAITS), np.float32)
    for group, weight in ((district, 0.3), (host, 0.45)):
        traits += (weight * rng.standard_normal((group.max() + 1, TRAITS), np.float32))[group]
    usual = np.array([_SCENERY_TRAITS[name] for name in SCENERIES], np.float32)
    traits[:, : len(SHOWN_TRAITS)] += usual[scenery]
    return traits


def _facts(traits: Array, level: Array, address: Array, rng: np.random.Generator) -> Array:
    count = len(traits)
    shown = dict(zip(SHOWN_TRAITS, np.ascontiguousarray(traits.T), strict=False))
    facts = np.zeros(count, HOME)
    size = 1.2 + 0.2 * shown["detached"] + 0.2 * shown["family"] + rng.normal(0, 0.4, count)
    facts["capacity"] = np.exp(size).round().clip(1, 16)
    facts["quality"] = rng.normal(0, 0.6, count)
    facts["prominence"] = 0.5 * facts["quality"] + rng.normal(0, 0.7, count)
    premium = address + 0.2 * shown["indulgent"] + 0.15 * facts["quality"]
    premium += rng.normal(0, 0.3, count)
    facts["price"] = (usual_price(level, facts["capacity"]) * np.exp(premium)).round().clip(15)
    shares = [0.3, 0.29, 0.19, 0.07, 0.07, 0.08]
    facts["minimum_nights"] = rng.choice([1, 2, 3, 5, 7, 28], count, p=shares)
    facts["maximum_nights"] = rng.choice([28, 90, 365], count, p=[0.25, 0.15, 0.6])
    amenities = np.zeros(count, np.uint32)
    for bit, (odds, trait) in enumerate(AMENITIES.values()):
        chance = 1 / (1 + np.exp(-odds - 1.3 * shown[trait]))
        amenities |= (rng.random(count, np.float32) < chance).astype(np.uint32) << bit
    facts["amenities"] = amenities
    return facts
