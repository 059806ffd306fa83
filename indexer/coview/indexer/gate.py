"""The release gate: a new model does not replace a better one."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from coview.core.chunked import rows_in
from coview.core.intervals import Estimate, mean_of
from coview.core.model.session.model import SessionModels
from coview.core.model.snapshot import Snapshot, market_starts
from coview.core.parts import Array
from coview.indexer.score.ranks import STRIP, hits
from coview.indexer.score.terms import TrainingJob, learn_unweighted
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.stages.index import TrainingIndex
from coview.indexer.training.record import TrainingRecord
from coview.indexer.training.train import (
    LATE_SESSIONS,
    MAX_TEST_CASES,
    MIN_CASES,
    Rehearsal,
    RehearsalResults,
    learn,
    usual_cut,
)

# Of the hit rate on the served snapshot's own test, a new model may lose this share to drift.
_DRIFT = 0.25
# If its log starts after the old one ended, those cases are from another season.
_DRIFT_AFTER_GAP = 0.5
# A model that learned from less than this share of the served one's log must prove itself.
_LEAST_SHARE = 0.2
# Sessions that the served snapshot saw all match its record. Of newer ones, fewer than this do.
_CHANCE_MATCHES = 0.9
# The finished model may lose this share of its rehearsal's hit rate, on at most so many cases.
_FINISHING, _FINISHING_CASES = 0.05, 2000


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["passed", "refused", "not measured"]
    reason: str
    cases: int = 0
    served_hit_rate: float | None = None
    new_hit_rate: float | None = None
    # The new model's gain in hit rate at 10, and its paired 95% interval.
    gain: Estimate | None = None


class Gate:
    """Compares the served snapshot and the new recipe on sessions that neither learned from."""

    def __init__(self, job: TrainingJob, sessions: Sessions, served: Snapshot | None) -> None:
        self._job, self._sessions, self._served = job, sessions, served
        self._record = TrainingRecord.kept_in(served) if served else None
        self._late = usual_cut(sessions)
        late = sessions[self._late :]
        self._seen = np.ones(len(late), bool)
        if self._record is not None:
            self._seen = self._record.may_have_seen(job.listings, late)
        surplus = np.cumsum(np.append(0, self._seen - _CHANCE_MATCHES))
        self._first_unseen = self._late + int(surplus.argmax())

    @property
    def cut(self) -> int:
        """Where to cut the rehearsal, so that it can be the contender too if that costs little."""
        plenty = len(self._sessions) - self._first_unseen >= LATE_SESSIONS // 2
        return self._first_unseen if plenty else self._late

    def judge(self, rehearsal: Rehearsal | None, rehearsed: RehearsalResults | None) -> Verdict:
        if self._served is None:
            return Verdict("not measured", "there is no served snapshot to compare with")
        verdict = Verdict("not measured", "there are too few sessions to hold any out")
        if rehearsal and rehearsed:
            verdict = self._on_unseen(self._served, rehearsal, rehearsed)
        if verdict.outcome == "refused":
            return verdict
        proven = verdict.gain is not None and verdict.gain.value >= 0
        if not proven and (loss := _lost_log(self._served, self._sessions)):
            return replace(verdict, outcome="refused", reason=f"{loss}, and {verdict.reason}")
        return self._on_its_own_test(self._served, rehearsal) or verdict

    def _on_unseen(
        self, served: Snapshot, rehearsal: Rehearsal, rehearsed: RehearsalResults
    ) -> Verdict:
        """Each model ranks through the serving kernels, with all its stages."""
        job, sessions, first = self._job, self._sessions, self._first_unseen
        ids = job.listings["listing_id"]
        rows = rows_in(ids, served.listings["listing_id"])
        index = TrainingIndex.sampled(job, served, sessions, rows)
        cases = Cases.every_prefix(sessions[first:], index.places).numbered_from(first)
        _, cases = cases.within_markets(index.starts).split(sessions)
        known = (rows >= 0)[index.places >= 0]
        unseen = ~self._seen[cases.sessions - self._late]
        cases = cases.where(unseen & known[cases.anchors] & known[cases.targets])
        cases = cases.at_most(MAX_TEST_CASES)
        if len(cases) < MIN_CASES:
            return Verdict(
                "not measured",
                f"only {len(cases)} held-out cases are newer than the served snapshot's "
                f"training, and {MIN_CASES} are needed",
            )
        old = index.served_ranks(SessionModels.kept_in(served).listing_page, cases) <= STRIP
        del index

        contender, models = rehearsal.snapshot, rehearsed.selected.models
        if rehearsal.cut < first:
            # The served snapshot knows sessions that the rehearsal lacks, and would win by those.
            job.progress("Learning from what the served snapshot saw, for the gate")
            unweighted = learn_unweighted(job, sessions[:first], start=rehearsed.warm_start)
            contender = unweighted.snapshot(rehearsal.weights)
            models = rehearsed.selected.carried_over(job, sessions[:first])
        index = TrainingIndex.sampled(job, contender, sessions)
        new = index.served_ranks(models.listing_page, cases) <= STRIP
        return _compare(old, new, cases, "that are newer than the training of both")

    def _on_its_own_test(self, served: Snapshot, rehearsal: Rehearsal | None) -> Verdict | None:
        """A refusal, or None. In a scrambled log the newest sessions are no test of anything.

        The new model may have seen these cases, so they can count against it but never for it.
        """
        record, sessions = self._record, self._sessions
        if record is None:
            return None
        gap = sessions.timed and record.newest_time and record.newest_time < sessions.times[0]
        known, cases = _carried(record.test, served.listings, self._job.listings)
        if len(cases) < MIN_CASES:
            return None
        # Views scrambled across markets leave no case to rehearse on.
        contender = rehearsal.snapshot if rehearsal else learn(self._job, sessions, None)
        where = "that the served snapshot's build was tested on"
        allowed = _DRIFT_AFTER_GAP if gap else _DRIFT
        verdict = _compare(record.hits[known], hits(contender, cases), cases, where, allowed)
        return verdict if verdict.outcome == "refused" else None


def judge_finished(
    job: TrainingJob, sessions: Sessions, snapshot: Snapshot, rehearsed: RehearsalResults | None
) -> Verdict | None:
    """A refusal, or None. It tries the very snapshot that would be published, as it would load.

    That has learned from every case, so one that does worse than its rehearsal is broken.
    """
    if rehearsed is None or not rehearsed.selected.trials:
        return None
    index = TrainingIndex.sampled(job, snapshot, sessions)
    models = SessionModels.kept_in(snapshot)
    for surface, (cases, before) in rehearsed.selected.trials.items():
        chosen = slice(None, None, -(-len(cases) // _FINISHING_CASES))
        cases, own = cases.where(chosen), getattr(models, surface)
        ranks = index.ranks(own, cases) if own else index.served_ranks(models.listing_page, cases)
        where = f"of the {surface.replace('_', ' ')} surface that the build was tested on"
        verdict = _compare(
            before[chosen] <= STRIP, ranks <= STRIP, cases, where, _FINISHING, "its rehearsal"
        )
        if verdict.outcome == "refused":
            return verdict
    return None


def _lost_log(served: Snapshot, sessions: Sessions) -> str | None:
    """Says so if most of the log is gone. Broken session ids leave many sessions and no steps."""
    before = served.facts.get("training", {"sessions": 0, "views": 0})
    sizes = {
        "sessions": (len(sessions), before["sessions"]),
        "steps from one listing to another": (
            len(sessions.rows) - len(sessions),
            before["views"] - before["sessions"],
        ),
    }
    for name, (new, old) in sizes.items():
        if new < _LEAST_SHARE * old:
            return f"it learned from {new:,} {name}, under a fifth of the served one's {old:,}"
    return None


def _compare(
    served: Array,
    new: Array,
    cases: Cases,
    where: str,
    allowed: float = 0,
    rival: str = "the served snapshot",
) -> Verdict:
    gain = mean_of(new.astype(float) - served, cases.sessions)
    return Verdict(
        "refused" if gain.high < -allowed * served.mean() else "passed",
        f"hit rate at 10 is {new.mean():.1%} against {rival}'s {served.mean():.1%} "
        f"(95% interval of the difference {gain.low:+.1%} to {gain.high:+.1%}), "
        f"on {len(cases):,} cases {where}",
        len(cases),
        float(served.mean()),
        float(new.mean()),
        gain,
    )


def _carried(cases: Cases, source: pa.Table, listings: pa.Table) -> tuple[Array, Cases]:
    """Which cases have both their listings in one market of `listings`, and those in its rows."""
    ids = source["listing_id"].take(np.concatenate([cases.anchors, cases.targets]))
    rows = rows_in(ids, listings["listing_id"]).reshape(2, -1)
    markets = np.searchsorted(market_starts(listings), rows, "right")
    known = (rows >= 0).all(axis=0) & (markets[0] == markets[1])
    return known, Cases.of_pairs(rows[0], rows[1], cases.sessions).where(known)
