"""The weights of the score's terms, fitted on held-out cases.

A term that helps on one log hurts on another. The model is a conditional logit: a traveller
picks among the homes of the anchor's market that suit the trip, with odds of exp(score). The
anchor's co-views all take part, and a weighted sample stands for the rest of the market.
"""

from typing import NamedTuple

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
from coview.indexer.workers import Workers, one_blas_thread

# From the guessed price, the guessed party, and the party that the trip states.
_GAPS = ("price_gap", "party_gap", "spare_beds")
TERMS = ("cosine", *_GAPS, *LISTING_TERMS, *PAIR_TERMS)
MAX_CASES = 20_000
USUAL_SCALE = 3.8

# In logits. With few cases the weights stay near these, and with none they are these. They were
# fitted on five small logs at once: hotels in Rio, two shops and two simulated rental sites.
_USUAL = {
    "cosine": USUAL_SCALE,
    "price_gap": -0.55,
    "party_gap": -0.4,
    "spare_beds": -0.6,
    "hubness": -2.8,
    "popularity": 0.75,
    "bookings": 0.05,
    "unseen": -2.1,
    "reviews": 0.05,
    "poor_rating": -4.0,
    "near": 0.35,
    "recent": 0.1,
    "after": -0.05,
    "next": 0.25,
    "previous": 0.1,
    "sessions": 0.55,
    "booked": 0.2,
    "two_hops": 0.15,
    "place": -0.05,
    "paired_cosine": -0.4,
    "cosine_squared": -0.1,
    "paired_distance": -0.35,
    "paired_anchor": 0.3,
    "near_squared": 0.2,
    "near_cosine": 0.15,
    "near_anchor": -0.25,
    "near_candidate": -0.15,
}
# Search results make the vectors better, and so leave less to the counts.
_USUAL_WITH_PAGES = {
    "cosine": 5.0,
    "hubness": -4.0,
    "popularity": 0.35,
    "unseen": -1.1,
    "shown": 0.35,
    "near": 0.1,
    "sessions": 0.3,
    "paired_anchor": 0.1,
    "near_squared": 0.0,
    "near_anchor": -0.1,
    "near_candidate": 0.0,
}
# These held for guests who came back to a city, as their reviews show.
_USUAL_WITH_NO_LOG = {
    "cosine": 6.0,
    "price_gap": -0.5,
    "party_gap": -0.5,
    "spare_beds": -0.5,
    "hubness": -1.5,
    "reviews": 0.22,
    "poor_rating": -6.0,
}
# How far a weight is expected to lie from the usual one.
_SPREADS = {"cosine": 3.0, "unseen": 2.0, "hubness": 1.5, "paired": 1.0, "poor_rating": 1.0}
_SPREAD = 0.35
# Weights are stored in cosines, so the cosine must count for something.
_LEAST_COSINE = 1.0
_DRAWS = 48
_BLOCK = 250
ABSENT = -1e4
_ONE_THREAD = Workers(1)


class ChoiceSets(NamedTuple):
    """For each of some cases, the candidates and the one that was chosen."""

    terms: Array  # float32[cases, candidates, terms]
    # In logits: makes up for sampling the candidates, and marks padding as ABSENT.
    offsets: Array
    chosen: Array


class _Homes(NamedTuple):
    """Columns of the listings, with NaN for unknown."""

    price: Array
    capacity: Array
    minimum_nights: Array

    def refuse(self, rows: Array, cases: Cases) -> Array:
        """For the rows of each case: whether a strip for its trip would filter them out."""
        guests, nights = cases.trips["guests"][:, None], cases.trips["nights"][:, None]
        too_short = (nights > 0) & (nights < self.minimum_nights[rows])
        return np.asarray((self.capacity[rows] < guests) | too_short)

    def gaps(self, rows: Array, cases: Cases) -> Array:
        """_GAPS, as the strip measures them: up to one, and unknown is half way."""
        anchors, guests = cases.anchors[:, None], cases.trips["guests"][:, None]
        party = np.where(guests > 0, guests, self.capacity[anchors])
        ratios = np.array([self.price[rows] / self.price[anchors], self.capacity[rows] / party])
        price, size = np.nan_to_num(np.abs(np.log(ratios)).clip(max=1), nan=0.5)
        return np.stack([price, size * (guests == 0), size * (guests > 0)], axis=-1)


def fit_weights(
    unweighted: UnweightedModel, cases: Cases, settings: TrainingSettings
) -> dict[str, float]:
    """By name, in cosines, and as "scale" the logits that a cosine is worth.

    `unweighted` must not have seen the cases.
    """
    switches = [
        (["hubness"], settings.hubness),
        ([*POPULARITY, "shown", "minimum_stay", "reviews"], settings.popularity),
        (PAIR_TERMS, settings.coviews),
        (["bookings", "booked"], settings.booking_context),
    ]
    off = {name for names, on in switches if not on for name in names}
    cases = cases.at_most(MAX_CASES).partly_unstated()
    weights = _fit(unweighted, cases, off, settings.seed)
    cosine = max(weights.pop("cosine"), _LEAST_COSINE)
    return {name: round(x / cosine, 5) for name, x in weights.items()} | {"scale": round(cosine, 5)}


@one_blas_thread()
def _fit(unweighted: UnweightedModel, cases: Cases, off: set[str], seed: int) -> dict[str, float]:
    """In logits."""
    usual = {name: _usual(unweighted).get(name, 0.0) for name in TERMS if name not in off}
    if not len(cases):
        return usual
    # A term that is zero for every listing keeps its usual weight, and would only cost time.
    names = [name for name in usual if name not in LISTING_TERMS or unweighted.has(name)]
    used, workers = np.isin(TERMS, names), Workers(unweighted.threads)
    sampler = Sampler.of(unweighted.sessions + 1, market_starts(unweighted.listings))
    homes = _Homes(
        *(np.array(unweighted.listings[name].to_numpy(), "f4") for name in _Homes._fields)
    )
    cases = cases.where(~homes.refuse(cases.targets[:, None], cases)[:, 0])

    def block(first: int) -> ChoiceSets:
        own, random = (
            cases.where(slice(first, first + _BLOCK)),
            np.random.default_rng([seed, first]),
        )
        sets = _choices(unweighted, homes, own, sampler, random)
        return sets._replace(terms=sets.terms.compress(used, axis=2))

    choices = list(workers.map(block, zip(range(0, len(cases), _BLOCK))))
    prior = np.array([usual[name] for name in names])
    firmness = np.array([_SPREADS.get(name, _SPREAD) ** -2 for name in names])
    weights = likeliest_weights(choices, prior, firmness, workers)
    if "hubness" in names and weights[at := names.index("hubness")] > 0:
        # A reward for being close to everything would hand ever more slots to the same listings.
        prior[at], firmness[at] = 0, 1e12
        weights = likeliest_weights(choices, prior, firmness, workers)
    return usual | dict(zip(names, weights.tolist(), strict=True))


def _usual(unweighted: UnweightedModel) -> dict[str, float]:
    if unweighted.has("shown"):
        return _USUAL | _USUAL_WITH_PAGES
    return _USUAL if unweighted.sessions.any() else _USUAL_WITH_NO_LOG


def _choices(
    unweighted: UnweightedModel,
    homes: _Homes,
    cases: Cases,
    sampler: Sampler,
    random: np.random.Generator,
) -> ChoiceSets:
    """With all of TERMS."""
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
        ABSENT,
        -sampler.log_q(anchors, drawn, _DRAWS, 0),
    )
    offsets[(rows == anchors[:, None]) | homes.refuse(rows, cases)] = ABSENT

    terms = np.zeros((*rows.shape, len(TERMS)), np.float32)
    terms[..., 0] = unweighted.cosines(anchors[:, None], rows)
    terms[..., 1 : 1 + len(_GAPS)] = homes.gaps(rows, cases)
    terms[..., 1 + len(_GAPS) : -len(PAIR_TERMS)] = unweighted.listing_terms[rows]
    of_pairs = terms[:, :MAX_PER_ANCHOR, -len(PAIR_TERMS) :]
    of_pairs[filled] = unweighted.pair_terms(places, anchors.repeat(lengths))
    return ChoiceSets(terms, offsets, chosen)


def likeliest_weights(
    choices: list[ChoiceSets], usual: Array, firmness: Array, workers: Workers = _ONE_THREAD
) -> Array:
    """By Newton's method. The loss is convex, and a step that raises it is halved."""
    weights, step, lowest = usual, np.zeros_like(usual), np.inf
    for _ in range(40):
        trial = weights - step
        prior = firmness @ (trial - usual) ** 2 / 2, firmness * (trial - usual), np.diag(firmness)
        parts = workers.map(_loss, ((sets, trial.astype(np.float32)) for sets in choices))
        loss, slope, curve = map(sum, zip(prior, *parts, strict=True))
        if loss > lowest:
            step /= 2
            continue
        weights, step, lowest = trial, np.linalg.solve(curve, slope), loss
        if slope @ step < 0.5:
            return np.array(weights - step)
    return weights.copy()


def _loss(choices: ChoiceSets, weights: Array) -> tuple[float, Array, Array]:
    """With its first and second derivatives."""
    terms, offsets, chosen = choices
    lines = np.arange(len(chosen))
    logits = (terms.reshape(-1, len(weights)) @ weights).reshape(offsets.shape) + offsets
    logits -= logits.max(axis=1, keepdims=True)
    chances = np.exp(logits.clip(min=-40))
    totals = chances.sum(axis=1, keepdims=True)
    chances /= totals
    apart = terms - chances[:, None, :] @ terms
    slope = -apart[lines, chosen].sum(axis=0)
    apart *= np.sqrt(chances)[..., None]
    flat = apart.reshape(-1, len(weights))
    return float(np.log(totals).sum() - logits[lines, chosen].sum()), slope, flat.T @ flat
