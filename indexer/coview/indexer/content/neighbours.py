"""The baseline for cold listings: the mean of their nearest viewed neighbours by attributes."""

import numpy as np
import pyarrow as pa

from coview.core.model.blend import unit
from coview.core.model.features import groups, hashed
from coview.core.parts import Array
from coview.indexer.content.attributes import attribute_vectors
from coview.indexer.workers import one_blas_thread

NEIGHBOURS = 10
# In a larger market only the most viewed are neighbours, so the cost grows only linearly.
_MAX_VIEWED = 20_000
_BLOCK = 256


@one_blas_thread()
def attribute_neighbours(listings: pa.Table, vectors: Array, sessions: Array) -> Array:
    """`vectors` as float32, with the rows of the listings that no session saw replaced.

    In a market where nothing was viewed, they come from attributes alone.
    """
    attributes = attribute_vectors(listings, vectors.shape[1])
    placed = np.where(sessions[:, None] > 0, vectors, attributes).astype(np.float32)
    for rows in groups(hashed(listings["market"]))[1]:
        cold, viewed = rows[sessions[rows] == 0], rows[sessions[rows] > 0]
        viewed = viewed[np.argsort(-sessions[viewed], kind="stable")[:_MAX_VIEWED]]
        count = min(NEIGHBOURS, len(viewed))
        columns = attributes[viewed].T
        for first in range(0, len(cold) if count else 0, _BLOCK):
            block = cold[first : first + _BLOCK]
            nearest = np.argpartition(attributes[block] @ columns, -count, axis=1)[:, -count:]
            means = unit(placed[viewed[nearest]].mean(axis=1))
            placed[block] = np.where(means.any(axis=1, keepdims=True), means, attributes[block])
    return placed
