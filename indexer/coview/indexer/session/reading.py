"""How a snapshot reads sessions: each stage is fitted, and kept only if it wins.

It all happens on the rehearsal, whose vectors and counts never saw the late sessions. Three in
four of those fit, and the rest judge each stage against the best before it.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coview.core.intervals import mean_of
from coview.core.model.session.model import SessionModel, SessionModels
from coview.core.model.snapshot import Snapshot, market_starts
from coview.core.parts import Array
from coview.indexer.session.choices import choices_of, fit_weights
from coview.indexer.session.ground import Ground
from coview.indexer.session.history import history_of
from coview.indexer.session.steps import Steps
from coview.indexer.training.cases import STRIP
from coview.indexer.training.evidence import Job
from coview.indexer.training.partitions import cores, one_blas_thread
from coview.indexer.training.sessions import Sessions

_LEAST_JUDGED, _MOST_JUDGED = 200, 12_000
# One step for so many of the log's views, within these bounds, so that a small build stays quick.
_VIEWS_FOR_STEP, _LEAST_STEPS, _MOST_STEPS = 14, 6000, 80_000
# Steps are also capped by the listings that all their scans add up to.
_MOST_SCANNED = 4_000_000_000
# Up to this size the ranker learns on shortlists from the whole catalogue, and not one market.
_SMALL_CATALOGUE = 100_000


@dataclass
class Contest:
    """The best model so far for one surface, and how each challenger did against its forerunner."""

    ground: Ground
    judged: Steps
    ranks: Array
    best: SessionModel | None = None
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)

    def challenge(self, name: str, model: SessionModel) -> bool:
        """It wins if its gain in NDCG at 10 is beyond the paired 95% interval."""
        ranks = self.ground.ranks(model, self.judged)
        gain = mean_of(_ndcg(ranks) - _ndcg(self.ranks), self.judged.sessions)
        self.stages[name] = {
            "kept": gain.low > 0,
            "hit_rate_at_10": float(np.mean(ranks <= STRIP)),
            "hit_rate_without": float(np.mean(self.ranks <= STRIP)),
            "ndcg_gain": list(gain),
            "cases": len(ranks),
        }
        if gain.low > 0:
            self.best, self.ranks = model, ranks
        return gain.low > 0


@dataclass(frozen=True)
class Reading:
    models: SessionModels = field(default_factory=SessionModels)
    # By the name of each stage that was tried.
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)


@one_blas_thread()
def rehearse_reading(job: Job, sessions: Sessions, cut: int, snapshot: Snapshot) -> Reading:
    """`snapshot` was learned from the sessions before `cut`."""
    early, late = sessions[:cut], sessions[cut:][-10 * _MOST_STEPS :]
    ground = Ground.sampled(job.listings, snapshot, late)
    most = min(max(len(sessions.rows) // _VIEWS_FOR_STEP, _LEAST_STEPS), _MOST_STEPS)
    steps = Steps.to_next_view(late, ground.places).at_most(most)
    fitting, judged = _split(ground, ground.within_markets(steps).with_recent_views())
    if not _enough(fitting, judged):
        return Reading()
    job.progress("  the session as the query")
    history, usual = history_of(early, market_starts(job.listings)), SessionModel.usual(snapshot)
    contest = Contest(ground, judged, ground.ranks(usual, judged.from_anchor_alone()))

    model, scale = fit_weights(ground, usual._replace(history=history), fitting)
    contest.challenge("recent_views", model.unranked())
    if job.settings.query_tower:
        from coview.indexer.session.tower import fit_tower, settled

        tower = fit_tower(ground, _split(ground, steps.with_recent_views())[0], job.settings.seed)
        tower = settled(tower, ground, early, job.settings.seed)
        towered = fit_weights(ground, model._replace(tower=tower), fitting)
        if contest.challenge("query_tower", towered[0].unranked()):
            model, scale = towered
    if job.settings.ranker:
        job.progress("  the ranker")
        everywhere = ground.size <= _SMALL_CATALOGUE
        steps = steps if everywhere else ground.within_markets(steps)
        _try_ranker(job, contest, "ranker", model, scale, steps, everywhere)

    bookings = ground.within_markets(Steps.to_booking(late, ground.places)).at_most(most)
    fitting, judged = _split(ground, bookings)
    if not _enough(fitting, judged):
        return Reading(SessionModels(contest.best), contest.stages)
    job.progress("  the sold-out page")
    served = judged if contest.best else judged.from_anchor_alone()
    sold_out = Contest(ground, judged, ground.ranks(contest.best or usual, served))
    model, scale = fit_weights(ground, model, fitting)
    sold_out.challenge("sold_out", model.unranked())
    if job.settings.ranker:
        _try_ranker(job, sold_out, "sold_out_ranker", model, scale, bookings, False)
    return Reading(SessionModels(contest.best, sold_out.best), contest.stages | sold_out.stages)


@one_blas_thread()
def final_models(reading: Reading, job: Job, sessions: Sessions, ground: Ground) -> SessionModels:
    """Those of the rehearsal, carried over to the snapshot that learned from all sessions."""
    kept = [model for model in reading.models if model]
    if not kept:
        return reading.models
    tower, history = kept[0].tower, kept[0].history
    if tower.hidden.any():
        from coview.indexer.session.tower import settled

        tower = settled(tower, ground, sessions, job.settings.seed)
    if any(len(model.forest.leaves) for model in kept):
        history = history_of(sessions, market_starts(job.listings))
    return SessionModels(
        *(model and model._replace(tower=tower, history=history) for model in reading.models)
    )


def _try_ranker(
    job: Job,
    contest: Contest,
    name: str,
    model: SessionModel,
    scale: float,
    steps: Steps,
    everywhere: bool,
) -> None:
    try:
        from coview.indexer.session.ranker import fit_trees, forest_of
    except OSError as error:
        # LightGBM's wheel does not bring the OpenMP library that it is linked to.
        contest.stages[name] = {"kept": False, "fault": f"{error}. Install libgomp1, or libomp"}
        return
    steps = _affordable(contest.ground, steps).partly_unstated()
    choices = choices_of(contest.ground, model, steps, everywhere=everywhere)
    fitting, judging = ~_judges(choices.sessions), _judges(choices.sessions)
    if len(np.unique(choices.sessions[fitting])) < 2 or not judging.any():
        return
    # OpenMP's threads spin while they wait for each other, which is ruinous if a core is taken.
    how = scale, max(1, (job.settings.threads or cores()) // 2), job.settings.seed
    trees = fit_trees(choices.where(fitting), *how)
    if contest.challenge(name, model._replace(forest=forest_of(trees, scale))):
        # The trees gain from every session there is, so the judges now join in.
        trees = fit_trees(choices, *how, trees=trees.best_iteration)
        contest.best = model._replace(forest=forest_of(trees, scale))


def _judges(sessions: Array) -> Array:
    """Odd ones, since the even ones fitted the anchor's score."""
    return np.asarray(sessions % 4 == 1)


def _split(ground: Ground, steps: Steps) -> tuple[Steps, Steps]:
    steps = _affordable(ground, steps)
    judges = _judges(steps.sessions)
    return steps.where(~judges), steps.where(judges).at_most(_MOST_JUDGED)


def _enough(fitting: Steps, judged: Steps) -> bool:
    return min(len(fitting), len(judged)) >= _LEAST_JUDGED


def _affordable(ground: Ground, steps: Steps) -> Steps:
    scanned = ground.sizes[ground.markets[steps.anchors]].sum()
    return steps.at_most(int(len(steps) * _MOST_SCANNED / max(scanned, 1)))


def _ndcg(ranks: Array) -> Array:
    return np.asarray((ranks <= STRIP) / np.log2(1 + ranks))
