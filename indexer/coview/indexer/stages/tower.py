"""Fits the query tower against frozen listing vectors, by in-batch softmax."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from coview.core.filters.fused import Filters
from coview.core.index.layout import FACT_BYTES
from coview.core.model.session.features import MAX_VIEWS, TRIP_INPUTS, VIEW_INPUTS
from coview.core.model.session.tower import QueryTower, forward
from coview.core.parts import Array
from coview.indexer.score.weights import ABSENT
from coview.indexer.sessions.cases import Cases
from coview.indexer.stages.frequency import Frequencies
from coview.indexer.stages.index import TrainingIndex, arrays_of
from coview.indexer.stages.scanning import describe_cases

MOST_CASES = 60_000
# A batch is made of runs from one market each. Listings of other markets alone are too easy.
_RUNS, _RUN = 4, 64
_EPOCHS, _LEAST_BATCHES = 3, 100
_RATE, _TURN_RATE = 0.02, 0.0003
_OPTIMIZER = optax.adamw(1.0, weight_decay=0.02)


class Learner(NamedTuple):
    tower: QueryTower
    # What the cosine and a listing's own term count for, in tens of logits.
    scales: Array


class QueryBatch(NamedTuple):
    vectors: Array
    inputs: Array
    trips: Array
    targets: Array
    terms: Array
    # float32[batch, batch]: minus the log of each target's frequency, or far less where it is no
    # negative for that session.
    biases: Array


def examples_of(index: TrainingIndex, cases: Cases) -> tuple[Array, Array, Array]:
    """Each case's views, newest first and padded with the zero line, its inputs and its trip."""
    rows = np.full((len(cases), MAX_VIEWS), index.size, np.int32)
    inputs = np.zeros((len(cases), MAX_VIEWS, VIEW_INPUTS), np.float32)
    trips = np.zeros((len(cases), TRIP_INPUTS), np.float32)
    found = rows, inputs, trips
    describe_cases(index.columns, index.starts[:-1], Filters(), arrays_of(cases), *found)
    return found


def fit_tower(index: TrainingIndex, cases: Cases, seed: int) -> QueryTower:
    """From cases that the vectors never saw. Those that they did teach it to trust any view."""
    random, cases = np.random.default_rng(seed), cases.at_most(MOST_CASES)
    tower = QueryTower.blank(index.lines.shape[1] - FACT_BYTES)
    tower.hidden[:] = random.normal(0, 0.4, tower.hidden.shape)
    rows, inputs, trips = examples_of(index, cases.partly_unstated())
    # A return to a listing has a term of its own, and says nothing of where to look next.
    fresh = np.flatnonzero((rows != cases.targets[:, None]).all(axis=1))
    if not len(fresh):
        return tower
    learner = Learner(tower, np.array([1, 0.5], np.float32))
    state, frequencies = _start(learner), Frequencies(index.size)
    batches = max(_EPOCHS * len(fresh) // (_RUNS * _RUN), _LEAST_BATCHES)
    for number, chosen in enumerate(_batches(index.markets[cases.targets[fresh]], batches, random)):
        own = fresh[chosen]
        targets, views = cases.targets[own], rows[own]
        biases = np.tile(-frequencies.log_chances(targets), (len(own), 1))
        biases[(targets[:, None] == targets) & ~np.eye(len(own), dtype=bool)] = ABSENT
        biases[views[:, :1] == targets] = ABSENT
        batch = QueryBatch(
            vectors=index.vectors(views),
            inputs=inputs[own],
            trips=trips[own],
            targets=index.vectors(targets),
            terms=index.facts["term"][targets],
            biases=biases,
        )
        learner, state = _step(learner, state, batch, 1 - number / batches)
    return QueryTower(*map(np.array, learner.tower))


def _batches(markets: Array, count: int, random: np.random.Generator) -> Array:
    """int[count, batch]: places in `markets`."""
    epochs = -(-count * _RUNS * _RUN // len(markets))
    orders = [np.lexsort([random.random(len(markets)), markets]) for _ in range(epochs)]
    runs = np.concatenate(orders)[: count * _RUNS * _RUN].reshape(-1, _RUN)
    return random.permutation(runs).reshape(count, -1)


_start = jax.jit(_OPTIMIZER.init)


@jax.jit
def _step(learner: Learner, state: Any, batch: QueryBatch, share: float) -> tuple[Learner, Any]:
    updates, state = _OPTIMIZER.update(jax.grad(_loss)(learner, batch), state, learner)
    rates = Learner(QueryTower(_RATE, _RATE, _TURN_RATE), _RATE)  # type: ignore[arg-type]
    moves = jax.tree.map(lambda move, own: share * own * move, updates, rates)
    return optax.apply_updates(learner, moves), state


def _loss(learner: Learner, batch: QueryBatch) -> jax.Array:
    queries, _ = forward(learner.tower, batch.vectors, batch.inputs, batch.trips, jnp)
    of_cosine, of_term = 10 * learner.scales
    logits = of_cosine * queries @ batch.targets.T + of_term * batch.terms + batch.biases
    return jnp.mean(jax.nn.logsumexp(logits, axis=1) - jnp.diagonal(logits))
