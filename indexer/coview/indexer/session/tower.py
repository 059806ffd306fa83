"""Fits the query tower against frozen listing vectors, by in-batch softmax."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from coview.core.index.layout import FACT_BYTES
from coview.core.kernels.compile import Direct
from coview.core.model.session.tower import QueryTower, forward
from coview.core.model.session.views import (
    MAX_VIEWS,
    TRIP_INPUTS,
    VIEW_INPUTS,
    open_views,
    tower_inputs,
)
from coview.core.parts import Array
from coview.indexer.session.frequency import Frequencies
from coview.indexer.session.ground import Ground
from coview.indexer.session.steps import Steps
from coview.indexer.training.sessions import Sessions

MOST_STEPS = 60_000
# A batch is made of runs from one market each. Listings of other markets alone are too easy.
_RUNS, _RUN = 4, 64
_EPOCHS, _LEAST_BATCHES = 3, 100
_RATE, _TURN_RATE = 0.02, 0.0003
_OPTIMIZER = optax.adamw(1.0, weight_decay=0.02)

_open_views, _tower_inputs = Direct(open_views), Direct(tower_inputs)


class Learner(NamedTuple):
    tower: QueryTower
    # What the cosine and a listing's own term count for, in tens of logits.
    scales: Array


class Batch(NamedTuple):
    vectors: Array
    inputs: Array
    trips: Array
    targets: Array
    terms: Array
    # float32[batch, batch]: minus the log of each target's frequency, or far less where it is no
    # negative for that session.
    biases: Array


def examples_of(ground: Ground, steps: Steps) -> tuple[Array, Array, Array]:
    """Each step's views, newest first and padded with the zero line, its inputs and its trip."""
    rows = np.full((len(steps), MAX_VIEWS), ground.size, np.int32)
    inputs = np.zeros((len(steps), MAX_VIEWS, VIEW_INPUTS), np.float32)
    trips = np.zeros((len(steps), TRIP_INPUTS), np.float32)
    for step in range(len(steps)):
        views = _open_views.call(ground.session(steps.views(step)))
        count = len(views.rows)
        rows[step, :count] = views.rows
        inputs[step, :count], trips[step] = _tower_inputs.call(views, steps.filters(step))
    return rows, inputs, trips


def vectors_of(ground: Ground, rows: Array) -> Array:
    return np.asarray(ground.lines[rows, FACT_BYTES:] * ground.facts["scale"][rows, None])


def fit_tower(ground: Ground, steps: Steps, seed: int) -> QueryTower:
    """From steps that the vectors never saw. Those that they did teach it to trust any view."""
    random = np.random.default_rng(seed)
    tower = QueryTower.blank(ground.lines.shape[1] - FACT_BYTES)
    tower.hidden[:] = random.normal(0, 0.4, tower.hidden.shape)
    return _descend(tower, ground, steps.at_most(MOST_STEPS), _RATE, random)


def settled(tower: QueryTower, ground: Ground, sessions: Sessions, seed: int) -> QueryTower:
    """Trained against these very vectors, on the newest of their sessions.

    Attention reads only cosines and facts, so it holds in any space. The turn does not.
    """
    steps = Steps.to_next_view(sessions[-MOST_STEPS // 4 :], ground.places).with_recent_views()
    fresh, random = tower._replace(turn=np.zeros_like(tower.turn)), np.random.default_rng(seed)
    return _descend(fresh, ground, steps.at_most(MOST_STEPS // 3), 0.0, random)


def _descend(
    tower: QueryTower, ground: Ground, steps: Steps, rate: float, random: np.random.Generator
) -> QueryTower:
    """`rate` is that of attention."""
    rows, inputs, trips = examples_of(ground, steps.partly_unstated())
    # A return to a listing has a term of its own, and says nothing of where to look next.
    fresh = np.flatnonzero((rows != steps.targets[:, None]).all(axis=1))
    if not len(fresh):
        return tower
    learner = Learner(tower, np.array([1, 0.5], np.float32))
    state, frequencies = _start(learner), Frequencies(ground.size)
    batches = max(_EPOCHS * len(fresh) // (_RUNS * _RUN), _LEAST_BATCHES)
    for number, chosen in enumerate(
        _batches(ground.markets[steps.targets[fresh]], batches, random)
    ):
        own = fresh[chosen]
        targets, views = steps.targets[own], rows[own]
        biases = np.tile(-frequencies.log_chances(targets), (len(own), 1))
        biases[(targets[:, None] == targets) & ~np.eye(len(own), dtype=bool)] = -1e4
        biases[views[:, :1] == targets] = -1e4
        batch = Batch(
            *(vectors_of(ground, views), inputs[own], trips[own]),
            *(vectors_of(ground, targets), ground.facts["term"][targets], biases),
        )
        learner, state = _step(learner, state, batch, rate, 1 - number / batches)
    return QueryTower(*map(np.array, learner.tower))


def _batches(markets: Array, count: int, random: np.random.Generator) -> Array:
    """int[count, batch]: places in `markets`."""
    epochs = -(-count * _RUNS * _RUN // len(markets))
    orders = [np.lexsort([random.random(len(markets)), markets]) for _ in range(epochs)]
    runs = np.concatenate(orders)[: count * _RUNS * _RUN].reshape(-1, _RUN)
    return random.permutation(runs).reshape(count, -1)


_start = jax.jit(_OPTIMIZER.init)


@jax.jit
def _step(
    learner: Learner, state: Any, batch: Batch, rate: float, share: float
) -> tuple[Learner, Any]:
    updates, state = _OPTIMIZER.update(jax.grad(_loss)(learner, batch), state, learner)
    rates = Learner(QueryTower(rate, rate, _TURN_RATE), _RATE)  # type: ignore[arg-type]
    moves = jax.tree.map(lambda move, own: share * own * move, updates, rates)
    return optax.apply_updates(learner, moves), state


def _loss(learner: Learner, batch: Batch) -> jax.Array:
    queries, _ = forward(learner.tower, batch.vectors, batch.inputs, batch.trips, jnp)
    of_cosine, of_term = 10 * learner.scales
    logits = of_cosine * queries @ batch.targets.T + of_term * batch.terms + batch.biases
    return jnp.mean(jax.nn.logsumexp(logits, axis=1) - jnp.diagonal(logits))
