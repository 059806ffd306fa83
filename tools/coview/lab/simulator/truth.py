"""What only the simulator knows. For grading: nothing that is graded may read it."""

from collections.abc import Sequence

import numpy as np

from coview.core.parts import Array
from coview.lab.simulator.browsing import VISIT, appeal
from coview.lab.simulator.homes import Homes
from coview.lab.simulator.listings import FIRST_ID, listing_ids
from coview.lab.simulator.markets import Markets
from coview.lab.simulator.travellers import Travellers

_WHIMS = 4


class Truth:
    def __init__(self, markets: Markets, homes: Homes, travellers: Travellers) -> None:
        self._markets, self._homes, self._travellers = markets, homes, travellers
        self._rows = np.argsort(homes.numbers).astype(np.int32)

    def rows(self, ids: Sequence[str]) -> Array:
        return np.asarray(self._rows[[int(listing_id) - FIRST_ID for listing_id in ids]])

    def traits(self, ids: Sequence[str]) -> Array:
        """Each listing's place in the space of tastes. The last three show in no attribute."""
        return np.asarray(self._homes.traits[self.rows(ids)])

    def substitutes(self, anchor_id: str, count: int = 10) -> list[str]:
        """The best other homes of its market for travellers who find the anchor ideal."""
        homes, (anchor,) = self._homes, self.rows([anchor_id])
        home, fans = homes.facts[anchor], np.zeros(_WHIMS, VISIT)
        fans["ideal"] = fans["last_stay"] = anchor
        fans["x"], fans["y"], fans["budget"] = home["x"], home["y"], home["price"]
        fans["guests"], fans["whim"] = np.ceil(0.75 * home["capacity"]), np.arange(_WHIMS) << 32
        rows = np.arange(*np.searchsorted(homes.market, homes.market[anchor] + np.arange(2)))
        rows = rows[homes.original[rows] != homes.original[anchor]]
        liking = [sum(appeal(homes.facts, homes.traits, fan, row) for fan in fans) for row in rows]
        return self._ids(rows[np.argsort(liking)[::-1][:count]])

    def tastes(self, visitor_id: str) -> list[str]:
        """For each of a visitor's distinct tastes, the listing that is their ideal."""
        return self._ids(np.unique(self._travellers.tastes[int(visitor_id)]))

    def is_crawler(self, visitor_id: str) -> bool:
        return int(visitor_id) >= self._travellers.count

    def twins(self, listing_id: str) -> list[str]:
        (row,), original = self.rows([listing_id]), self._homes.original
        rows = np.arange(*np.searchsorted(original, original[row] + np.arange(2)))
        return self._ids(rows[rows != row])

    def new_listings(self) -> list[str]:
        return self._ids(np.flatnonzero(self._homes.new))

    def neighbour(self, market: str) -> str:
        """The market that this one's searches spill into."""
        names = self._markets.names
        return names[int(self._markets.neighbour[names.index(market)])]

    def _ids(self, rows: Array) -> list[str]:
        return list(listing_ids(self._homes, rows).to_pylist())
