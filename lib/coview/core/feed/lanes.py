"""Lanes: which interest's candidate takes each slot of a feed."""

from typing import NamedTuple

import numpy as np

from coview.core.feed.candidates import NEAREST
from coview.core.feed.fatigue import SHOWN_BEFORE
from coview.core.index.scan import best
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import count_bits
from coview.core.parts import Array

LANES = ("best", "hidden_gem", "discover")
BEST, GEM, DISCOVER = range(len(LANES))
SLOTS = (BEST, BEST, BEST, GEM, BEST, BEST, DISCOVER, BEST, GEM, BEST)
GEMS_STOP_AT = 65
# The best lane's slots from each of the first ten on.
_BEST_LEFT = tuple(SLOTS[slot:].count(BEST) for slot in range(len(SLOTS)))
_EVERY = -1

# One value for each lane.
_RANK_DECAY = (0.5, 0.75, 1.0)
_JITTER = (0.0, 0.15, 0.3)
_COMPANIONS = (0.5, 0.5, 0.7)
# Scaling takes a cluster's last candidate to 0, where no multiplier could tell it from the rest.
_LEAST = 0.01
_GONE = -1.0


class LaneInputs(NamedTuple):
    """Sorted int32 clusters of twins, and the generation's seed."""

    out: Array
    shown_before: Array
    # Once for each companion who saved it.
    companions_saved: Array
    seed: int


@kernel()
def occurrences(clusters: Array, cluster: int) -> int:
    low, high = 0, len(clusters)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if clusters[middle] < cluster else (low, middle)
    while high < len(clusters) and clusters[high] == cluster:
        high += 1
    return high - low


@kernel()
def luck(seed: int, mark: int) -> float:
    """From 0 to 1, and always the same for a seed and a listing."""
    value = (np.uint64(seed) ^ np.uint64(mark)) * np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ value >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return (value >> np.uint64(40)) / 2.0**24


@kernel()
def deal(
    candidates: Array, weights: Array, inputs: LaneInputs, count: int
) -> tuple[Array, Array, Array]:
    """A generation's first cards: their places among the candidates, their lanes and scores.

    Every interest has a card among the first ten, however light it is. A slot whose own lane has
    run out goes to the first lane that has not.
    """
    shape = len(LANES), len(weights)
    places, merits = np.empty((*shape, NEAREST), np.int32), np.full((*shape, NEAREST), _GONE)
    # Each lane's next candidate in each cluster, and the logarithm of what multiplies its merit.
    heads, factors = np.empty(shape, np.int64), np.empty(shape)
    # A bit for each interest that has offers and no card yet.
    waiting = 0
    for interest in range(len(weights)):
        nearest, ring = _offered(candidates, interest)
        for lane in range(len(LANES)):
            offers = ring if lane == DISCOVER else nearest
            _judge(candidates, offers, lane, inputs, places[lane, interest], merits[lane, interest])
            heads[lane, interest] = _head(merits[lane, interest])
            factors[lane, interest] = np.log(weights[interest])
        waiting |= (len(nearest) > 0) << interest

    dealt, lanes = np.empty(count, np.int32), np.empty(count, np.int32)
    scores, clusters, filled = np.empty(count), np.empty(count, np.int32), 0
    while filled < count:
        lane, among = SLOTS[filled % len(SLOTS)], _EVERY
        owed = count_bits(np.uint64(waiting))
        if lane == BEST and filled < len(SLOTS) and owed >= _BEST_LEFT[filled]:
            among = waiting
        interest, merit = _leader(merits[lane], heads[lane], factors[lane], among)
        for other in range(len(LANES)):
            if interest < 0:
                lane, among = other, _EVERY
                interest, merit = _leader(merits[lane], heads[lane], factors[lane], among)
        if interest < 0:
            break
        place = places[lane, interest, heads[lane, interest]]
        merits[lane, interest, heads[lane, interest]] = _GONE
        heads[lane, interest] = _head(merits[lane, interest])
        cluster = candidates[place].cluster
        repeats = occurrences(inputs.out, cluster)
        for earlier in range(filled):
            repeats += clusters[earlier] == cluster
        if not repeats:
            dealt[filled], lanes[filled], scores[filled] = place, lane, np.exp(merit)
            clusters[filled] = cluster
            factors[lane, interest] += np.log(_RANK_DECAY[lane])
            waiting &= ~(1 << interest)
            filled += 1
    return dealt[:filled], lanes[:filled], scores[:filled]


@kernel()
def _offered(candidates: Array, interest: int) -> tuple[Array, Array]:
    """The places of an interest's nearest candidates, and of the ring around them."""
    own, cosines = np.empty(len(candidates), np.int32), np.empty(len(candidates), np.float32)
    count = 0
    for place in range(len(candidates)):
        own[count], cosines[count] = place, candidates[place].cosine
        count += candidates[place].interest == interest
    own, cosines, most = own[:count], cosines[:count], min(count, NEAREST)
    order = np.empty(count, np.int32)
    for place in range(count):
        order[place] = place
    nearest = best(order, cosines, most).rows
    for number, place in enumerate(nearest):
        nearest[number], cosines[place] = own[place], -2
    return nearest, best(own, cosines, min(count - most, NEAREST)).rows


@kernel()
def _judge(
    candidates: Array, offers: Array, lane: int, inputs: LaneInputs, places: Array, merits: Array
) -> None:
    low, high, least, most = 2.0, -2.0, 255.0, 0.0
    for place in offers:
        one = candidates[place]
        low, high = min(low, one.cosine), max(high, one.cosine)
        least, most = min(least, one.prominence), max(most, one.prominence)
    for number, place in enumerate(offers):
        one, places[number] = candidates[place], place
        merit = (one.cosine - low) / (high - low) if high > low else 1.0
        prominence = (one.prominence - least) / (most - least) if most > least else 0.5
        if lane == GEM and one.prominence > GEMS_STOP_AT:
            continue
        if lane != DISCOVER:
            merit = (2 * merit + (prominence if lane == BEST else 1 - prominence)) / 3
        merit = max(merit, _LEAST) * (1 + _JITTER[lane] * (2 * luck(inputs.seed, one.mark) - 1))
        if occurrences(inputs.shown_before, one.cluster):
            merit *= SHOWN_BEFORE
        companions = occurrences(inputs.companions_saved, one.cluster)
        if companions:
            merit *= 1 + _COMPANIONS[lane] * np.log(1.0 + companions)
        merits[number] = merit


@kernel()
def _head(merits: Array) -> int:
    head, highest = 0, merits[0]
    for place in range(len(merits)):
        if merits[place] > highest:
            head, highest = place, merits[place]
    return head


@kernel()
def _leader(merits: Array, heads: Array, factors: Array, among: int) -> tuple[int, float]:
    """Of the interests with a bit in `among`: whose next scores highest, or -1, and its log."""
    leader, highest = -1, -np.inf
    for interest in range(len(heads)):
        merit = merits[interest, heads[interest]]
        if among >> interest & 1 and merit > 0 and np.log(merit) + factors[interest] > highest:
            leader, highest = interest, np.log(merit) + factors[interest]
    return leader, highest
