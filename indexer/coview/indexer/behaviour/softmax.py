"""Sampled softmax over cosines: each view is predicted from the views around it.

One table serves both sides, and its rows stay at unit length. A run of views in one market
shares its negatives, which are fetched, moved and normalised once for the run.
"""

from typing import NamedTuple

import numpy as np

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
from coview.indexer.behaviour.sampler import Sampler, draw_negatives
from coview.indexer.sessions.sessions import BOOKING_REACH

WINDOW = 10
NEGATIVES = 64
RATE = 0.02
# Logits are this many cosines.
SCALE = np.float32(9)
# The weight of a view in the query, by its distance from the target.
DECAY = np.float32(0.7) ** (np.arange(WINDOW + 1, dtype=np.float32) - 1).clip(min=0)
# A logit starts from this much of the listing's log popularity, which vectors need not then hold.
POPULARITY = 0.25
MAX_RUN = 8

_ONE = np.float32(1)


class LogitBiases(NamedTuple):
    # How many of the negatives come from the market.
    local: int
    # float32[listings]: added to each listing's logit.
    biases: Array
    # float32[markets]: added too when the listing is of the market that negatives are drawn for.
    home_biases: Array

    @classmethod
    def of(cls, sampler: Sampler, local: int, counts: Array, correction: float) -> "LogitBiases":
        """The logQ correction takes off the log of how often a listing is drawn.

        Without it a listing is pushed away from everything merely for being drawn often.
        """
        biases = POPULARITY * np.log1p(counts) - correction * np.log(sampler.chances)
        home_biases = -correction * np.log1p(local / sampler.market_chances / (NEGATIVES - local))
        return cls(local, biases.astype(np.float32), home_biases.astype(np.float32))


class SoftmaxBuffers(NamedTuple):
    drawn: Array
    negatives: Array
    moves: Array
    biases: Array
    odds: Array

    @classmethod
    def of(cls, width: int) -> "SoftmaxBuffers":
        negatives, moves = (as_vectors(aligned_zeros(NEGATIVES, width)) for _ in range(2))
        return cls(
            np.zeros((1, NEGATIVES), np.int32), negatives, moves, *aligned_zeros(2, NEGATIVES)
        )


@kernel(nogil=True, fastmath=True)
def softmax(
    table: Array,
    starts: Array,
    rows: Array,
    booked: Array,
    sampler: Sampler,
    recipe: LogitBiases,
    scratch: SoftmaxBuffers,
    rate: np.float32,
    counter: np.uint64,
) -> None:
    """One pass over some sessions."""
    table, rows, sampler, recipe, scratch = borrowed((table, rows, sampler, recipe, scratch))
    drawn, negatives, moves = scratch.drawn, scratch.negatives, scratch.moves
    for session in range(len(booked)):
        views = rows[starts[session] : starts[session + 1]]
        place = 0
        while place < len(views):
            market = sampler.markets[views[place]]
            first, stop = sampler.market_starts[market], sampler.market_starts[market + 1]
            start = counter + np.uint64((starts[session] + place) * NEGATIVES)
            draw_negatives(sampler, views[place : place + 1], recipe.local, start, drawn)
            for k in range(NEGATIVES):
                prefetch_vector(table, drawn[0, k])
                prefetch(recipe.biases, drawn[0, k])
            home_bias = recipe.home_biases[market]
            for k in range(NEGATIVES):
                row = drawn[0, k]
                store(negatives, k, load(table, row))
                store(moves, k, zero(table))
                at_home = np.float32((first <= row) & (row < stop))
                scratch.biases[k] = recipe.biases[row] + at_home * home_bias

            end = min(place + MAX_RUN, len(views))
            while place < end and first <= views[place] < stop:
                _predict(table, views, place, booked[session], home_bias, recipe, scratch, rate)
                place += 1
            for k in range(NEGATIVES):
                store(table, drawn[0, k], unit(load(table, drawn[0, k]) + load(moves, k)))


@kernel(forceinline=True, fastmath=True)
def _predict(
    table: Array,
    views: Array,
    place: int,
    booking: int,
    home_bias: np.float32,
    recipe: LogitBiases,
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
    own = dot(scaled, positive) + recipe.biases[target] + home_bias
    for k in range(NEGATIVES):
        odds[k] = dot(scaled, load(scratch.negatives, k))
    all_odds = _ONE
    for k in range(NEGATIVES):
        odds[k] = _exp(odds[k] + scratch.biases[k] - own) * np.float32(
            scratch.drawn[0, k] != target
        )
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
