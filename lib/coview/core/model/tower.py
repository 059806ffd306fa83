"""The content tower: from what is known at creation into the space that sessions taught."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from coview.core.model.attributes import MarketNorms, coordinates
from coview.core.model.features import Features
from coview.core.model.peers import PeerSignals
from coview.core.parts import Array


class ContentTower(NamedTuple):
    hidden: Array  # float32[inputs, units]
    hidden_bias: Array
    gates: Array  # float32[units, fields]
    gate_bias: Array
    offsets: Array  # float32[units, width]
    embeddings: Array  # float32[any, width]


class TowerInputs(NamedTuple):
    """Zero always means unknown, so training can drop any feature as the world does."""

    pulls: Array
    support: Array
    tokens: Array
    numbers: Array  # float32[listings, any]
    embeddings: Array

    @classmethod
    def of(
        cls, features: Features, signals: PeerSignals, markets: MarketNorms, embedding_width: int
    ) -> "TowerInputs":
        known = features.numbers
        terms = np.array([2 * known.instant_bookable - 1, (known.host_year - 2020) / 5]).T
        numbers = np.hstack([coordinates(markets, features) / 2, np.nan_to_num(terms).clip(-3, 3)])
        embeddings = features.embeddings
        if not embeddings.shape[1]:
            embeddings = np.zeros((len(numbers), embedding_width), np.float32)
        return cls(*signals, numbers.astype(np.float32), embeddings)


def forward(tower: ContentTower, inputs: TowerInputs, xp: ModuleType = np) -> Array:
    """Vectors, not yet of unit length. `xp` is numpy to serve and jax.numpy to train."""
    strengths = xp.sqrt(xp.einsum("nfw,nfw->nf", inputs.pulls, inputs.pulls))
    seen = [inputs.support / 3, inputs.tokens / 2, 2 * strengths, inputs.numbers, inputs.embeddings]
    hidden = xp.maximum(xp.concatenate(seen, axis=1) @ tower.hidden + tower.hidden_bias, 0)
    gates = hidden @ tower.gates + tower.gate_bias
    pulled = xp.einsum("nf,nfw->nw", gates, inputs.pulls)
    vectors: Array = pulled + hidden @ tower.offsets + inputs.embeddings @ tower.embeddings
    return vectors
