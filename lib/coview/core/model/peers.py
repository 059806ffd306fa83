"""Where a listing's peers lie: the viewed listings of its market that share a token with it.

Each market arranges its homes in its own way, so "dear" or "near the lake" points in another
direction in each. A table of means holds those directions for any number of markets, and leaves
the tower only to learn how far to trust each.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from coview.core.model.features import Features, Field, look_up
from coview.core.parts import Array

FIELDS = tuple(Field)
# A token's mean counts for half when its peers weigh this much.
_PRIOR = 1.0


class Peers(NamedTuple):
    keys: Array  # uint64, ascending: a market, a field and a token
    means: Array  # float16[keys, width]: of the behavioural vectors
    weights: Array  # float32[keys]: their total weight, under one for each listing


class PeerSignals(NamedTuple):
    """For each listing and field. A field with no token or no peer is all zeros."""

    # float32[listings, fields, width]: the market's mean, then each field's pull away from it.
    pulls: Array
    support: Array  # float32[listings, fields]: ln(1 + the peers' weight), averaged over tokens
    tokens: Array  # float32[listings, fields]: ln(1 + their number)


class Contributions(NamedTuple):
    """What listings themselves put into the table."""

    vectors: Array
    weights: Array


def peer_signals(peers: Peers, features: Features, own: Contributions | None = None) -> PeerSignals:
    """With `own`, each listing is left out of its peers, and so is judged as a new one would be."""
    count, width = len(features.ids), peers.means.shape[1]
    bags, keys = features.bags(FIELDS, by_market=True)
    sizes = np.diff(bags.indptr)
    slots = np.repeat(np.arange(len(sizes)), sizes)
    totals = look_up(peers.keys, peers.weights, keys)
    others = totals[bags.indices]
    if own is not None:
        others -= np.repeat(np.tile(own.weights, len(FIELDS)), sizes)
    others[others < 1e-3] = 0
    shares = (others > 0) / (others + np.float32(_PRIOR))

    def by_field(values: Array) -> Array:
        sums = np.bincount(slots, values, len(sizes)).astype(np.float32)
        return sums.reshape(len(FIELDS), count, 1)

    sums = look_up(peers.keys, peers.means, keys) * totals[:, None]
    pulls = csr_array((shares, bags.indices, bags.indptr), bags.shape) @ sums
    pulls = pulls.reshape(len(FIELDS), count, width)
    if own is not None:
        pulls -= by_field(shares) * (own.vectors * own.weights[:, None])
    trust = by_field(shares * others)
    pulls[Field.MARKET] /= np.maximum(trust[Field.MARKET], 1e-9)
    pulls[1:] -= trust[1:] * pulls[Field.MARKET]
    tokens = by_field(others > 0)
    pulls /= np.sqrt(np.maximum(tokens, 1))
    support = by_field(np.log1p(others)) / np.maximum(tokens, 1)
    return PeerSignals(pulls.transpose(1, 0, 2), support[..., 0].T, np.log1p(tokens[..., 0].T))
