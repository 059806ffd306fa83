"""The query tower: from the ordered views and the trip into the space of the listings' vectors.

Attention weighs each view, by its own facts and by how they compare with the whole session's.
The weighted views are then turned and shifted by the trip.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from coview.core.kernels.compile import kernel
from coview.core.model.session.features import DECAY, TRIP_INPUTS, VIEW_INPUTS
from coview.core.parts import Array

UNITS = 16
_LOG_DECAY = float(np.log(DECAY))


class QueryTower(NamedTuple):
    hidden: Array  # float32[VIEW_INPUTS + TRIP_INPUTS + 1, UNITS]; the last row is the bias
    attention: Array  # float32[UNITS + 1, UNITS]
    turn: Array  # float32[width + TRIP_INPUTS, width]

    @classmethod
    def blank(cls, width: int) -> "QueryTower":
        """Gives the mean of the views, each weighed by its age alone."""
        shapes = (
            (VIEW_INPUTS + TRIP_INPUTS + 1, UNITS),
            (UNITS + 1, UNITS),
            (width + TRIP_INPUTS, width),
        )
        return cls(*(np.zeros(shape, np.float32) for shape in shapes))


def forward(
    tower: QueryTower, vectors: Array, inputs: Array, trips: Array, xp: ModuleType = np
) -> tuple[Array, Array]:
    """For a batch: unit queries, and each view's share of attention. A zero vector is padding."""
    there = xp.any(vectors != 0, axis=2)
    shared = trips @ tower.hidden[VIEW_INPUTS:-1] + tower.hidden[-1]
    hidden = xp.maximum(inputs @ tower.hidden[:VIEW_INPUTS] + shared[:, None], 0)
    context = (hidden * there[..., None]).sum(axis=1) / there.sum(axis=1, keepdims=True)
    sought = context @ tower.attention[:-1] + tower.attention[-1]
    logits = (hidden * sought[:, None]).sum(axis=2) + _LOG_DECAY * xp.arange(there.shape[1])
    logits = xp.where(there, logits, -1e9)
    shares = xp.exp(logits - logits.max(axis=1, keepdims=True))
    shares = shares / shares.sum(axis=1, keepdims=True)
    pooled = (shares[..., None] * vectors).sum(axis=1)
    queries = pooled + xp.concatenate([pooled, trips], axis=1) @ tower.turn
    return queries / xp.sqrt((queries**2).sum(axis=1, keepdims=True) + 1e-12), shares


@kernel(fastmath=True)
def encode(tower: QueryTower, vectors: Array, inputs: Array, trip: Array) -> tuple[Array, Array]:
    """`forward` for one session, as the server runs it."""
    count, width, one = len(vectors), vectors.shape[1], np.ones(1, np.float32)
    hidden = np.zeros((count, UNITS), np.float32)
    context, sought = np.zeros(UNITS, np.float32), np.zeros(UNITS, np.float32)
    for age in range(count):
        _add_product(hidden[age], inputs[age], tower.hidden)
        _add_product(hidden[age], trip, tower.hidden[VIEW_INPUTS:])
        for unit in range(UNITS):
            hidden[age, unit] = max(hidden[age, unit] + tower.hidden[-1, unit], 0)
            context[unit] += hidden[age, unit] / count
    _add_product(sought, context, tower.attention)
    _add_product(sought, one, tower.attention[UNITS:])

    shares, highest, total = np.empty(count, np.float32), -1e30, 0.0
    for age in range(count):
        shares[age] = _LOG_DECAY * age
        for unit in range(UNITS):
            shares[age] += hidden[age, unit] * sought[unit]
        highest = max(highest, shares[age])
    for age in range(count):
        shares[age] = np.exp(shares[age] - highest)
        total += shares[age]
    for age in range(count):
        shares[age] /= total

    pooled, query, squares = np.zeros(width, np.float32), np.zeros(width, np.float32), 1e-12
    _add_product(pooled, shares, vectors)
    _add_product(query, pooled, tower.turn)
    _add_product(query, trip, tower.turn[width:])
    for axis in range(width):
        query[axis] += pooled[axis]
        squares += query[axis] ** 2
    for axis in range(width):
        query[axis] /= np.sqrt(squares)
    return query, shares


@kernel(fastmath=True)
def _add_product(total: Array, vector: Array, matrix: Array) -> None:
    """Adds `vector @ matrix[: len(vector)]`."""
    for line in range(len(vector)):
        factor = vector[line]
        for axis in range(len(total)):
            total[axis] += factor * matrix[line, axis]
