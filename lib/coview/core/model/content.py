"""Everything in a snapshot that turns a listing's attributes into a vector."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.model.attributes import AttributeProjection, MarketNorms, from_attributes
from coview.core.model.blend import mix, unit
from coview.core.model.features import Features, Field, in_chunks
from coview.core.model.peers import Contributions, Peers, peer_signals
from coview.core.model.tower import ContentTower, TowerInputs, forward
from coview.core.parts import Array, Part

# The tower knows a market only through its viewed listings. Until they weigh this much,
# attributes alone make up the rest.
_KNOWN_MARKET = 8.0
_GROUPS: dict[str, Any] = {
    "markets": MarketNorms,
    "attributes": AttributeProjection,
    "peers": Peers,
    "tower": ContentTower,
}


class Content(NamedTuple):
    width: int
    markets: MarketNorms
    attributes: AttributeProjection
    peers: Peers | None = None  # None with no sessions
    tower: ContentTower | None = None  # None where listings have nothing but a market

    def vectors(
        self, listings: pa.Table, embeddings: Array | None = None, own: Contributions | None = None
    ) -> Array:
        """Unit vectors, float32[listings, width]. Each depends on its own listing alone."""
        vectors = np.empty((listings.num_rows, self.width), np.float32)
        for rows, features in in_chunks(listings, embeddings):
            vectors[rows] = self._vectors(
                features, own and Contributions(*(part[rows] for part in own))
            )
        return vectors

    def _vectors(self, features: Features, own: Contributions | None) -> Array:
        if self.peers is None:
            return from_attributes(self.markets, self.attributes, features, self.width)
        signals = peer_signals(self.peers, features, own)
        learned = signals.pulls[:, Field.MARKET]
        if self.tower is not None:
            inputs = TowerInputs.of(features, signals, self.markets, len(self.tower.embeddings))
            learned = forward(self.tower, inputs)
        learned = unit(learned)
        known = np.minimum(np.expm1(signals.support[:, Field.MARKET]) / _KNOWN_MARKET, 1)
        if known.min() == 1 and learned.any(axis=1).all():
            return learned
        alone = from_attributes(self.markets, self.attributes, features, self.width)
        return mix(learned, alone, known)

    def to_parts(self) -> dict[str, Part]:
        return {
            f"{name}_{field}": part
            for name in _GROUPS
            if (group := getattr(self, name))
            for field, part in group._asdict().items()
        }

    @classmethod
    def from_parts(cls, parts: dict[str, Part], width: int) -> "Content":
        if not parts:
            return cls(width, MarketNorms.none(), AttributeProjection.unfitted(width))
        groups = {
            name: group(*(parts[f"{name}_{field}"] for field in group._fields))
            for name, group in _GROUPS.items()
            if f"{name}_{group._fields[0]}" in parts
        }
        return cls(width, **groups)
