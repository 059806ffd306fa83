"""What feeds work out once for an index, most of it only when a market is first asked for."""

from functools import cached_property

import numpy as np

from coview.core.feed.replays import Interests, Replays
from coview.core.feed.space import Space
from coview.core.feed.tags import Tags
from coview.core.index.ids import MISSING
from coview.core.index.index import Index
from coview.core.index.market import Market
from coview.core.parts import Array

# With no market named, an interest scans its own listings' markets and then those most like it,
# until it has this many markets or listings.
OWN_MARKETS = 3
MOST_MARKETS = 8
ENOUGH_LISTINGS = 30_000


class FeedCache:
    def __init__(self, index: Index) -> None:
        self.index, self.space, self.tags = index, Space.of(index.snapshot), Tags(index)
        self.replays = Replays(index, self.space, self.tags)
        known = set(index.market_names())
        names = index.snapshot.market_rows
        self._names = [name for name in names if name in known]
        self._means = self.space.markets[np.array([name in known for name in names], bool)]
        self._prominence: dict[str, Array] = {}

    @cached_property
    def currencies(self) -> set[str | None]:
        markets = map(self.index.market, self.index.market_names())
        return {currency for market in markets for currency in market.currencies}

    def sessions(self, market: Market, rows: Array) -> Array:
        """How many sessions of the build saw each of some rows."""
        learned = np.full(len(rows), MISSING)
        exported = rows < market.profile.exported
        learned[exported] = self.index.links.snapshot_rows[market.profile.first + rows[exported]]
        sessions = np.zeros(len(rows), np.int64)
        sessions[learned != MISSING] = self.index.snapshot.sessions[learned[learned != MISSING]]
        return sessions

    def prominence(self, market: Market) -> Array:
        """uint8: each row's percentile of popularity in its market. Ties share their middle."""
        if market.name not in self._prominence:
            sessions = self.sessions(market, np.arange(market.profile.exported))
            counts = np.bincount(sessions)
            percentiles = 100 * (counts.cumsum() - counts / 2) / max(len(sessions), 1)
            self._prominence[market.name] = np.ceil(percentiles).astype(np.uint8)[sessions]
        return self._prominence[market.name]

    def markets_for(self, interests: Interests) -> dict[Market, list[int]]:
        """The markets worth scanning, each with the interests that want it."""
        cosines = interests.centroids[:, : self._means.shape[1]] @ self._means.T
        alike = np.argsort(-cosines, axis=1, kind="stable")[:, :MOST_MARKETS].tolist()
        wanted: dict[Market, list[int]] = {}
        for interest, taste in enumerate(interests.tastes):
            own, listings = taste.markets[:OWN_MARKETS], 0
            names = dict.fromkeys(own + [self._names[at] for at in alike[interest]])
            for name in list(names)[:MOST_MARKETS]:
                if listings >= ENOUGH_LISTINGS and name not in own:
                    break
                market = self.index.market(name)
                wanted.setdefault(market, []).append(interest)
                listings += market.profile.exported
        return wanted
