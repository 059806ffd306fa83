"""Hubness: some vectors are close to everything, and would fill every strip of their market."""

import numpy as np

from coview.core.parts import Array

NEIGHBOURS = 20
# A larger market is judged by an even sample of this size, so the cost grows only linearly.
MAX_SAMPLE = 4096
# Keeps a block of cosines within the processor's cache.
_BLOCK = 128


def market_hubness(market: Array) -> Array:
    """Each listing's mean cosine to its nearest neighbours among a market's unit vectors."""
    stride = _stride(market)
    places = np.arange(len(market))
    return _mean_of_nearest(
        market, market[::stride], np.where(places % stride, -1, places // stride)
    )


def hubness(vectors: Array, market: Array) -> Array:
    """The same measure for listings that are not among the market's vectors."""
    return _mean_of_nearest(vectors, market[:: _stride(market)], np.full(len(vectors), -1))


def _stride(market: Array) -> int:
    return max(1, -(-len(market) // MAX_SAMPLE))


def _mean_of_nearest(vectors: Array, sample: Array, own_places: Array) -> Array:
    """`own_places` says where each vector is in the sample, or -1. With no neighbour, 0."""
    means = np.zeros(len(vectors), np.float32)
    count = min(NEIGHBOURS, len(sample) - int((own_places >= 0).any()))
    if count < 1:
        return means
    columns = np.ascontiguousarray(sample.T, np.float32)
    for first in range(0, len(vectors), _BLOCK):
        block = slice(first, first + _BLOCK)
        cosines = vectors[block].astype(np.float32) @ columns
        sampled = np.flatnonzero(own_places[block] >= 0)
        cosines[sampled, own_places[block][sampled]] = -2
        cosines.partition(-count, axis=1)
        means[block] = cosines[:, -count:].mean(axis=1)
    return means
