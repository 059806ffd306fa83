"""Everything in a snapshot that turns a listing's attributes into a vector."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.model.attributes import Attributes, Markets, from_attributes
from coview.core.model.features import in_chunks
from coview.core.parts import Array, Part


class Content(NamedTuple):
    width: int
    markets: Markets
    attributes: Attributes

    def vectors(self, listings: pa.Table, embeddings: Array | None = None) -> Array:
        """Unit vectors, float32[listings, width]. Each depends on its own listing alone."""
        vectors = np.empty((listings.num_rows, self.width), np.float32)
        for rows, features in in_chunks(listings, embeddings):
            vectors[rows] = from_attributes(self.markets, self.attributes, features, self.width)
        return vectors

    def to_parts(self) -> dict[str, Part]:
        groups = {"markets": self.markets._asdict(), "attributes": self.attributes._asdict()}
        return {f"{g}_{name}": part for g, parts in groups.items() for name, part in parts.items()}

    @classmethod
    def from_parts(cls, parts: dict[str, Part], width: int) -> "Content":
        if not parts:
            return cls(width, Markets.none(), Attributes.unfitted(width))
        return cls(
            width,
            Markets(*(parts[f"markets_{name}"] for name in Markets._fields)),
            Attributes(*(parts[f"attributes_{name}"] for name in Attributes._fields)),
        )
