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
from coview.indexer.score.ranks import STRIP
from coview.indexer.score.terms import TrainingJob
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.stages.choices import choices_of, fit_weights
from coview.indexer.stages.history import history_of
from coview.indexer.stages.index import TrainingIndex
from coview.indexer.workers import one_blas_thread
from coview.runtime.cores import cores

_LEAST_JUDGED, _MOST_JUDGED = 200, 12_000
# One case for so many of the log's views, within these bounds, so that a small build stays quick.
_VIEWS_FOR_CASE, _LEAST_CASES, _MOST_CASES = 14, 6000, 80_000
# Cases are also capped by the listings that all their scans add up to.
_MOST_SCANNED = 4_000_000_000
# Up to this size the ranker learns on shortlists from the whole catalogue, and not one market.
_SMALL_CATALOGUE = 100_000


@dataclass
class StageSelection:
    """The best model so far for one surface, and how each challenger did against its forerunner."""

    index: TrainingIndex
    judged: Cases
    ranks: Array
    best: SessionModel | None = None
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)

    def challenge(self, name: str, model: SessionModel) -> bool:
        """It wins if its gain in NDCG at 10 is beyond the paired 95% interval."""
        ranks = self.index.ranks(model, self.judged)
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
class SelectedStages:
    models: SessionModels = field(default_factory=SessionModels)
    # By the name of each stage that was tried.
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)


@one_blas_thread()
def select_stages(
    job: TrainingJob, sessions: Sessions, cut: int, snapshot: Snapshot
) -> SelectedStages:
    """`snapshot` was learned from the sessions before `cut`."""
    early, late = sessions[:cut], sessions[cut:][-10 * _MOST_CASES :]
    index = TrainingIndex.sampled(job.listings, snapshot, late)
    most = min(max(len(sessions.rows) // _VIEWS_FOR_CASE, _LEAST_CASES), _MOST_CASES)
    cases = Cases.every_prefix(late, index.places).at_most(most)
    fitting, judged = _split(index, cases.within_markets(index.starts).with_recent_views())
    if not _enough(fitting, judged):
        return SelectedStages()
    job.progress("  the session as the query")
    history, usual = history_of(early, market_starts(job.listings)), SessionModel.usual(snapshot)
    selection = StageSelection(index, judged, index.ranks(usual, judged.from_anchor_alone()))

    model, scale = fit_weights(index, usual._replace(history=history), fitting)
    selection.challenge("recent_views", model.unranked())
    if job.settings.query_tower:
        from coview.indexer.stages.tower import fit_tower, fit_turn

        tower = fit_tower(index, _split(index, cases.with_recent_views())[0], job.settings.seed)
        tower = fit_turn(tower, index, early, job.settings.seed)
        towered = fit_weights(index, model._replace(tower=tower), fitting)
        if selection.challenge("query_tower", towered[0].unranked()):
            model, scale = towered
    if job.settings.ranker:
        job.progress("  the ranker")
        everywhere = index.size <= _SMALL_CATALOGUE
        cases = cases if everywhere else cases.within_markets(index.starts)
        _try_ranker(job, selection, "ranker", model, scale, cases, everywhere)

    bookings = Cases.bookings(late, index.places).within_markets(index.starts).at_most(most)
    fitting, judged = _split(index, bookings)
    if not _enough(fitting, judged):
        return SelectedStages(SessionModels(selection.best), selection.stages)
    job.progress("  the sold-out page")
    served = judged if selection.best else judged.from_anchor_alone()
    sold_out = StageSelection(index, judged, index.ranks(selection.best or usual, served))
    model, scale = fit_weights(index, model, fitting)
    sold_out.challenge("sold_out", model.unranked())
    if job.settings.ranker:
        _try_ranker(job, sold_out, "sold_out_ranker", model, scale, bookings, False)
    return SelectedStages(
        SessionModels(selection.best, sold_out.best), selection.stages | sold_out.stages
    )


@one_blas_thread()
def final_models(
    selected: SelectedStages, job: TrainingJob, sessions: Sessions, index: TrainingIndex
) -> SessionModels:
    """Those of the rehearsal, carried over to the snapshot that learned from all sessions."""
    kept = [model for model in selected.models if model]
    if not kept:
        return selected.models
    tower, history = kept[0].tower, kept[0].history
    if tower.hidden.any():
        from coview.indexer.stages.tower import fit_turn

        tower = fit_turn(tower, index, sessions, job.settings.seed)
    if any(len(model.forest.leaves) for model in kept):
        history = history_of(sessions, market_starts(job.listings))
    return SessionModels(
        *(model and model._replace(tower=tower, history=history) for model in selected.models)
    )


def _try_ranker(
    job: TrainingJob,
    selection: StageSelection,
    name: str,
    model: SessionModel,
    scale: float,
    cases: Cases,
    everywhere: bool,
) -> None:
    try:
        from coview.indexer.stages.ranker import fit_trees, forest_of
    except OSError as error:
        # LightGBM's wheel does not bring the OpenMP library that it is linked to.
        selection.stages[name] = {"kept": False, "fault": f"{error}. Install libgomp1, or libomp"}
        return
    cases = _affordable(selection.index, cases).partly_unstated()
    choices = choices_of(selection.index, model, cases, everywhere=everywhere)
    fitting, judging = ~_judges(choices.sessions), _judges(choices.sessions)
    if len(np.unique(choices.sessions[fitting])) < 2 or not judging.any():
        return
    # OpenMP's threads spin while they wait for each other, which is ruinous if a core is taken.
    how = scale, max(1, (job.settings.threads or cores()) // 2), job.settings.seed
    trees = fit_trees(choices.where(fitting), *how)
    if selection.challenge(name, model._replace(forest=forest_of(trees, scale))):
        # The trees gain from every session there is, so the judges now join in.
        trees = fit_trees(choices, *how, trees=trees.best_iteration)
        selection.best = model._replace(forest=forest_of(trees, scale))


def _judges(sessions: Array) -> Array:
    """Odd ones, since the even ones fitted the anchor's score."""
    return np.asarray(sessions % 4 == 1)


def _split(index: TrainingIndex, cases: Cases) -> tuple[Cases, Cases]:
    cases = _affordable(index, cases)
    judges = _judges(cases.sessions)
    return cases.where(~judges), cases.where(judges).at_most(_MOST_JUDGED)


def _enough(fitting: Cases, judged: Cases) -> bool:
    return min(len(fitting), len(judged)) >= _LEAST_JUDGED


def _affordable(index: TrainingIndex, cases: Cases) -> Cases:
    scanned = index.sizes[index.markets[cases.anchors]].sum()
    return cases.at_most(int(len(cases) * _MOST_SCANNED / max(scanned, 1)))


def _ndcg(ranks: Array) -> Array:
    return np.asarray((ranks <= STRIP) / np.log2(1 + ranks))
