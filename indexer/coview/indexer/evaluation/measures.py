"""From a replay to its figures. Every share is a fraction."""

from dataclasses import dataclass

import numpy as np

from coview.core.intervals import Estimate, gain_of, jackknife, share_of
from coview.core.parts import Array
from coview.core.ranking.slots import DEFAULT_COUNT, MAX_COUNT
from coview.indexer.evaluation.replay import COVIEW, MISSED, Replay


@dataclass(frozen=True)
class Basis:
    """The cases behind a recall at k: those with more than k eligible listings."""

    cases: int
    left_out: int
    median_eligible: int | None
    least_eligible: int | None  # the 1st percentile


@dataclass(frozen=True)
class Figures:
    """One model's. None is not measured."""

    recall_at_10: Estimate | None
    recall_at_100: Estimate | None
    mrr: Estimate | None
    # Of the listings that were ever eligible, the share that some strip of ten showed.
    coverage: Estimate | None
    # The share of slots that went to the most shown 1% of those listings.
    top_share: Estimate | None
    # coview's recall at 10 less this model's, case by case.
    coview_lead: Estimate | None


@dataclass(frozen=True)
class Measures:
    """Some of the cases, and how each model did on them."""

    at_10: Basis
    at_100: Basis
    models: dict[str, Figures]


def measure(replay: Replay, chosen: Array | None = None) -> Measures:
    """How slots are spread is measured only over all the cases."""
    whole = chosen is None
    chosen = np.ones(len(replay.cases), bool) if chosen is None else chosen
    ten, hundred = (chosen & (replay.eligible > k) for k in (DEFAULT_COUNT, MAX_COUNT))
    sessions, ours = replay.cases.sessions, replay.hits(COVIEW)
    models = {}
    for name, (slots, ranks) in replay.answers.items():
        hits = replay.hits(name)
        coverage, top_share = _spread(slots, replay) if whole else (None, None)
        models[name] = Figures(
            recall_at_10=share_of(hits[ten], sessions[ten]),
            recall_at_100=share_of(ranks[hundred] < MISSED, sessions[hundred]),
            mrr=share_of(((ranks < MISSED) / ranks)[ten], sessions[ten]),
            coverage=coverage,
            top_share=top_share,
            coview_lead=None if name == COVIEW else gain_of(ours[ten], hits[ten], sessions[ten]),
        )
    return Measures(_basis(replay, ten, chosen), _basis(replay, hundred, chosen), models)


def recall_curves(replay: Replay) -> dict[str, list[float]]:
    """Recall at 1 to 100, on the cases with more than a hundred eligible listings."""
    large = replay.eligible > MAX_COUNT
    return {
        name: (
            np.bincount(ranks[large], minlength=MISSED)[1:MISSED].cumsum() / large.sum()
        ).tolist()
        for name, (_, ranks) in replay.answers.items()
        if large.any()
    }


def _basis(replay: Replay, used: Array, chosen: Array) -> Basis:
    if not used.any():
        return Basis(0, int(chosen.sum()), None, None)
    median, least = np.percentile(replay.eligible[used], [50, 1]).round().astype(int).tolist()
    return Basis(int(used.sum()), int((chosen & ~used).sum()), median, least)


def _spread(slots: Array, replay: Replay) -> tuple[Estimate | None, Estimate | None]:
    top = max(1, replay.ever_eligible // 100)
    _, listings = np.unique(slots, return_inverse=True)

    def showings(cases: Array) -> Array:
        return np.bincount(listings[cases][slots[cases] >= 0])

    def coverage(cases: Array) -> float:
        return int(np.count_nonzero(showings(cases))) / replay.ever_eligible

    def top_share(cases: Array) -> float:
        counts = np.sort(showings(cases))
        return float(counts[-top:].sum() / max(1, counts.sum()))

    return jackknife(coverage, replay.cases.sessions), jackknife(top_share, replay.cases.sessions)
