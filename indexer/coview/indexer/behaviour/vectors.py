"""The behavioural table: a vector for each listing, learned from sessions on every core."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from coview.core.kernels.compile import kernel
from coview.core.kernels.vectors import aligned_zeros, as_vectors
from coview.core.parts import Array
from coview.indexer.behaviour import skip_gram, softmax
from coview.indexer.behaviour.bookings import draw_to_views
from coview.indexer.behaviour.neighbourhoods import Neighbourhoods
from coview.indexer.behaviour.sampler import Sampler, draw_negatives, new_counter, random_word
from coview.indexer.behaviour.smoothing import smooth
from coview.indexer.sessions.sessions import NO_ROW, Sessions
from coview.indexer.settings import TrainingSettings
from coview.indexer.workers import market_groups
from coview.runtime.cores import cores

# Unless they are set, epochs are as many as fit this many views, within these bounds.
VIEW_BUDGET = 600_000_000
MIN_EPOCHS = 2
# With more, skip-gram starts to learn a small log by heart.
MAX_EPOCHS = {"softmax": 16, "skip-gram": 6, "none": 0}
# The softmax gains little from more epochs than fit this many views, once it has had a few.
_ENOUGH_VIEWS, _FEW_EPOCHS = 6_000_000, 4
# Small enough that a batch and its negatives stay in the processor's cache.
_BATCH_VIEWS, _REGION_LISTINGS = 30_000, 50_000
# Neighbourhoods are drawn afresh this many times.
_ROUNDS = 10
# With more batches than this, progress is shown.
_LONG_BATCHES = 2000

# When learning goes on from an earlier table, the sessions that it knows take part in this share
# of the passes, and the learning rate starts at this share of the usual one.
_KNOWN_SHARE, _RESUMED_RATE = 0.6, 0.6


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
# Gives the step for the next round, from the table as it now stands.
Rounds = Callable[[], Step]


def epochs_for(sessions: Sessions, settings: TrainingSettings) -> int:
    fitting = VIEW_BUDGET // max(1, len(sessions.rows))
    if settings.objective == "softmax":
        fitting = min(fitting, max(_ENOUGH_VIEWS // max(1, len(sessions.rows)), _FEW_EPOCHS))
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
        rounds = _softmax(table, counts, market_starts, settings, random, correction)
        if earlier is not None:
            table[:], rate = earlier.vectors, _RESUMED_RATE
            weights = np.where(sessions.times > earlier.time, weights, _KNOWN_SHARE * weights)
    else:
        rounds = _skip_gram(table, counts, market_starts, settings)
    _descend(rounds, sessions, market_starts, weights, rate, settings, random, progress)
    table = _normalised(table)
    if settings.objective == "softmax":
        smooth(table, sessions, counts)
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
) -> Rounds:
    sampler = Sampler.of(counts, market_starts)
    # Starting each market together saves the epochs that would only find the markets.
    table *= 0.5
    for first, stop in pairwise(market_starts):
        table[first:stop] += random.standard_normal(settings.width, np.float32)
    vectors = as_vectors(_normalised(table))

    def step(source: softmax.Negatives, batch: SessionBatch, share: float, counter: Any) -> None:
        owners = np.arange(len(batch.booked), dtype=np.int32).repeat(np.diff(batch.starts))
        # Sixteen bits sort by radix. Two neighbourhoods that share them only shorten their runs.
        numbers = source.neighbourhoods.numbers[batch.rows].astype(np.uint16)
        order = np.argsort(numbers, kind="stable")
        scratch, rate = softmax.SoftmaxBuffers.of(settings.width), np.float32(softmax.RATE * share)
        softmax.softmax(vectors, *batch, owners, order, source, scratch, rate, counter)

    def next_round() -> Step:
        near = Neighbourhoods.of(table, counts, market_starts, random)
        source = softmax.Negatives.of(sampler, near, counts, settings.market_negatives, correction)
        return partial(step, source)

    return next_round


def _skip_gram(
    table: Array, counts: Array, market_starts: Array, settings: TrainingSettings
) -> Rounds:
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

    return lambda: step


def _descend(
    rounds: Rounds,
    sessions: Sessions,
    market_starts: Array,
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
    batches = _batches(sessions, market_starts, share, passes, random)
    counters = [new_counter(random) for _ in batches]
    log = (sessions.starts, sessions.rows, sessions.booked, weights)

    def learn(step: Step, number: int) -> None:
        counter, members = counters[number], np.ascontiguousarray(batches[number])
        batch = _batch(*log, heaviest, members, counter >> np.uint64(1))
        if not settings.booking_context:
            batch.booked[:] = NO_ROW
        step(batch, rate * (1 - number / len(batches)), counter)

    with ThreadPoolExecutor(settings.threads or cores()) as pool:
        for numbers in np.array_split(np.arange(len(batches)), min(_ROUNDS, len(batches))):
            list(pool.map(partial(learn, rounds()), numbers))
            if len(batches) > _LONG_BATCHES:
                progress(f"  {(numbers[-1] + 1) / len(batches):.0%}")


def _batches(
    sessions: Sessions, market_starts: Array, share: float, passes: int, random: np.random.Generator
) -> list[Array]:
    """The sessions of each batch, of whose views about `share` will take part.

    A batch is every so-manyth session of a region, which mixes old and new with nothing to shuffle.
    A region is a run of markets whose vectors fit the processor's cache.
    """
    groups = market_groups(market_starts, np.ones(market_starts[-1]), _REGION_LISTINGS)
    regions = np.arange(len(groups), dtype=np.uint16).repeat([x[-1] - x[0] for x in groups])
    regions = regions[sessions.rows[sessions.starts[:-1]]]
    order = np.argsort(regions, kind="stable").astype(np.int32)
    members = np.split(order, np.bincount(regions).cumsum()[:-1])
    fewest = np.ceil(share * np.bincount(regions, sessions.lengths) / _BATCH_VIEWS).astype(int)
    batches = []
    for _ in range(passes):
        strides = (fewest + (fewest > 0) * random.integers(4, size=len(fewest))).tolist()
        own = [
            region[first::stride]
            for region, stride in zip(members, strides, strict=True)
            for first in range(stride)
        ]
        batches += [own[place] for place in random.permutation(len(own))]
    return batches


@kernel(nogil=True)
def _batch(
    starts: Array,
    rows: Array,
    booked: Array,
    weights: Array,
    heaviest: float,
    members: Array,
    counter: np.uint64,
) -> SessionBatch:
    chosen = np.empty(len(members) + 1, np.int64)
    new_starts = np.empty(len(chosen) + 1, np.int64)
    new_starts[0] = count = 0
    for session in members:
        length = starts[session + 1] - starts[session]
        luck = np.int64(random_word(counter + np.uint64(session)) >> np.uint64(40)) / 2**24
        chosen[count], new_starts[count + 1] = session, new_starts[count] + length
        count += (length > 1) & (luck * heaviest < weights[session])
    new_rows, new_booked = np.empty(new_starts[count], np.int32), np.empty(count, np.int32)
    for i in range(count):
        new_booked[i], shift = booked[chosen[i]], starts[chosen[i]] - new_starts[i]
        for view in range(new_starts[i], new_starts[i + 1]):
            new_rows[view] = rows[view + shift]
    return SessionBatch(new_starts[: count + 1], new_rows, new_booked)


def _normalised(table: Array) -> Array:
    table /= np.sqrt(np.einsum("ij,ij->i", table, table))[:, None]
    return table
