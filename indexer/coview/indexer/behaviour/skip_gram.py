"""Skip-gram with negative sampling: each view is told from negatives by each view near it.

The pairs of one view share its negatives, so those rows are fetched from memory once.
"""

import numpy as np

from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import borrowed
from coview.core.kernels.vectors import dot, load, prefetch_vector, store
from coview.core.parts import Array
from coview.indexer.behaviour.sampler import random_word
from coview.indexer.sessions.sessions import BOOKING_REACH

WINDOW = 5
NEGATIVES = 5
RATE = 0.025

_AHEAD = 4
_LIMIT = 8
_STEPS = 64
_SIGMOID = (1 / (1 + np.exp(_LIMIT - np.arange(2 * _LIMIT * _STEPS + 1) / _STEPS))).astype("f4")


@kernel(nogil=True, fastmath=True)
def skip_gram(
    inputs: Array,
    outputs: Array,
    starts: Array,
    rows: Array,
    booked: Array,
    negatives: Array,
    rate: np.float32,
    counter: np.uint64,
) -> None:
    """One pass over some sessions. `negatives` has a row for each of their views."""
    inputs, outputs, rows, negatives = borrowed((inputs, outputs, rows, negatives))
    for session in range(len(booked)):
        first, stop = starts[session], starts[session + 1]
        booking = booked[session]
        for view in range(first, stop):
            ahead = min(view + _AHEAD, len(rows) - 1)
            prefetch_vector(inputs, rows[min(ahead + WINDOW, len(rows) - 1)])
            prefetch_vector(outputs, rows[ahead])
            for k in range(NEGATIVES):
                prefetch_vector(outputs, negatives[ahead, k])

            target = rows[view]
            # As in word2vec, a random reach makes near views count for more than far ones.
            reach = 1 + int(random_word(counter + np.uint64(view)) % np.uint64(WINDOW))
            if target == booking:
                reach = BOOKING_REACH
            for other in range(max(first, view - reach), min(stop, view + reach + 1)):
                if rows[other] != target and rows[other] != booking:
                    _learn_pair(inputs, outputs, rows[other], target, negatives, view, rate)
            if booking >= 0 and booking != target:
                _learn_pair(inputs, outputs, booking, target, negatives, view, rate)


@kernel(forceinline=True, fastmath=True)
def _learn_pair(
    inputs: Array,
    outputs: Array,
    context: int,
    target: int,
    negatives: Array,
    view: int,
    rate: np.float32,
) -> None:
    query, positive = load(inputs, context), load(outputs, target)
    step = rate - rate * _sigmoid(dot(query, positive))
    moved = query + step * positive
    store(outputs, target, positive + step * query)
    for k in range(NEGATIVES):
        row = negatives[view, k]
        if row != target:
            negative = load(outputs, row)
            step = rate * _sigmoid(dot(query, negative))
            moved = moved - step * negative
            store(outputs, row, negative - step * query)
    store(inputs, context, moved)


@kernel(forceinline=True, fastmath=True)
def _sigmoid(logit: np.float32) -> np.float32:
    place = int(logit * np.float32(_STEPS) + np.float32(_LIMIT * _STEPS + 0.5))
    value: np.float32 = _SIGMOID[np.uint32(min(max(place, 0), 2 * _LIMIT * _STEPS))]
    return value
