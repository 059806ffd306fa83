"""Finds the number of sessions at which behaviour is as good as content."""

from itertools import pairwise

import numpy as np

from coview.core.model.blend import blend
from coview.core.model.peers import Contributions
from coview.core.parts import Array
from coview.indexer.behaviour.sampler import Sampler
from coview.indexer.sessions.cases import Cases

USUAL = 40.0
# One or two sessions teach little but noise, which must not replace all that the tower knew.
# Too few cases lead to such listings for the fit to notice.
LEAST_WITH_TOWER = 3.0
CANDIDATES = (0.0, 1.0, 3.0, 8.0, 20.0, USUAL, 100.0, 250.0)
# Content that foretells this share of behaviour is trusted in full.
_ENOUGH_EXPLAINED = 0.3
_MIN_CASES = 100
_MAX_CASES = 5000
_RIVALS = 128
_LEAST_GAIN = 0.002  # in discounted gain, where the first place is worth 1
# Blending draws little-seen listings towards the middle, where they outscore the rest unless
# popularity counts. The real score has that term, so each candidate gets its best weight for it.
_POPULARITY_WEIGHTS = (0.0, 0.03, 0.07, 0.15)


def fit_half_sessions(
    behaviour: Array,
    content: Array,
    sessions: Array,
    held_out: Cases,
    starts: Array,
    random: np.random.Generator,
) -> float | None:
    """The best of the candidates that clearly beat 0 on held-out cases. None if too few."""
    # An unseen listing is the same under every candidate, and has a term of its own.
    seen = np.flatnonzero((sessions[held_out.anchors] > 0) & (sessions[held_out.targets] > 0))
    if len(seen) < _MIN_CASES:
        return None
    chosen = random.permutation(seen)[:_MAX_CASES]
    anchors, targets = held_out.anchors[chosen], held_out.targets[chosen]
    rivals = Sampler.of(sessions, starts, power=0.25).draw(targets, _RIVALS, 0, random)
    cases = np.column_stack([anchors, targets, rivals])
    rows, places = np.unique(cases, return_inverse=True)
    counted = (rivals != anchors[:, None]) & (rivals != targets[:, None])
    popularity = np.log1p(sessions[cases[:, 1:]], dtype=np.float32)

    def gains(scores: Array) -> Array:
        beaten_by = np.count_nonzero((scores[:, 1:] >= scores[:, :1]) & counted, axis=1)
        discounted: Array = 1 / np.log2(2 + beaten_by)
        return discounted

    results = []
    for half in CANDIDATES:
        vectors = blend(behaviour[rows], content[rows], sessions[rows], half)
        cosines = (vectors[places[:, 1:]] @ vectors[places[:, 0], :, None])[..., 0]
        tried = [gains(cosines + weight * popularity) for weight in _POPULARITY_WEIGHTS]
        results.append(max(tried, key=np.sum))
    gained = np.array(results) - results[0]
    means, noise = gained.mean(axis=1), 2 * gained.std(axis=1) / np.sqrt(len(chosen))
    return CANDIDATES[np.argmax(means * (means > noise.clip(min=_LEAST_GAIN)))]


def guess_half_sessions(own: Contributions, content: Array, starts: Array) -> float:
    """With nothing held out: the usual number, as far as content foretells behaviour."""
    return round(USUAL * _explained(own, content, starts), 1)


def trust_in(content: Array, behaviour: Array, sessions: Array, starts: Array) -> float:
    """From 0 to 1, by the listings whose behaviour is well known."""
    well_known = Contributions(behaviour, sessions >= sessions[sessions > 0].mean())
    return min(_explained(well_known, content, starts) / _ENOUGH_EXPLAINED, 1)


def _explained(own: Contributions, content: Array, starts: Array) -> float:
    """How much of behaviour within markets content foretells, for the listings with weight."""
    agreement, spreads = 0.0, np.zeros(2)
    for first, stop in pairwise(starts):
        rows = first + np.flatnonzero(own.weights[first:stop])[:_MAX_CASES]
        if len(rows) > 1:
            both = np.array([own.vectors[rows], content[rows]])
            both -= both.mean(axis=1, keepdims=True)
            agreement += float(np.sum(both[0] * both[1]))
            spreads += np.sum(both**2, axis=(1, 2))
    return max(agreement, 0) ** 2 / max(float(spreads.prod()), 1e-9)
