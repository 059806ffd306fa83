"""A visitor's interests: a pure replay of their history, in time order."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from coview.core.feed.space import Space
from coview.core.feed.state import DAY, TENTHS
from coview.core.index.columns import Columns
from coview.core.index.index import Index
from coview.core.index.layout import FACT_BYTES
from coview.core.index.market import Market
from coview.core.index.scan import vector_of
from coview.core.kernels.compile import kernel
from coview.core.model.snapshot import padded_width
from coview.core.parts import Array

MAX_INTERESTS = 6
DAILY_DECAY = 0.97
VANISHES = 0.05
WEIGHTS = {kind: tenths / 10 for kind, tenths in TENTHS.items()} | {"dislike": -0.5}
_VIEW = WEIGHTS["view"]
_NONE = -1
# What a visitor is browsing today is doubled so many times, and half as many every few days.
_DOUBLINGS, _HALVING_DAYS = 16, 5


class History(NamedTuple):
    """Oldest first, and only the listings that the index knows."""

    listing_ids: list[str]
    markets: list[str]
    vectors: Array  # float32[listings, padded width]
    weights: Array  # float64
    ages: Array  # int64, in days


class InterestClusters(NamedTuple):
    """The weightiest first."""

    centroids: Array  # float32[clusters, padded width], of unit length
    weights: Array
    # For each, the places in the history that it is made of, the weightiest first.
    members: list[list[int]]


def vectors_of(market: Market, rows: Array) -> Array:
    return _vectors_of(market.columns, rows)


def history_of(index: Index, strongest: Mapping[str, tuple[int, str]], today: int) -> History:
    ordered = sorted((time, listing_id, kind) for listing_id, (time, kind) in strongest.items())
    width = padded_width(index.snapshot.vectors.shape[1])
    vectors, markets = np.zeros((len(ordered), width), np.float32), {}
    for market, (places, rows) in index.locate([entry[1] for entry in ordered]).items():
        vectors[places] = vectors_of(market, rows)
        markets.update(dict.fromkeys(places.tolist(), market.name))
    known = sorted(markets)
    return History(
        [ordered[place][1] for place in known],
        [markets[place] for place in known],
        vectors[known],
        np.array([WEIGHTS[ordered[place][2]] for place in known], np.float64),
        np.array([max(today - ordered[place][0] // DAY, 0) for place in known], np.int64),
    )


def cluster(history: History, space: Space) -> InterestClusters:
    centroids, weights, owners = _replay(
        history.vectors, history.weights, history.ages, space.merge, space.ceiling
    )
    strengths, slots = history.weights.tolist(), owners.tolist()
    left = (history.weights * DAILY_DECAY**history.ages).tolist()
    members: dict[int, list[int]] = {}
    for place in sorted(range(len(left)), key=left.__getitem__)[::-1]:
        if slots[place] != _NONE:
            members.setdefault(slots[place], []).append(place)
    # One view may be a slip of the finger, and counts only for a visitor who has nothing more.
    meant = [slot for slot, own in members.items() if len(own) > 1 or strengths[own[0]] > _VIEW]
    order = sorted(meant or members, key=(-weights).tolist().__getitem__)
    return InterestClusters(
        centroids.take(order, 0), weights.take(order), [members[x] for x in order]
    )


def attention(history: History, clusters: InterestClusters) -> Array:
    """What multiplies each cluster's weight in the lanes: 1 for the one touched last.

    Recent views mean that a trip is being planned, and the next visit is mostly about that trip.
    Saves alone say no such thing, so no cluster counts as fresher than the last view.
    """
    ages = history.ages.tolist()
    browsed = min(history.ages[history.weights == _VIEW].tolist(), default=math.inf)
    idle = [max(ages[max(own)], browsed) for own in clusters.members]
    doublings = [_DOUBLINGS * 0.5 ** (days / _HALVING_DAYS) for days in idle]
    most = max(doublings, default=0)
    return np.array([2 ** (own - most) for own in doublings])


@kernel()
def _vectors_of(columns: Columns, rows: Array) -> Array:
    vectors = np.empty((len(rows), columns.lines.shape[1] - FACT_BYTES), np.float32)
    for place, row in enumerate(rows):
        for axis, value in enumerate(vector_of(columns, np.int64(row))):  # type: ignore[arg-type]
            vectors[place, axis] = value
    return vectors


@kernel()
def _replay(
    vectors: Array, strengths: Array, ages: Array, merge: float, ceiling: float
) -> tuple[Array, Array, Array]:
    """Slots of centroids and weights, where 0 is free, and each interaction's slot."""
    # One slot to spare, which a newcomer takes before it is settled who must go.
    centroids = np.zeros((MAX_INTERESTS + 1, vectors.shape[1]), np.float32)
    weights, owners = np.zeros(MAX_INTERESTS + 1), np.full(len(vectors), _NONE)
    for place in range(len(vectors)):
        vector, strength = vectors[place], strengths[place]
        slot, distance = _nearest(centroids, weights, vector, np.int64(0))  # type: ignore[arg-type]
        if distance <= merge and strength < 0:
            weights[slot] = max(weights[slot] + strength, VANISHES / 2)
        elif distance <= merge:
            _absorb(centroids, weights, slot, vector, strength)
            owners[place] = slot
        elif strength > 0:
            slot = owners[place] = _weakest(weights, np.int64(0))  # type: ignore[arg-type]
            _absorb(centroids, weights, slot, vector, strength)
            if weights[_weakest(weights, slot)] > 0:
                _make_room(centroids, weights, owners, slot, ceiling)
        days = ages[place] - (ages[place + 1] if place + 1 < len(ages) else 0)
        for slot in range(len(weights)):
            if weights[slot] > 0:
                weights[slot] *= DAILY_DECAY**days
                if weights[slot] < VANISHES:
                    _close(weights, owners, slot, np.int64(_NONE))  # type: ignore[arg-type]
    return centroids, weights, owners


@kernel()
def _make_room(centroids: Array, weights: Array, owners: Array, new: int, ceiling: float) -> None:
    """Two interests that offer the same homes become one, before more than a view is given up."""
    kept, joined, closest = 0, 0, np.inf
    for slot in range(len(weights)):
        other, distance = _nearest(centroids, weights, centroids[slot], slot + 1)
        if distance < closest:
            kept, joined, closest = slot, other, distance
    weakest = _weakest(weights, new)
    if closest <= ceiling and weights[weakest] > _VIEW:
        _absorb(centroids, weights, kept, centroids[joined], weights[joined])
        _close(weights, owners, joined, kept)
    else:
        _close(weights, owners, weakest, np.int64(_NONE))  # type: ignore[arg-type]


@kernel(fastmath={"reassoc"})
def _nearest(centroids: Array, weights: Array, vector: Array, first: int) -> tuple[int, float]:
    nearest, least = 0, np.inf
    for slot in range(first, len(weights)):
        distance = 1.0
        for axis in range(len(vector)):
            distance -= centroids[slot, axis] * vector[axis]
        if weights[slot] > 0 and distance < least:
            nearest, least = slot, distance
    return nearest, least


@kernel()
def _weakest(weights: Array, on_a_tie: int) -> int:
    weakest = on_a_tie
    for slot in range(len(weights)):
        if weights[slot] < weights[weakest]:
            weakest = slot
    return weakest


@kernel()
def _absorb(centroids: Array, weights: Array, slot: int, vector: Array, weight: float) -> None:
    centroid, squares = centroids[slot], 1e-30
    for axis in range(len(vector)):
        centroid[axis] = weights[slot] * centroid[axis] + weight * vector[axis]
        squares += centroid[axis] ** 2
    for axis in range(len(vector)):
        centroid[axis] /= np.sqrt(squares)
    weights[slot] += weight


@kernel()
def _close(weights: Array, owners: Array, slot: int, heir: int) -> None:
    weights[slot] = 0
    for place in range(len(owners)):
        if owners[place] == slot:
            owners[place] = heir
