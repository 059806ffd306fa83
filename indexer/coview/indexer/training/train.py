"""From sessions to a snapshot.

A build learns twice. A rehearsal on the early sessions meets the late ones as strangers: most
of those fit the score's weights and the session's stages, and the rest measure them.
Then learning goes on with all the sessions, and keeps those weights and stages.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coview.core.catalogue.export import Export
from coview.core.errors import CoviewError
from coview.core.model.session.model import MODEL as SESSION
from coview.core.model.snapshot import Snapshot, market_starts
from coview.core.model.trips import MODEL as TRIPS
from coview.core.parts import Array, Bundle
from coview.indexer.behaviour.vectors import epochs_for
from coview.indexer.score.ranks import hits
from coview.indexer.score.terms import TrainingJob, UnweightedModel, WarmStart, learn_unweighted
from coview.indexer.score.weights import fit_weights
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import NO_ROW, Sessions
from coview.indexer.settings import TrainingSettings
from coview.indexer.stages.index import TrainingIndex
from coview.indexer.stages.selection import SelectedStages, select_stages
from coview.indexer.stages.trips import learn_trips
from coview.indexer.training.record import TrainingRecord
from coview.indexer.workers import Workers

# This many sessions are late, within these shares of the log.
LATE_SESSIONS = 20_000
_LATE_SHARES = (0.005, 0.2)
# Fewer cases than this measure nothing.
MIN_CASES = 100
MAX_TEST_CASES = 20_000
# Fewer than this would hardly move the usual weights.
_LEAST_TUNING = 30


@dataclass(frozen=True)
class Rehearsal:
    """A model of the sessions before `cut`, with weights that were fitted on later ones."""

    cut: int
    unweighted: UnweightedModel
    test: Cases
    weights: dict[str, float]

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.unweighted.snapshot(self.weights)


@dataclass(frozen=True)
class RehearsalResults:
    """What is kept of a rehearsal."""

    weights: dict[str, float]
    warm_start: WarmStart
    test: Cases
    hits: Array  # bool, for each test case, from the anchor alone
    selected: SelectedStages

    @classmethod
    def of(cls, job: TrainingJob, sessions: Sessions, rehearsal: Rehearsal) -> "RehearsalResults":
        return cls(
            rehearsal.weights,
            rehearsal.unweighted.warm_start,
            rehearsal.test,
            hits(rehearsal.snapshot, rehearsal.test),
            select_stages(job, sessions, rehearsal.cut, rehearsal.snapshot),
        )


def train(
    export: Export,
    sessions: Sessions,
    settings: TrainingSettings,
    progress: Callable[[str], None] = lambda _: None,
    embeddings: Array | None = None,
    pages: Sessions | None = None,
) -> Snapshot:
    job = TrainingJob(export.listings, settings, progress, embeddings, Workers(settings.threads))
    job = job if pages is None else replace(job, pages=pages)
    rehearsal = rehearse(job, sessions, usual_cut(sessions))
    rehearsed = RehearsalResults.of(job, sessions, rehearsal) if rehearsal else None
    del rehearsal
    return learn(job, sessions, rehearsed)


def usual_cut(sessions: Sessions) -> int:
    least, most = (round(len(sessions) * share) for share in _LATE_SHARES)
    return len(sessions) - min(max(LATE_SESSIONS, least), most)


def late_cases(job: TrainingJob, sessions: Sessions, cut: int) -> tuple[Cases, Cases]:
    """The cases that tune and those that test, from `cut` on."""
    cases = Cases.next_views(sessions[cut:]).within_markets(market_starts(job.listings))
    tuning, test = cases.numbered_from(cut).split(sessions)
    test = test.at_most(MAX_TEST_CASES)
    return _stressing_bookings(tuning, sessions) if job.settings.booking_context else tuning, test


def _stressing_bookings(cases: Cases, sessions: Sessions) -> Cases:
    """Repeat each session's step to its booking, until these count as much as all other steps.

    Bookings are what a strip is for, and are chosen differently from mere views. A few must not
    decide everything, so the repeats also grow with their number.
    """
    steps = np.flatnonzero(cases.targets == sessions.booked[cases.sessions])
    last_steps = steps[np.diff(cases.sessions[steps], append=-1) != 0]
    repeats = np.ones(len(cases), np.int64)
    repeats[last_steps] = max(1, min(len(cases) // max(len(last_steps), 1), len(last_steps) // 20))
    return cases.where(np.arange(len(cases)).repeat(repeats))


def rehearse(job: TrainingJob, sessions: Sessions, cut: int) -> Rehearsal | None:
    """None if the late sessions are too few."""
    tuning, test = late_cases(job, sessions, cut)
    if len(tuning) < _LEAST_TUNING:
        return None
    job.progress(f"Learning from the first {cut:,} sessions, to try the result on the rest")
    unweighted = learn_unweighted(job, sessions[:cut], held_out=tuning)
    job.progress("  the score's weights")
    return Rehearsal(cut, unweighted, test, fit_weights(unweighted, tuning, job.settings))


def learn(job: TrainingJob, sessions: Sessions, rehearsed: RehearsalResults | None) -> Snapshot:
    job.progress(
        f"Learning from {len(sessions):,} sessions" if len(sessions) else "Learning from attributes"
    )
    unweighted = learn_unweighted(job, sessions, start=rehearsed.warm_start if rehearsed else None)
    weights = (
        rehearsed.weights if rehearsed else fit_weights(unweighted, Cases.none(), job.settings)
    )
    tested = (rehearsed.test, rehearsed.hits) if rehearsed else (Cases.none(), np.zeros(0, bool))
    record = TrainingRecord.of(job.listings, sessions, *tested)
    own_settings = set(TrainingSettings.model_fields)
    snapshot = unweighted.snapshot(
        weights,
        settings=job.settings.model_dump(mode="json", include=own_settings),
        training={
            "sessions": len(sessions),
            "views": len(sessions.rows),
            "bookings": int(np.count_nonzero(sessions.booked != NO_ROW)),
            "pages": len(job.pages_with(sessions)),
            "epochs": epochs_for(sessions, job.settings),
            "newest_time": record.newest_time,
            "embeddings": job.embeddings is not None,
            "listings": len(unweighted.sessions),
            "seen_listings": int(np.count_nonzero(unweighted.sessions)),
        },
        metrics={"hit_rate_at_10": float(rehearsed.hits.mean()), "cases": len(rehearsed.test)}
        if rehearsed and len(rehearsed.test) >= MIN_CASES
        else {},
    )
    warm = np.count_nonzero(snapshot.sessions >= snapshot.cold_sessions)
    snapshot.facts["training"] |= {
        "warm_listings": int(warm),
        "cold_sessions": snapshot.cold_sessions,
    }
    _check_sound(snapshot)
    # Each listing's sessions as training weighed them, which drift is measured against.
    demand = {"sessions": sessions.tally(len(unweighted.sessions), sessions.weights).astype("f4")}
    models = {"record": record.to_bundle(), "demand": Bundle(demand, {})}
    del unweighted
    selected = rehearsed.selected if rehearsed else SelectedStages.usual(snapshot)
    models[SESSION] = selected.carried_over(job, sessions).to_bundle()
    if len(sessions):
        index = TrainingIndex.sampled(job, snapshot, sessions)
        models[TRIPS] = learn_trips(job, sessions, index).to_bundle()
    facts = snapshot.facts | {"session": selected.stages}
    return replace(snapshot, models=snapshot.models | models, facts=facts)


def _check_sound(snapshot: Snapshot) -> None:
    lengths = np.einsum("ij,ij->i", snapshot.vectors, snapshot.vectors, dtype=np.float32)
    finite = np.isfinite(snapshot.terms).all() and np.isfinite(snapshot.coviews.terms).all()
    if not (finite and (np.abs(lengths - 1) < 0.01).all()):
        raise CoviewError(
            "learning gave a zero or non-finite value, so no model is published. Look for "
            "extreme numbers in the listings and their embeddings with `coview check`."
        )
