"""The ladder: the model learned again and again, with one more design decision each time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from coview.core.catalogue.export import Export
from coview.core.intervals import Estimate, gain_of
from coview.core.model.snapshot import Snapshot, market_starts
from coview.core.parts import Array
from coview.core.ranking.slots import DEFAULT_COUNT
from coview.indexer.evaluation.measures import Basis, Figures, measure
from coview.indexer.evaluation.replay import COVIEW, Replay, replay, uncapped
from coview.indexer.evaluation.settings import EvaluationSettings
from coview.indexer.evaluation.targets import choose_targets
from coview.indexer.score.terms import TrainingJob, learn_unweighted
from coview.indexer.score.weights import fit_weights
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.settings import TrainingSettings
from coview.indexer.training.train import late_cases, rehearse, usual_cut
from coview.indexer.workers import Workers

MARKET_COSINE = "market cosine"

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
    "co-views": "coviews",
    "bookings in the score": "booking_context",
}
# CSLS as published, in cosines. A fit may weaken it, or drop it.
_FULL_PENALTY = {"hubness": -0.5}
_NO_GUESSES = {"price_gap": 0.0, "party_gap": 0.0, "spare_beds": 0.0}
# Behavioural vectors say nothing of a listing that nobody saw, so it ranks last.
_SEEN_ONLY = {"unseen": -2.0}
_MOST_FROM_EVERY_VIEW = 10_000


@dataclass(frozen=True)
class Rung:
    name: str
    figures: Figures
    # Recall at 10 less that of the rung before, case by case.
    gain: Estimate | None
    # The mean cosine of two viewed listings of one market. Near 1, vectors tell only the market.
    market_cosine: float | None


@dataclass(frozen=True)
class Purpose:
    """What a decision is for, measured on its rung and on the one before."""

    rung: str
    measure: str
    before: float
    after: float
    # Case by case, for a recall.
    gain: Estimate | None = None


@dataclass(frozen=True)
class Ladder:
    training_sessions: int
    test_sessions: int
    targets: str
    at_10: Basis
    rungs: list[Rung]
    purposes: list[Purpose]


class _Decision(NamedTuple):
    snapshot: Snapshot
    played: Replay
    rung: Rung


def climb(
    export: Export,
    early: Sessions,
    late: Sessions,
    recipe: TrainingSettings,
    settings: EvaluationSettings,
    progress: Callable[[str], None] = lambda _: None,
) -> Ladder:
    starts = market_starts(export.listings)
    kind, cases, _ = choose_targets(late, starts, settings.targets, settings.most_cases)
    from_every_view = Cases.bookings(late).within_markets(starts).at_most(_MOST_FROM_EVERY_VIEW)
    bookings = from_every_view if kind == "bookings" else None
    rungs: list[Rung] = []
    purposes: list[Purpose] = []
    before: _Decision | None = None
    diverse = settings.model_copy(update={"explore_slots": 0})

    def play(snapshot: Snapshot, asked: Cases = cases, name: str = "") -> Replay:
        served = {COVIEW: diverse if name == "diversity" else uncapped(settings)}
        return replay(export, snapshot, late, asked, served, {}, settings.recent_views)

    job = TrainingJob(export.listings, recipe, workers=Workers(recipe.threads))
    for name, snapshot in _snapshots(job, early):
        progress(f"Ladder: {name}")
        group = measure(played := play(snapshot, name=name))
        recalls = before and _recalls(before.played, played)
        rung = Rung(name, group.models[COVIEW], recalls and recalls[2], market_cosine(snapshot))
        rungs.append(rung)
        step = _Decision(snapshot, played, rung)
        if before and (purpose := _purpose(before, step, bookings, play)):
            purposes.append(purpose)
        before = step
    return Ladder(len(early), len(late), kind, group.at_10, rungs, purposes)


def _purpose(
    before: _Decision,
    after: _Decision,
    bookings: Cases | None,
    play: Callable[[Snapshot, Cases], Replay],
) -> Purpose | None:
    """For the decisions that recall over all cases does not judge."""
    old, new = before.rung, after.rung

    def of_recalls(title: str, recalls: tuple[float, float, Estimate] | None) -> Purpose | None:
        return recalls and Purpose(new.name, f"recall at 10, {title}", *recalls)

    def of_shares(title: str, first: Estimate | None, second: Estimate | None) -> Purpose | None:
        return first and second and Purpose(new.name, title, first.value, second.value)

    match new.name:
        case "market negatives" if old.market_cosine is not None and new.market_cosine is not None:
            return Purpose(new.name, MARKET_COSINE, old.market_cosine, new.market_cosine)
        case "booking context" | "bookings in the score" if bookings:
            # The window already pairs a booking with the views just before it.
            recalls = _recalls(play(before.snapshot, bookings), play(after.snapshot, bookings))
            return of_recalls("from every earlier view", recalls)
        case "blend":
            cold, cases = after.snapshot.sessions < after.snapshot.cold_sessions, after.played.cases
            recalls = _recalls(
                before.played, after.played, cold[cases.anchors] | cold[cases.targets]
            )
            return of_recalls("from or to a cold listing", recalls)
        case "hubness, in full" | "hubness, fitted":
            return of_shares("the top 1%'s share", old.figures.top_share, new.figures.top_share)
        case "newcomers":
            return of_shares("coverage", old.figures.coverage, new.figures.coverage)
    return None


def _recalls(
    before: Replay, after: Replay, chosen: Array | bool = True
) -> tuple[float, float, Estimate] | None:
    """Recall at 10 in two replays of the same cases, and the paired gain."""
    counted = (after.eligible > DEFAULT_COUNT) & chosen
    old, new = before.hits(COVIEW)[counted], after.hits(COVIEW)[counted]
    gain = gain_of(new, old, after.cases.sessions[counted]) if counted.any() else None
    return gain and (float(old.mean()), float(new.mean()), gain)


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


def _snapshots(job: TrainingJob, sessions: Sessions) -> Iterator[tuple[str, Snapshot]]:
    def changed(job: TrainingJob, changes: dict[str, Any]) -> TrainingJob:
        return replace(job, settings=job.settings.model_copy(update=changes))

    def fitted(job: TrainingJob) -> dict[str, float]:
        tuning = late_cases(job, sessions, rehearsal.cut)[0] if rehearsal else Cases.none()
        return fit_weights(rehearsal.unweighted if rehearsal else unweighted, tuning, job.settings)

    def plain(weights: dict[str, float]) -> Snapshot:
        return replace(unweighted, newcomer_sample=None).snapshot(weights | _NO_GUESSES)

    job = changed(job, _BARE | {"newcomers": True})
    for name, changes in _VECTOR_RUNGS.items():
        job = changed(job, changes)
        unweighted = learn_unweighted(job, sessions)
        yield name, plain({} if job.settings.objective == "none" else _SEEN_ONLY)
    yield "hubness, in full", plain(_SEEN_ONLY | _FULL_PENALTY)

    # The blend draws little-seen listings towards the middle of their market, where they outscore
    # the rest unless popularity counts. So popularity comes first.
    vectors_job, job = job, changed(job, {"booking_context": False, "popularity": True})
    rehearsal = rehearse(vectors_job, sessions, usual_cut(sessions))
    yield "popularity", plain(fitted(job) | _FULL_PENALTY)
    vectors_job = changed(vectors_job, {"blend": True})
    rehearsal = rehearse(vectors_job, sessions, usual_cut(sessions))
    start = rehearsal.unweighted.warm_start if rehearsal else None
    unweighted = learn_unweighted(vectors_job, sessions, start=start)
    yield "blend", plain(fitted(job) | _FULL_PENALTY)

    for name, switch in _TERM_RUNGS.items():
        job = changed(job, {switch: True})
        yield name, plain(weights := fitted(job))
    yield "guessed price and party", replace(unweighted, newcomer_sample=None).snapshot(weights)
    whole = unweighted.snapshot(weights)
    yield "newcomers", whole
    yield "diversity", whole
