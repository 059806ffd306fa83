"""Which listing of a shortlist was wanted, and the weights of the terms that explain it best."""

from typing import NamedTuple

import numpy as np

from coview.core.model.session.features import F
from coview.core.model.session.model import SessionModel
from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array
from coview.core.ranking.query import SHORTLIST
from coview.indexer.score.weights import ABSENT, USUAL_SCALE, ChoiceSets, likeliest_weights
from coview.indexer.sessions.cases import Cases
from coview.indexer.stages.index import Shortlists, TrainingIndex
from coview.indexer.stages.scanning import Pools

_WEIGHT_CASES = 5000
# For the features that the cosine and the model's TERMS multiply: the weights that held on other
# logs, as multiples of the cosine's in the anchor's score and then in logits of their own.
_USUAL = {
    F.QUERY_COSINE: (1.0, 0.0),
    F.TERM: (1.0, 0.0),
    F.COVIEWS: (1.0, 0.0),
    F.ANCHOR_COVIEWS: (0.0, 0.0),
    F.VIEWED: (0.0, 1.0),
    F.ATTENTION: (0.0, 0.0),
}
# How far, in logits, a weight is expected to lie from the usual one.
_SPREAD = 1.5
# The trees see the target and a sample of its shortlist, this many in all.
_SAMPLE = 16
# In that sample, a lead of one cosine makes a listing this many logits likelier.
_SAMPLE_SCALE = 4.0


class Choices(NamedTuple):
    """For cases whose shortlist holds the target: it first, and then others."""

    features: Array  # float32[cases, candidates, FEATURES]
    # In logits: makes up for the sampling, and marks padding as absent.
    offsets: Array
    sessions: Array


class Fitted(NamedTuple):
    model: SessionModel
    # How many logits a cosine is worth.
    scale: float

    @classmethod
    def of(cls, model: SessionModel, logits: Array) -> "Fitted":
        scale = max(float(logits[0]), 1.0)
        return cls(model._replace(weights=(logits[1:] / scale).astype(np.float32)), scale)


def usual_model(snapshot: Snapshot) -> SessionModel:
    """For a log that is too small to fit anything."""
    return Fitted.of(SessionModel.usual(snapshot), _usual_logits(snapshot)).model


def fit_weights(index: TrainingIndex, model: SessionModel, cases: Cases) -> Fitted:
    """`model` needs a history."""
    usual = _usual_logits(index.snapshot)
    # Weights fitted for another target might keep this one out of the shortlist.
    model = Fitted.of(model, usual).model
    features, offsets, _ = choices_of(index, model, cases.at_most(_WEIGHT_CASES), SHORTLIST // 2)
    choices = ChoiceSets(features[..., list(_USUAL)], offsets, np.zeros(len(offsets), int))
    return Fitted.of(model, likeliest_weights([choices], usual, np.full(len(usual), _SPREAD**-2)))


def choices_of(
    index: TrainingIndex,
    model: SessionModel,
    cases: Cases,
    size: int = _SAMPLE,
    pools: Pools | None = None,
) -> Choices:
    blocks = index.in_blocks(lambda found: _sample(found, size), model, cases, pools)
    return Choices(*map(np.concatenate, zip(*blocks, strict=True)))


def _sample(found: Shortlists, size: int) -> Choices:
    """A race: each listing finishes after an exponential time, and the first are taken.

    Listings with higher scores are faster.
    """
    kept = np.flatnonzero(found.is_target.any(axis=1))
    scores, random = found.scores[kept].astype(float), np.random.default_rng(found.cases.lasts[:1])
    rates = np.exp(_SAMPLE_SCALE * (scores - scores.max(axis=1, keepdims=True))).clip(min=1e-30)
    times = np.where(found.is_target[kept], -1, random.exponential(size=rates.shape) / rates)
    order, lines = np.argsort(times, axis=1), np.arange(len(kept))[:, None]
    taken, cut = order[:, :size], times[lines, order[:, size, None]]
    offsets = -np.log(-np.expm1(-rates[lines, taken] * cut))
    offsets[scores[lines, taken] == -np.inf] = ABSENT
    features = found.features[kept[:, None], :, taken]
    return Choices(features, offsets.astype(np.float32), found.cases.sessions[kept])


def _usual_logits(snapshot: Snapshot) -> Array:
    scale = snapshot.facts.get("weights", {}).get("scale", USUAL_SCALE)
    return np.array([multiple * scale + logits for multiple, logits in _USUAL.values()])
