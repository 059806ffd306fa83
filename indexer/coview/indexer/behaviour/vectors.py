"""The behavioural table: a vector for each listing, learned from sessions on every core."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from coview.core.kernels.compile import kernel
from coview.core.kernels.vectors import aligned_zeros, as_vectors
from coview.core.parts import Array
from coview.indexer.behaviour import skip_gram, softmax
from coview.indexer.behaviour.bookings import draw_to_views
from coview.indexer.behaviour.sampler import Sampler, draw_negatives, new_counter, random_word
from coview.indexer.sessions.sessions import NO_ROW, Sessions
from coview.indexer.settings import TrainingSettings
from coview.runtime.cores import cores

# Unless they are set, epochs are as many as fit this many views, within these bounds.
VIEW_BUDGET = 600_000_000
MIN_EPOCHS = 2
# With more, skip-gram starts to learn a small log by heart.
MAX_EPOCHS = {"softmax": 16, "skip-gram": 6, "none": 0}
# Small enough that a batch and its negatives stay in the processor's cache.
_BATCH_VIEWS = 30_000

# When learning goes on from an earlier table, the sessions that it knows take part in this share
# of the passes, and the learning rate starts at this share of the usual one.
_KNOWN_SHARE, _RESUMED_RATE = 0.2, 0.6


class SessionBatch(NamedTuple):
    """Some sessions, as in `Sessions`."""

    starts: Array
    rows: Array
    booked: Array


class EarlierTable(NamedTuple):
    vectors: Array
    # Of the newest session that it learned from.
    time: int


# Learns from a batch, at a share of the first learning rate.
Step = Callable[[SessionBatch, float, np.uint64], None]


def epochs_for(sessions: Sessions, settings: TrainingSettings) -> int:
    fitting = VIEW_BUDGET // max(1, len(sessions.rows))
    return settings.epochs or min(max(fitting, MIN_EPOCHS), MAX_EPOCHS[settings.objective])


def learn_behaviour(
    sessions: Sessions,
    market_starts: Array,
    settings: TrainingSettings,
    progress: Callable[[str], None] = lambda _: None,
    correction: float = 1.0,
    earlier: EarlierTable | None = None,
) -> Array:
    """float32[listings, width], of unit length. `correction` scales the softmax's logQ.

    The softmax can go on from an `earlier` table, which takes a fraction of the time.
    """
    random = np.random.default_rng(settings.seed)
    counts = sessions.tally(market_starts[-1], sessions.weights)
    table = aligned_zeros(len(counts), settings.width)
    random.standard_normal(dtype=np.float32, out=table)
    weights, rate = sessions.weights, 1.0
    if settings.objective == "softmax":
        step = _softmax(table, counts, market_starts, settings, random, correction)
        if earlier is not None:
            table[:], rate = earlier.vectors, _RESUMED_RATE
            weights = np.where(sessions.times > earlier.time, weights, _KNOWN_SHARE * weights)
    else:
        step = _skip_gram(table, counts, market_starts, settings)
    _descend(step, sessions, weights, rate, settings, random, progress)
    table = _normalised(table)
    if settings.booking_context:
        draw_to_views(table, sessions, counts)
    return table


def _softmax(
    table: Array,
    counts: Array,
    market_starts: Array,
    settings: TrainingSettings,
    random: np.random.Generator,
    correction: float,
) -> Step:
    sampler = Sampler.of(counts, market_starts, power=0.5)
    local = softmax.NEGATIVES // 2 if settings.market_negatives else 0
    recipe = softmax.LogitBiases.of(sampler, local, counts, correction)
    # Starting each market together saves the epochs that would only find the markets.
    table *= 0.5
    for first, stop in pairwise(market_starts):
        table[first:stop] += random.standard_normal(settings.width, np.float32)
    vectors = as_vectors(_normalised(table))

    def step(batch: SessionBatch, share: float, counter: np.uint64) -> None:
        scratch, rate = softmax.SoftmaxBuffers.of(settings.width), np.float32(softmax.RATE * share)
        softmax.softmax(vectors, *batch, sampler, recipe, scratch, rate, counter)

    return step


def _skip_gram(
    table: Array, counts: Array, market_starts: Array, settings: TrainingSettings
) -> Step:
    sampler = Sampler.of(counts, market_starts, power=0.75)
    # A start several times wider than word2vec's ranked better on real sessions.
    table *= 0.7 / math.sqrt(settings.width)
    inputs, outputs = as_vectors(table), as_vectors(aligned_zeros(*table.shape))

    def step(batch: SessionBatch, share: float, counter: np.uint64) -> None:
        rows = batch.rows
        # Half of an odd number: batches round it up and down by turns.
        local = (skip_gram.NEGATIVES + int(counter) % 2) // 2 if settings.market_negatives else 0
        negatives = np.empty((len(rows), skip_gram.NEGATIVES), np.int32)
        draw_negatives(sampler, rows, local, counter, negatives)
        rate = np.float32(skip_gram.RATE * share)
        skip_gram.skip_gram(inputs, outputs, *batch, negatives, rate, ~counter)

    return step


def _descend(
    step: Step,
    sessions: Sessions,
    weights: Array,
    rate: float,
    settings: TrainingSettings,
    random: np.random.Generator,
    progress: Callable[[str], None],
) -> None:
    """Threads share the table with no locks: two seldom meet on a row, and then lose one step."""
    if not len(sessions):
        return
    # A session takes part in a pass as often as its weight says, so an epoch is several passes.
    heaviest = float(sessions.weights.max())
    passes = round(epochs_for(sessions, settings) * heaviest / sessions.weights.mean(dtype=float))
    share = float(weights.mean(dtype=float)) / heaviest
    fewest = math.ceil(len(sessions.rows) * share / _BATCH_VIEWS)
    # A batch is every so-manyth session, which mixes old and new with nothing to shuffle.
    batches = [
        (first, stride, new_counter(random))
        for stride in (fewest + random.integers(8, size=passes)).tolist()
        for first in random.permutation(stride).tolist()
    ]
    log = (sessions.starts, sessions.rows, sessions.booked, weights)

    def learn(number: int) -> None:
        first, stride, counter = batches[number]
        batch = _batch(*log, heaviest, first, stride, counter >> np.uint64(1))
        if not settings.booking_context:
            batch.booked[:] = NO_ROW
        step(batch, rate * (1 - number / len(batches)), counter)

    with ThreadPoolExecutor(settings.threads or cores()) as pool:
        every = VIEW_BUDGET // _BATCH_VIEWS // 10
        for done, _ in enumerate(pool.map(learn, range(len(batches))), 1):
            if done % every == 0:
                progress(f"  {done / len(batches):.0%}")


@kernel(nogil=True)
def _batch(
    starts: Array,
    rows: Array,
    booked: Array,
    weights: Array,
    heaviest: float,
    first: int,
    stride: int,
    counter: np.uint64,
) -> SessionBatch:
    chosen = np.empty(len(booked) // stride + 1, np.int64)
    new_starts = np.empty(len(chosen) + 1, np.int64)
    new_starts[0] = count = 0
    for session in range(first, len(booked), stride):
        length = starts[session + 1] - starts[session]
        luck = np.int64(random_word(counter + np.uint64(session)) >> np.uint64(40)) / 2**24
        chosen[count], new_starts[count + 1] = session, new_starts[count] + length
        count += (length > 1) & (luck * heaviest < weights[session])
    new_rows, new_booked = np.empty(new_starts[count], np.int32), np.empty(count, np.int32)
    for i in range(count):
        new_booked[i], shift = booked[chosen[i]], starts[chosen[i]] - new_starts[i]
        for view in range(new_starts[i], new_starts[i + 1]):
            new_rows[view] = rows[view + shift]
    return SessionBatch(new_starts, new_rows, new_booked)


def _normalised(table: Array) -> Array:
    table /= np.sqrt(np.einsum("ij,ij->i", table, table))[:, None]
    return table
