"""Fills the table of peers from the behavioural vectors."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from coview.core.model.features import CHUNK, in_chunks
from coview.core.model.peers import FIELDS, Contributions, Peers
from coview.core.model.snapshot import market_starts
from coview.core.parts import Array

# Bounds the table in a snapshot, at 76 bytes a key for the default width. The heaviest stay.
MAX_KEYS = 1_500_000
# A listing seen in this many sessions is half a peer.
_HALF_PEER = 8


def contributions_of(vectors: Array, sessions: Array) -> Contributions:
    """`vectors` must be zero where there are no sessions."""
    return Contributions(vectors, (sessions / (sessions + _HALF_PEER)).astype(np.float32))


def gather_peers(listings: pa.Table, embeddings: Array | None, own: Contributions) -> Peers:
    tables = []
    for markets in _whole_markets(listings):
        vectors, weights = own.vectors[markets], own.weights[markets]
        found_keys, found_sums = [], []
        embedded = None if embeddings is None else embeddings[markets]
        for rows, features in in_chunks(listings[markets], embedded):
            bags, keys = features.bags(FIELDS, by_market=True)
            ones = np.ones((len(features.ids), 1), np.float32)
            weighted = np.hstack([vectors[rows], ones]) * weights[rows, None]
            sums = bags.T @ np.tile(weighted, (len(FIELDS), 1))
            found_keys.append(keys[sums[:, -1] > 0])
            found_sums.append(sums[sums[:, -1] > 0])
        limit = MAX_KEYS * len(weights) // listings.num_rows
        tables.append(_heaviest(np.concatenate(found_keys), np.concatenate(found_sums), limit))
    keys, means, totals = map(np.concatenate, zip(*tables, strict=True))
    order = np.argsort(keys)
    return Peers(keys[order], means[order], totals[order])


def _whole_markets(listings: pa.Table) -> Iterator[slice]:
    """Runs of about a chunk that split no market, so that no two have a key in common."""
    starts = market_starts(listings)
    cuts = starts[np.searchsorted(starts, np.arange(0, starts[-1], CHUNK), side="right") - 1]
    return (slice(*ends) for ends in pairwise(np.unique([*cuts, starts[-1]]).tolist()))


def _heaviest(keys: Array, sums: Array, limit: int) -> Peers:
    """`sums` has a last column of weights, and may have several rows for a key."""
    distinct, places = np.unique(keys, return_inverse=True)
    ones = np.ones(len(keys), np.float32)
    sums = csr_array((ones, (places, np.arange(len(keys)))), (len(distinct), len(keys))) @ sums
    kept = np.argsort(-sums[:, -1], kind="stable")[: max(limit, 1024)]
    weights = sums[kept, -1]
    return Peers(distinct[kept], (sums[kept, :-1] / weights[:, None]).astype(np.float16), weights)
