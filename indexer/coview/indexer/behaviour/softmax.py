"""Sampled softmax over cosines: each view is predicted from the views around it.

One table serves both sides, and its rows stay at unit length. A run of targets from one
neighbourhood shares its negatives, which are fetched, moved and normalised once for the run.
"""

from typing import NamedTuple

import numpy as np

from coview.core.kernels.casts import int64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import borrowed, prefetch
from coview.core.kernels.vectors import (
    aligned_zeros,
    as_vectors,
    dot,
    load,
    prefetch_vector,
    store,
    unit,
    zero,
)
from coview.core.parts import Array
from coview.indexer.behaviour.neighbourhoods import Neighbourhoods
from coview.indexer.behaviour.sampler import Sampler, draw_row
from coview.indexer.sessions.sessions import BOOKING_REACH

WINDOW = 10
# Of the negatives, so many are from the target's neighbourhood, and from anywhere in its market.
NEGATIVES, NEAR, LOCAL = 48, 24, 12
RATE = 0.02
# Logits are this many cosines.
SCALE = np.float32(13)
# The weight of a view in the query, by its distance from the target.
DECAY = np.float32(0.8) ** (np.arange(WINDOW + 1, dtype=np.float32) - 1).clip(min=0)
# A logit starts from this much of the listing's log popularity, which vectors need not then hold.
POPULARITY = 0.7
MAX_RUN = 16

_ONE = np.float32(1)


class Negatives(NamedTuple):
    """Where negatives come from, and how the logits make up for that."""

    sampler: Sampler
    neighbourhoods: Neighbourhoods
    # How many come from the target's neighbourhood, and how many from the whole of its market.
    near: int
    local: int
    # float32[listings]: added to each listing's logit.
    biases: Array
    # float32[neighbourhoods, 3]: added too, to a listing from another market, from another
    # neighbourhood of the target's market, and from the target's neighbourhood.
    place_biases: Array

    @classmethod
    def of(
        cls,
        sampler: Sampler,
        neighbourhoods: Neighbourhoods,
        counts: Array,
        from_market: bool,
        correction: float,
    ) -> "Negatives":
        """The logQ correction takes off the log of how often a listing is drawn.

        Without it a listing is pushed away from everything merely for being drawn often.
        """
        near, local = (NEAR, LOCAL) if from_market else (0, 0)
        own = neighbourhoods.sampler
        markets = sampler.markets[neighbourhoods.members[own.market_starts[:-1]]]
        anywhere = np.full(len(markets), NEGATIVES - near - local)
        draws = [anywhere, local / sampler.market_chances[markets], near / own.market_chances]
        place_biases = -correction * np.log(np.column_stack(draws).cumsum(axis=1))
        biases = POPULARITY * np.log1p(counts) - correction * np.log(sampler.chances)
        return cls(
            sampler, neighbourhoods, near, local, biases.astype("f4"), place_biases.astype("f4")
        )


class SoftmaxBuffers(NamedTuple):
    drawn: Array
    negatives: Array
    moves: Array
    biases: Array
    odds: Array

    @classmethod
    def of(cls, width: int) -> "SoftmaxBuffers":
        negatives, moves = (as_vectors(aligned_zeros(NEGATIVES, width)) for _ in range(2))
        return cls(np.zeros(NEGATIVES, np.int32), negatives, moves, *aligned_zeros(2, NEGATIVES))


@kernel(nogil=True, fastmath=True)
def softmax(
    table: Array,
    starts: Array,
    rows: Array,
    booked: Array,
    owners: Array,
    order: Array,
    source: Negatives,
    scratch: SoftmaxBuffers,
    rate: np.float32,
    counter: np.uint64,
) -> None:
    """One pass over some sessions' views, in an `order` that keeps neighbourhoods together."""
    table, rows, source, scratch = borrowed((table, rows, source, scratch))
    numbers, drawn, done = source.neighbourhoods.numbers, scratch.drawn, 0
    while done < len(order):
        leader = int64(rows[order[done]])
        _draw(table, leader, source, scratch, counter + np.uint64(done * NEGATIVES))
        own_bias, end = source.place_biases[numbers[leader], 2], min(done + MAX_RUN, len(order))
        while done < end and numbers[rows[order[done]]] == numbers[leader]:
            view = order[done]
            session, bias = owners[view], own_bias + source.biases[rows[view]]
            views = rows[starts[session] : starts[session + 1]]
            _predict(table, views, view - starts[session], booked[session], bias, scratch, rate)
            done += 1
        for k in range(NEGATIVES):
            store(table, drawn[k], unit(load(table, drawn[k]) + load(scratch.moves, k)))


@kernel(forceinline=True, fastmath=True)
def _draw(
    table: Array, target: int, source: Negatives, scratch: SoftmaxBuffers, counter: np.uint64
) -> None:
    """Fetch the negatives for a run of targets from this one's neighbourhood."""
    wide, (numbers, members, narrow) = source.sampler, source.neighbourhoods
    market, number = wide.markets[target], numbers[target]
    first, stop = wide.market_starts[market], wide.market_starts[market + 1]
    low, high = narrow.market_starts[number], narrow.market_starts[number + 1]
    for k in range(NEGATIVES):
        if k < source.near:
            row = members[draw_row(narrow.local, low, high, counter + np.uint64(k))]
        elif k < source.near + source.local:
            row = draw_row(wide.local, first, stop, counter + np.uint64(k))
        else:
            row = draw_row(wide.everywhere, int64(0), len(numbers), counter + np.uint64(k))
        scratch.drawn[k] = row
        prefetch_vector(table, row)
        prefetch(source.biases, row)
        prefetch(numbers, row)
    for k in range(NEGATIVES):
        row = scratch.drawn[k]
        store(scratch.negatives, k, load(table, row))
        store(scratch.moves, k, zero(table))
        nearness = int((first <= row) & (row < stop)) + int(numbers[row] == number)
        scratch.biases[k] = source.biases[row] + source.place_biases[number, nearness]


@kernel(forceinline=True, fastmath=True)
def _predict(
    table: Array,
    views: Array,
    place: int,
    booking: int,
    bias: np.float32,
    scratch: SoftmaxBuffers,
    rate: np.float32,
) -> None:
    """One step of gradient descent. The negatives' share of it is left in `scratch.moves`."""
    target, odds = views[place], scratch.odds
    # The booked listing is next to every view of its session, and every view is next to it.
    reach = BOOKING_REACH if target == booking else WINDOW
    falls = target != booking
    first, stop = max(0, place - reach), min(len(views), place + reach + 1)
    total = load(table, booking) if booking >= 0 and falls else zero(table)
    for other in range(first, stop):
        if views[other] != target and views[other] != booking:
            total = total + DECAY[abs(other - place) * falls] * load(table, views[other])
    length = np.sqrt(dot(total, total))
    if length < 1e-3:
        return
    query, positive = _ONE / length * total, load(table, target)

    scaled = SCALE * query
    own = dot(scaled, positive) + bias
    for k in range(NEGATIVES):
        odds[k] = dot(scaled, load(scratch.negatives, k))
    all_odds = _ONE
    for k in range(NEGATIVES):
        odds[k] = _exp(odds[k] + scratch.biases[k] - own) * np.float32(scratch.drawn[k] != target)
        all_odds += odds[k]

    step = rate * SCALE / all_odds
    pull, push = step * (all_odds - _ONE), step * query
    away = zero(table)
    for k in range(NEGATIVES):
        away = away + odds[k] * load(scratch.negatives, k)
        store(scratch.moves, k, load(scratch.moves, k) - odds[k] * push)
    store(table, target, unit(positive + pull * query))

    move = pull * positive - step * away
    move = _ONE / length * (move - dot(move, query) * query)
    if booking >= 0 and falls:
        store(table, booking, unit(load(table, booking) + move))
    for other in range(first, stop):
        if views[other] != target and views[other] != booking:
            share = DECAY[abs(other - place) * falls]
            store(table, views[other], unit(load(table, views[other]) + share * move))


@kernel(forceinline=True, fastmath=True)
def _exp(x: np.float32) -> np.float32:
    """exp(x / 64) by its series, squared six times. Unlike the library's, it is vectorised."""
    t = min(max(x, np.float32(-30)), np.float32(30)) * np.float32(1 / 64)
    y = _ONE + t * (
        _ONE + t * (np.float32(1 / 2) + t * (np.float32(1 / 6) + t * np.float32(1 / 24)))
    )
    for _ in range(6):
        y *= y
    return y
