"""The weights of the score's terms, fitted on held-out cases.

A term that helps on one log hurts on another. The model is a conditional logit: a traveller
picks among the anchor's market with odds of exp(score). The anchor's co-views all take part,
and a weighted sample stands for the rest of the market.
"""

import numpy as np

from coview.core.model.snapshot import market_starts
from coview.core.parts import Array
from coview.indexer.behaviour.sampler import Sampler
from coview.indexer.score.coviews import MAX_PER_ANCHOR
from coview.indexer.score.popularity import POPULARITY
from coview.indexer.score.terms import LISTING_TERMS, PAIR_TERMS, UnweightedModel
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import spans
from coview.indexer.settings import TrainingSettings
from coview.indexer.workers import one_blas_thread

TERMS = ("cosine", "price_gap", "party_gap", *LISTING_TERMS, *PAIR_TERMS)
MAX_CASES = 24_000

# In logits. With few cases the weights stay near these, and with none they are these.
_USUAL = {
    "cosine": 6.0,
    "price_gap": -0.5,
    "party_gap": -0.5,
    "hubness": -1.5,
    "popularity": 0.4,
    "near": 0.8,
}
# How far a weight is expected to lie from the usual one.
_SPREADS = {"cosine": 3.0, "unseen": 3.0, "hubness": 1.5}
_SPREAD = 0.4
# Weights are stored in cosines, so the cosine must count for something.
_LEAST_COSINE = 1.0
_DRAWS = 48
_BLOCK = 250
_ABSENT = -1e4


def fit_weights(
    unweighted: UnweightedModel, cases: Cases, settings: TrainingSettings
) -> dict[str, float]:
    """By name, in cosines. `unweighted` must not have seen the cases."""
    switches = [
        (["hubness"], settings.hubness),
        (POPULARITY, settings.popularity),
        (PAIR_TERMS, settings.coviews),
        (["bookings", "booked"], settings.booking_context),
    ]
    off = {name for names, on in switches if not on for name in names}
    cases = cases.at_most(MAX_CASES)
    weights = _fit(unweighted, cases, off, settings.seed)
    if weights.get("hubness", 0) > 0:
        # A reward for being close to everything would hand ever more slots to the same listings.
        weights = _fit(unweighted, cases, off | {"hubness"}, settings.seed)
    cosine = max(weights.pop("cosine"), _LEAST_COSINE)
    return {name: round(weight / cosine, 5) for name, weight in weights.items()}


@one_blas_thread()
def _fit(unweighted: UnweightedModel, cases: Cases, off: set[str], seed: int) -> dict[str, float]:
    """In logits."""
    names, used = [name for name in TERMS if name not in off], [name not in off for name in TERMS]
    usual = {name: _USUAL.get(name, 0.0) for name in names}
    if not len(cases):
        return usual
    sampler = Sampler.of(unweighted.sessions + 1, market_starts(unweighted.listings))
    random, choices = np.random.default_rng(seed), []
    sizes = [
        np.log(unweighted.listings[name].to_numpy(), dtype="f4") for name in ("price", "capacity")
    ]
    for first in range(0, len(cases), _BLOCK):
        block = cases.where(slice(first, first + _BLOCK))
        terms, offsets, chosen = _choices(unweighted, sizes, block, sampler, random)
        choices.append((terms.compress(used, axis=2), offsets, chosen))
    firmness = np.array([_SPREADS.get(name, _SPREAD) ** -2 for name in names])
    weights = likeliest_weights(choices, np.array(list(usual.values())), firmness)
    return dict(zip(names, weights.tolist(), strict=True))


def _choices(
    unweighted: UnweightedModel,
    sizes: list[Array],
    cases: Cases,
    sampler: Sampler,
    random: np.random.Generator,
) -> tuple[Array, Array, Array]:
    """For each case, its candidates' TERMS and offsets in logits, and which one was chosen."""
    anchors, targets, pairs = cases.anchors, cases.targets, unweighted.pairs
    lengths = pairs.starts[anchors + 1] - pairs.starts[anchors]
    places = spans(pairs.starts[anchors], lengths)
    filled = np.arange(MAX_PER_ANCHOR) < lengths[:, None]
    paired = np.repeat(anchors[:, None], MAX_PER_ANCHOR, axis=1)
    paired[filled] = pairs.rows[places]

    drawn = sampler.draw(anchors, _DRAWS, 0, random)
    outside = (paired != targets[:, None]).all(axis=1)
    drawn[outside, 0] = targets[outside]
    rows = np.hstack([paired, drawn])
    chosen = (rows == targets[:, None]).argmax(axis=1)

    offsets = np.zeros(rows.shape, np.float32)
    offsets[:, MAX_PER_ANCHOR:] = np.where(
        (drawn[:, :, None] == paired[:, None, :]).any(axis=2),
        _ABSENT,
        -sampler.log_q(anchors, drawn, _DRAWS, 0),
    )
    offsets[rows == anchors[:, None]] = _ABSENT

    terms = np.zeros((*rows.shape, len(TERMS)), np.float32)
    terms[..., 0] = unweighted.cosines(anchors[:, None], rows)
    for column, logs in enumerate(sizes, 1):
        # As the strip measures a listing against a guess: up to one, and unknown is half way.
        gaps = np.abs(logs[rows] - logs[anchors, None]).clip(max=1)
        terms[..., column] = np.nan_to_num(gaps, nan=0.5)
    terms[..., 3 : -len(PAIR_TERMS)] = unweighted.listing_terms[rows]
    of_pairs = terms[:, :MAX_PER_ANCHOR, -len(PAIR_TERMS) :]
    of_pairs[filled] = unweighted.pair_terms(places, anchors.repeat(lengths))
    return terms, offsets, chosen


def likeliest_weights(
    choices: list[tuple[Array, Array, Array]], usual: Array, firmness: Array
) -> Array:
    """The likeliest weights. The loss is convex, and a step that raises it is halved."""
    weights, step, lowest = usual, np.zeros_like(usual), np.inf
    for _ in range(40):
        trial = weights - step
        loss, slope, curve = (
            firmness @ (trial - usual) ** 2 / 2,
            firmness * (trial - usual),
            np.diag(firmness),
        )
        for terms, offsets, chosen in choices:
            lines = np.arange(len(chosen))
            logits = terms @ trial.astype(np.float32) + offsets
            logits -= logits.max(axis=1, keepdims=True)
            chances = np.exp(logits.clip(min=-40))
            totals = chances.sum(axis=1, keepdims=True)
            chances /= totals
            apart = terms - chances[:, None, :] @ terms
            loss += np.log(totals).sum() - logits[lines, chosen].sum()
            slope -= apart[lines, chosen].sum(axis=0)
            flat = apart.reshape(-1, len(usual))
            curve += flat.T @ (flat * chances.reshape(-1, 1))
        if loss > lowest:
            step /= 2
            continue
        weights, step, lowest = trial, np.linalg.solve(curve, slope), loss
        if slope @ step < 0.5:
            return np.array(weights - step)
    return weights.copy()
