"""How markets lie to each other: which are neighbours, and where travellers go on to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coview.core.earth import EARTH_KM
from coview.core.index.layout import ANGLE, FACT_BYTES, NOWHERE, facts_of
from coview.core.index.market import Market
from coview.core.model.snapshot import Snapshot
from coview.core.model.trips import Trips
from coview.core.parts import Array
from coview.core.pauses import pause

MOST_NEARBY, MOST_ONWARD = 4, 6
# Fewer travellers than this are no evidence of a tie between two markets.
OFTEN = 3
# Distance and size count for as much as this many travellers.
_PRIOR = 5.0
_SAMPLE = 128


class Typical(NamedTuple):
    """Of a market's listings. NaN where none has a value."""

    # A point of the unit sphere.
    centre: Array
    # In one currency: by default, its commonest.
    log_price: float
    vector: Array

    @classmethod
    def of(cls, lines: Array, currency: int = 0) -> "Typical":
        lines = np.ascontiguousarray(lines[:: len(lines) // _SAMPLE + 1])
        facts = facts_of(lines)
        placed = facts[facts["latitude"] != NOWHERE]
        north, east = (np.radians(placed[name] / ANGLE) for name in ("latitude", "longitude"))
        points = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
        # Medians, since a few listings of most catalogues are placed at 0°, 0°.
        centre = np.array([_median(axis) for axis in points])
        prices = facts["log_price"][(facts["currency"] == currency) & ~np.isnan(facts["log_price"])]
        vector = facts["scale"] @ lines[:, FACT_BYTES:] / max(len(lines), 1)
        return cls(centre / np.linalg.norm(centre), _median(prices), vector.astype(np.float32))


class Destination(NamedTuple):
    market: Market
    # The log of the chance that the traveller turns to it, among the destinations.
    log_chance: float
    # How many were seen to, and its distance, or NaN.
    travellers: int
    km: float


class Atlas:
    def __init__(
        self, markets: Sequence[Market], snapshot: Snapshot, older: "Atlas | None"
    ) -> None:
        self.markets, self.trips = markets, Trips.kept_in(snapshot)
        known = older.typical if older else {}
        self.typical: dict[Market, Typical] = {}
        for one in markets:
            self.typical[one] = known.get(one) or Typical.of(one.arrays.lines[: one.size])
            pause()
        self._centres = np.array([typical.centre for typical in self.typical.values()])
        self._sizes = np.array([market.size for market in markets], float)
        numbers = {market.name: number for number, market in enumerate(markets)}
        self._learned = {name: number for number, name in enumerate(snapshot.market_rows)}
        # Markets that the export no longer has are counted in a spare place.
        self._numbers = np.array([numbers.get(name, len(markets)) for name in self._learned], int)
        # A cache around a method would make a cycle, and keep every market in memory after a swap.
        self._nearby_of: dict[tuple[Market, float], list[Destination]] = {}
        self._onward_of: dict[tuple[Market, float], list[Destination]] = {}

    def nearby(self, home: Market, reach: float) -> list[Destination]:
        if (home, reach) not in self._nearby_of:
            self._nearby_of[home, reach] = self._nearby(home, reach)
        return self._nearby_of[home, reach]

    def onward(self, home: Market, reach: float) -> list[Destination]:
        if (home, reach) not in self._onward_of:
            self._onward_of[home, reach] = self._onward(home, reach)
        return self._onward_of[home, reach]

    def _nearby(self, home: Market, reach: float) -> list[Destination]:
        km, spills = self._km_from(home), self._counts(self.trips.spills, home)
        appeal = np.sqrt(self._sizes) * np.exp(-4 * np.nan_to_num(km, nan=reach) / reach)
        return self._likeliest(home, spills, appeal * _near(km, spills, reach), km, MOST_NEARBY)

    def _onward(self, home: Market, reach: float) -> list[Destination]:
        """Anywhere but the neighbours, whose homes are substitutes for this trip."""
        km, spills = self._km_from(home), self._counts(self.trips.spills, home)
        moves = self._counts(self.trips.moves, home)
        appeal = self._tally(self.trips.moves) + _PRIOR * self._sizes / self._sizes.mean()
        offered = {one.market for one in self.nearby(home, reach)}
        appeal *= [market not in offered for market in self.markets]
        # Any other neighbour is a trip of its own only if more go on to it than weigh it.
        appeal *= ~_near(km, spills, reach) | (moves >= spills + OFTEN)
        return self._likeliest(home, moves, appeal, km, MOST_ONWARD)

    def _likeliest(
        self, home: Market, counts: Array, appeal: Array, km: Array, most: int
    ) -> list[Destination]:
        """A market with no appeal is left out."""
        appeal[self.markets.index(home)] = 0
        allowed = np.flatnonzero(appeal)
        odds = counts[allowed] + _PRIOR * appeal[allowed] / appeal.sum()
        best = np.argsort(-odds, kind="stable")[:most]
        return [
            Destination(self.markets[at], float(np.log(chance)), int(counts[at]), float(km[at]))
            for at, chance in zip(allowed[best], odds[best] / odds.sum(), strict=True)
        ]

    def _km_from(self, home: Market) -> Array:
        km: Array = EARTH_KM * np.arccos((self._centres @ self.typical[home].centre).clip(-1, 1))
        return km

    def _counts(self, flows: Array, home: Market) -> Array:
        return self._tally(flows[flows[:, 0] == self._learned.get(home.name, -1)])

    def _tally(self, flows: Array) -> Array:
        """How many arrive in each market."""
        return np.bincount(self._numbers[flows[:, 1]], flows[:, 2], len(self.markets) + 1)[:-1]


def _near(km: Array, spills: Array, reach: float) -> Array:
    """Within `reach` km. Where a place is unknown, sessions alone decide."""
    return np.asarray((km <= reach) | (np.isnan(km) & (spills >= OFTEN)))


def _median(values: Array) -> float:
    return float(np.sort(values)[len(values) // 2]) if len(values) else np.nan
