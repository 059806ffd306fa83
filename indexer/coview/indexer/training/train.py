"""From sessions to a snapshot.

A build learns twice. A rehearsal on the early sessions meets the late ones as strangers: half
of those fit the score's weights, and the other half measure it. Then all the sessions are
learned from, with those weights.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coview.core.catalogue.export import Export
from coview.core.errors import CoviewError
from coview.core.model.session.model import MODEL as SESSION
from coview.core.model.snapshot import COLD_SESSIONS, Snapshot, market_starts
from coview.core.model.trips import MODEL as TRIPS
from coview.core.parts import Array, Bundle
from coview.indexer.session.ground import Ground
from coview.indexer.session.reading import Reading, final_models, rehearse_reading
from coview.indexer.session.trips import learn_trips
from coview.indexer.training.behaviour import epochs_for
from coview.indexer.training.cases import Cases, hits
from coview.indexer.training.evidence import Evidence, Job, gather_evidence
from coview.indexer.training.partitions import Workers
from coview.indexer.training.record import Record
from coview.indexer.training.sessions import NO_ROW, Sessions
from coview.indexer.training.settings import TrainingSettings
from coview.indexer.training.weights import fit_weights

# This many sessions are late, within these shares of the log.
LATE_SESSIONS = 16_000
_LATE_SHARES = (0.005, 0.2)
# Fewer cases than this neither fit nor measure anything.
MIN_CASES = 100
MAX_TEST_CASES = 20_000


@dataclass(frozen=True)
class Rehearsal:
    """A model of the sessions before `cut`, and the cases from there on."""

    cut: int
    evidence: Evidence
    tuning: Cases
    test: Cases
    weights: dict[str, float]

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.evidence.snapshot(self.weights)


@dataclass(frozen=True)
class Findings:
    """What is kept of a rehearsal."""

    weights: dict[str, float]
    half_sessions: float
    test: Cases
    hits: Array  # bool, for each test case
    reading: Reading

    @classmethod
    def of(cls, job: Job, sessions: Sessions, rehearsal: Rehearsal) -> "Findings":
        test = rehearsal.test
        return cls(
            rehearsal.weights,
            rehearsal.evidence.half_sessions,
            test,
            hits(rehearsal.snapshot, test),
            rehearse_reading(job, sessions, rehearsal.cut, rehearsal.snapshot),
        )


def train(
    export: Export,
    sessions: Sessions,
    settings: TrainingSettings,
    progress: Callable[[str], None] = lambda _: None,
    embeddings: Array | None = None,
) -> Snapshot:
    job = Job(export.listings, settings, progress, embeddings, Workers(settings.threads))
    rehearsal = rehearse(job, sessions, usual_cut(sessions))
    findings = Findings.of(job, sessions, rehearsal) if rehearsal else None
    del rehearsal
    return learn(job, sessions, findings)


def usual_cut(sessions: Sessions) -> int:
    least, most = (round(len(sessions) * share) for share in _LATE_SHARES)
    return len(sessions) - min(max(LATE_SESSIONS, least), most)


def late_cases(job: Job, sessions: Sessions, cut: int) -> tuple[Cases, Cases]:
    """The cases that tune and those that test: of even and of odd sessions, from `cut` on."""
    cases = Cases.of(sessions[cut:], market_starts(job.listings))
    cases = cases._replace(sessions=cases.sessions + cut)
    odd = cases.sessions % 2 == 1
    tuning, test = cases.where(~odd), cases.where(odd).at_most(MAX_TEST_CASES)
    return _stressing_bookings(tuning, sessions) if job.settings.booking_context else tuning, test


def _stressing_bookings(cases: Cases, sessions: Sessions) -> Cases:
    """Repeat each session's step to its booking, until these count as much as all other steps.

    Bookings are what a strip is for, and are chosen differently from mere views. A few must not
    decide everything, so the repeats also grow with their number.
    """
    steps = np.flatnonzero(cases.targets == sessions.booked[cases.sessions])
    last_steps = steps[np.diff(cases.sessions[steps], append=-1) != 0]
    repeats = np.ones(cases.size, np.int64)
    repeats[last_steps] = max(1, min(cases.size // max(len(last_steps), 1), len(last_steps) // 20))
    return cases.where(np.arange(cases.size).repeat(repeats))


def rehearse(job: Job, sessions: Sessions, cut: int) -> Rehearsal | None:
    """None if the late sessions are too few."""
    tuning, test = late_cases(job, sessions, cut)
    if min(tuning.size, test.size) < MIN_CASES:
        return None
    job.progress(f"Learning from the first {cut:,} sessions, to try the result on the rest")
    evidence = gather_evidence(job, sessions[:cut], held_out=tuning)
    job.progress("  the score's weights")
    return Rehearsal(cut, evidence, tuning, test, fit_weights(evidence, tuning, job.settings))


def learn(job: Job, sessions: Sessions, findings: Findings | None) -> Snapshot:
    job.progress(
        f"Learning from {len(sessions):,} sessions" if len(sessions) else "Learning from attributes"
    )
    evidence = gather_evidence(
        job, sessions, half_sessions=findings.half_sessions if findings else None
    )
    weights = findings.weights if findings else fit_weights(evidence, Cases.none(), job.settings)
    tested = (findings.test, findings.hits) if findings else (Cases.none(), np.zeros(0, bool))
    record = Record.of(job.listings, sessions, *tested)
    own_settings = set(TrainingSettings.model_fields)
    snapshot = evidence.snapshot(
        weights,
        settings=job.settings.model_dump(mode="json", include=own_settings),
        training={
            "sessions": len(sessions),
            "views": len(sessions.rows),
            "bookings": int(np.count_nonzero(sessions.booked != NO_ROW)),
            "epochs": epochs_for(sessions, job.settings),
            "newest_time": record.newest_time,
            "embeddings": job.embeddings is not None,
            "listings": len(evidence.sessions),
            "seen_listings": int(np.count_nonzero(evidence.sessions)),
            "warm_listings": int(np.count_nonzero(evidence.sessions >= COLD_SESSIONS)),
        },
        metrics={"hit_rate_at_10": float(findings.hits.mean()), "cases": findings.test.size}
        if findings
        else {},
    )
    _check_sound(snapshot)
    # Each listing's sessions as training weighed them, which drift is measured against.
    demand = {"sessions": sessions.tally(len(evidence.sessions), sessions.weights).astype("f4")}
    models = {"record": record.to_bundle(), "demand": Bundle(demand, {})}
    del evidence
    reading = findings.reading if findings else Reading()
    if len(sessions):
        ground = Ground.sampled(job.listings, snapshot, sessions)
        models[SESSION] = final_models(reading, job, sessions, ground).to_bundle()
        models[TRIPS] = learn_trips(job, sessions, ground).to_bundle()
    facts = snapshot.facts | {"session": reading.stages}
    return replace(snapshot, models=snapshot.models | models, facts=facts)


def _check_sound(snapshot: Snapshot) -> None:
    lengths = np.einsum("ij,ij->i", snapshot.vectors, snapshot.vectors, dtype=np.float32)
    finite = np.isfinite(snapshot.terms).all() and np.isfinite(snapshot.coviews.terms).all()
    if not (finite and (np.abs(lengths - 1) < 0.01).all()):
        raise CoviewError(
            "learning gave a zero or non-finite value, so no model is published. Look for "
            "extreme numbers in the listings and their embeddings with `coview check`."
        )
