"""The ladder: the model learned again and again, with one more design decision each time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coview.core.catalogue.export import Export
from coview.core.intervals import Estimate, gain_of
from coview.core.model.snapshot import Snapshot, market_starts
from coview.core.parts import Array
from coview.core.strip.recommender import DEFAULT_COUNT
from coview.indexer.evaluation.measures import Basis, Figures, measure
from coview.indexer.evaluation.questions import Questions
from coview.indexer.evaluation.replay import COVIEW, replay, uncapped
from coview.indexer.evaluation.settings import EvaluationSettings
from coview.indexer.training.cases import Cases
from coview.indexer.training.evidence import Job, gather_evidence
from coview.indexer.training.partitions import Workers
from coview.indexer.training.sessions import Sessions
from coview.indexer.training.settings import TrainingSettings
from coview.indexer.training.train import late_cases, rehearse, usual_cut
from coview.indexer.training.weights import fit_weights

_BARE = dict.fromkeys(
    ("market_negatives", "booking_context", "blend", "hubness", "popularity", "coviews"), False
)
# These change the vectors, and are judged on the cosine alone.
_VECTOR_RUNGS: dict[str, dict[str, Any]] = {
    "content alone": {"objective": "none"},
    "global negatives": {"objective": "skip-gram"},
    "market negatives": {"market_negatives": True},
    "booking context": {"booking_context": True},
    "softmax": {"objective": "softmax"},
}
# These add a term to the score, whose weights are then fitted afresh.
_TERM_RUNGS = {
    "hubness, fitted": "hubness",
    "popularity": "popularity",
    "co-views": "coviews",
    "bookings in the score": "booking_context",
}
# CSLS as published, in cosines. A fit may weaken it, or drop it.
_FULL_PENALTY = {"hubness": -0.5}
_NO_GUESSES = {"price_gap": 0.0, "party_gap": 0.0}


@dataclass(frozen=True)
class Rung:
    name: str
    figures: Figures
    # Recall at 10 less that of the rung before, case by case.
    gain: Estimate | None
    # The mean cosine of two viewed listings of one market. Near 1, vectors tell only the market.
    market_cosine: float | None


@dataclass(frozen=True)
class Ladder:
    training_sessions: int
    test_sessions: int
    targets: str
    at_10: Basis
    rungs: list[Rung]


def climb(
    export: Export,
    early: Sessions,
    late: Sessions,
    recipe: TrainingSettings,
    settings: EvaluationSettings,
    progress: Callable[[str], None] = lambda _: None,
) -> Ladder:
    starts = market_starts(export.listings)
    questions = Questions.of(late, starts, settings.targets, settings.most_cases)
    rungs: list[Rung] = []
    before: Array | None = None
    diverse = settings.model_copy(update={"explore_slots": 0})
    job = Job(export.listings, recipe, workers=Workers(recipe.threads))
    for name, snapshot in _snapshots(job, early):
        progress(f"Ladder: {name}")
        served = {COVIEW: diverse if name == "diversity" else uncapped(settings)}
        played = replay(export, snapshot, questions, served, {}, settings.recent_views)
        counted = played.eligible > DEFAULT_COUNT
        hits, group = played.hits(COVIEW)[counted], measure(played)
        gain = None if before is None else gain_of(hits, before, played.cases.sessions[counted])
        rungs.append(Rung(name, group.models[COVIEW], gain, market_cosine(snapshot)))
        before = hits
    return Ladder(len(early), len(late), questions.targets, group.at_10, rungs)


def market_cosine(snapshot: Snapshot) -> float | None:
    """Each market weighs as much as it has viewed listings."""
    means, weights = [], []
    for rows in snapshot.market_rows.values():
        vectors = snapshot.vectors[rows][snapshot.sessions[rows] > 0]
        if (count := len(vectors)) > 1:
            total = vectors.sum(axis=0, dtype=np.float64)
            means.append((total @ total - count) / (count * (count - 1)))
            weights.append(count)
    return float(np.average(means, weights=weights)) if means else None


def _snapshots(job: Job, sessions: Sessions) -> Iterator[tuple[str, Snapshot]]:
    def changed(job: Job, changes: dict[str, Any]) -> Job:
        return replace(job, settings=job.settings.model_copy(update=changes))

    job = changed(job, _BARE)
    for name, changes in _VECTOR_RUNGS.items():
        job = changed(job, changes)
        yield name, gather_evidence(job, sessions).snapshot(_NO_GUESSES)

    job = changed(job, {"blend": True})
    rehearsal = rehearse(job, sessions, usual_cut(sessions))
    half_sessions = rehearsal.evidence.half_sessions if rehearsal else None
    evidence = gather_evidence(job, sessions, half_sessions=half_sessions)
    yield "blend", evidence.snapshot(_NO_GUESSES)
    yield "hubness, in full", evidence.snapshot(_NO_GUESSES | _FULL_PENALTY)

    job = changed(job, {"booking_context": False})
    for name, switch in _TERM_RUNGS.items():
        job = changed(job, {switch: True})
        tuning = late_cases(job, sessions, rehearsal.cut)[0] if rehearsal else Cases.none()
        weights = fit_weights(rehearsal.evidence if rehearsal else evidence, tuning, job.settings)
        yield name, evidence.snapshot(weights | _NO_GUESSES)
    whole = evidence.snapshot(weights)
    yield "guessed price and party", whole
    yield "diversity", whole
