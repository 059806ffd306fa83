"""Which listing of a shortlist was wanted, and the weights of the terms that explain it best."""

from typing import NamedTuple

import numpy as np

from coview.core.model.session.features import FEATURES, F
from coview.core.model.session.model import SessionModel
from coview.core.parts import Array
from coview.core.ranking.query import SHORTLIST
from coview.indexer.score.weights import likeliest_weights
from coview.indexer.sessions.cases import Cases
from coview.indexer.stages.index import TrainingIndex

_WEIGHT_CASES = 10_000
# The features that the cosine and TERMS multiply.
_TERMS = [F.QUERY_COSINE, F.TERM, F.COVIEWS, F.ANCHOR_COVIEWS, F.VIEWED, F.ATTENTION]
_USUAL_SCALE = 8.0
# The trees see the target and a sample of its shortlist, this many in all.
_SAMPLE = 20
_ABSENT = -1e4


class Choices(NamedTuple):
    """For cases whose shortlist holds the target: it first, and then others."""

    features: Array  # float32[cases, candidates, FEATURES]
    # In logits: makes up for the sampling, and marks padding as absent.
    offsets: Array
    sessions: Array

    def where(self, chosen: Array) -> "Choices":
        return Choices(*(field[chosen] for field in self))


def fit_weights(
    index: TrainingIndex, model: SessionModel, cases: Cases
) -> tuple[SessionModel, float]:
    """The model with new weights, and how many logits a cosine is worth. It needs a history."""
    # Weights fitted for another target might keep this one out of the shortlist.
    model = model._replace(weights=SessionModel.usual(index.snapshot).weights)
    features, offsets, _ = choices_of(index, model, cases.at_most(_WEIGHT_CASES), SHORTLIST // 2)
    usual = _USUAL_SCALE * np.append(1, model.weights)
    if not len(offsets):
        return model, _USUAL_SCALE
    choices = [(features[..., _TERMS], offsets, np.zeros(len(offsets), int))]
    scale, *weights = likeliest_weights(choices, usual, np.full(len(usual), 0.2))
    scale = max(float(scale), 1.0)
    return model._replace(weights=np.array(weights, np.float32) / scale), scale


def choices_of(
    index: TrainingIndex,
    model: SessionModel,
    cases: Cases,
    size: int = _SAMPLE,
    everywhere: bool = False,
) -> Choices:
    """Listings with higher scores are likelier to be in the sample."""
    features = np.zeros((len(cases), size, len(FEATURES)), np.float32)
    offsets = np.full((len(cases), size), _ABSENT, np.float32)
    random = np.random.default_rng(0)
    kept: list[int] = []
    for case, weighed in enumerate(index.shortlists(model, cases, everywhere)):
        rows, scores = weighed.candidates.shortlist
        is_target = rows == cases.targets[case]
        if not is_target.any():
            continue
        # A race: each listing finishes after an exponential time, and the first are taken.
        rates = np.exp(_USUAL_SCALE / 2 * (scores - scores.max()), dtype=np.float64)
        times = np.where(is_target, -1, random.exponential(size=len(rows)) / rates)
        order = np.argsort(times)
        taken, cut = order[:size], times[order[size]] if len(rows) > size else np.inf
        features[len(kept), : len(taken)] = weighed.features.T[taken]
        offsets[len(kept), : len(taken)] = -np.log(-np.expm1(-rates[taken] * cut))
        kept.append(case)
    return Choices(features[: len(kept)], offsets[: len(kept)], cases.sessions[kept])
