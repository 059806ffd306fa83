"""Fits the content tower on the session objective, against the frozen behavioural table."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from coview.core.model.features import Field
from coview.core.model.tower import ContentTower, TowerInputs, forward
from coview.core.parts import Array
from coview.indexer.behaviour.sampler import Sampler
from coview.indexer.content.examples import Examples

_UNITS = 48
_BATCH = 256
_EPOCHS, _MIN_STEPS, _MAX_STEPS = 2, 200, 900
_LOCAL, _EVERYWHERE = 24, 8
# Logits are this many cosines.
_SCALE = 12.0
# The session objective alone also rewards vectors that lie where no real listing does, and those
# rank badly among real ones. So the tower is drawn to each listing's own vector as well.
_OWN_VECTOR = 30.0
_FIELD_DROPOUT = 0.1
# A listing that an event brings has no embeddings, so the tower must do well without them.
_EMBEDDING_DROPOUT = 0.35

_OPTIMIZER = optax.adamw(1.0, weight_decay=0.3)
# Adam moves every weight equally far, so the layers that sum many must step slower.
_RATES = {"gates": 0.002, "offsets": 0.0004, "embeddings": 0.002}
_RATE = 0.01


class ContentBatch(NamedTuple):
    inputs: TowerInputs
    own: Array
    positives: Array  # float32[batch, positives, width]
    wanted: Array  # 0 where a positive is the listing itself
    negatives: Array  # float32[batch, negatives, width]
    # Added to the logits: the log of a listing's popularity over its chance of being drawn.
    positive_biases: Array
    negative_biases: Array


def fit_tower(
    examples: Examples, table: Array, sampler: Sampler, random: np.random.Generator
) -> ContentTower:
    tower = _initial(examples.inputs, random)
    steps = min(max(_EPOCHS * len(examples.rows) // _BATCH, _MIN_STEPS), _MAX_STEPS)
    state = _start(tower)
    for step in range(steps):
        batch = _batch(examples, table, sampler, random)
        tower, state = _step(tower, state, batch, 1 - step / steps)
    return ContentTower(*map(np.array, tower))


_start = jax.jit(_OPTIMIZER.init)


@jax.jit
def _step(
    tower: ContentTower, state: Any, batch: ContentBatch, share: float
) -> tuple[ContentTower, Any]:
    updates, state = _OPTIMIZER.update(jax.grad(_loss)(tower, batch), state, tower)
    moves = (share * _RATES.get(name, _RATE) * move for name, move in updates._asdict().items())
    return optax.apply_updates(tower, ContentTower(*moves)), state


def _initial(inputs: TowerInputs, random: np.random.Generator) -> ContentTower:
    """Starts as the market's mean plus a little of every pull, which is already a fair guess."""
    _, fields, width = inputs.pulls.shape
    embeddings = inputs.embeddings.shape[1]
    seen = 3 * fields + inputs.numbers.shape[1] + embeddings
    tower = ContentTower(
        hidden=random.normal(0, seen**-0.5, (seen, _UNITS)),
        hidden_bias=np.zeros(_UNITS),
        gates=np.zeros((_UNITS, fields)),
        gate_bias=np.where(np.arange(fields) == Field.MARKET, 1, 0.3),
        offsets=np.zeros((_UNITS, width)),
        embeddings=np.zeros((embeddings, width)),
    )
    return ContentTower(*(part.astype(np.float32) for part in tower))


def _batch(
    examples: Examples, table: Array, sampler: Sampler, random: np.random.Generator
) -> ContentBatch:
    chosen = random.integers(len(examples.rows), size=_BATCH)
    rows, positives = examples.rows[chosen], examples.positives[chosen]
    negatives = sampler.draw(rows, _LOCAL, _EVERYWHERE, random)

    def biases(candidates: Array) -> Array:
        popularity = np.log(sampler.chances[candidates])
        return np.asarray(popularity - sampler.log_q(rows, candidates, _LOCAL, _EVERYWHERE))

    inputs = TowerInputs(*(part[examples.places[chosen]] for part in examples.inputs))
    return ContentBatch(
        _dropped(inputs, random),
        table[rows],
        table[positives],
        (positives != rows[:, None]).astype(np.float32),
        table[negatives],
        biases(positives),
        np.where(negatives == rows[:, None], np.float32(-1e4), biases(negatives)),
    )


def _dropped(inputs: TowerInputs, random: np.random.Generator) -> TowerInputs:
    fields: Array = random.random(size=tuple(inputs.support.shape)) > _FIELD_DROPOUT
    fields[:, Field.MARKET] = True
    fields[:, Field.EMBEDDING] = random.random(_BATCH) > _EMBEDDING_DROPOUT
    return TowerInputs(
        inputs.pulls * fields[..., None],
        inputs.support * fields,
        inputs.tokens * fields,
        inputs.numbers * (random.random(inputs.numbers.shape) > _FIELD_DROPOUT),
        inputs.embeddings * fields[:, Field.EMBEDDING, None],
    )


def _loss(tower: ContentTower, batch: ContentBatch) -> jax.Array:
    """Sampled softmax: the tower's vector must pick out what was viewed around its listing."""
    vectors = forward(tower, batch.inputs, jnp)
    vectors = vectors * jax.lax.rsqrt(jnp.sum(vectors**2, axis=1, keepdims=True) + 1e-6)
    right = _SCALE * jnp.einsum("nw,npw->np", vectors, batch.positives) + batch.positive_biases
    wrong = _SCALE * jnp.einsum("nw,npw->np", vectors, batch.negatives) + batch.negative_biases
    losses = jax.nn.softplus(jax.nn.logsumexp(wrong, axis=1, keepdims=True) - right)
    return jnp.mean(losses * batch.wanted) - _OWN_VECTOR * jnp.mean(jnp.sum(vectors * batch.own, 1))
