"""How a snapshot reads sessions: each stage is fitted, and kept only if it proves itself.

It all happens on the rehearsal, whose vectors and counts never saw the late sessions. Most of
those fit, and the rest judge each stage against the best before it.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from coview.core.intervals import mean_of
from coview.core.model.session.model import SessionModel, SessionModels
from coview.core.model.snapshot import Snapshot, market_starts
from coview.core.parts import Array
from coview.indexer.score.ranks import STRIP
from coview.indexer.score.terms import TrainingJob
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.stages.choices import Fitted, choices_of, fit_weights, usual_model
from coview.indexer.stages.history import history_of
from coview.indexer.stages.index import TrainingIndex
from coview.indexer.workers import one_blas_thread
from coview.runtime.cores import cores

_LEAST_JUDGED, _MOST_JUDGED = 200, 6000
# One case for so many of the log's views, within these bounds, so that a small build stays quick.
_VIEWS_FOR_CASE, _LEAST_CASES, _MOST_CASES = 12, 6000, 80_000
# Cases are also capped by the listings that all their scans add up to.
_MOST_SCANNED = 4_000_000_000
# The ranker learns on shortlists from the whole catalogue, and not from the anchor's market, up to
# this size and if at least this share of the steps lead to another market.
_SMALL_CATALOGUE, _CROSSING = 100_000, 0.1


class Trial(NamedTuple):
    """Held-out cases of one surface, in a training index's rows, and each target's rank."""

    cases: Cases
    ranks: Array


@dataclass
class StageSelection:
    """The best model so far for one surface, and how each challenger did against its forerunner."""

    index: TrainingIndex
    trial: Trial
    best: SessionModel | None = None
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)

    def challenge(self, name: str, model: SessionModel, *, presumed: bool = False) -> bool:
        """It needs a gain in NDCG at 10 beyond the paired 95% interval.

        A stage that is `presumed` to help is kept unless it loses by as much.
        """
        cases, before = self.trial
        ranks = self.index.ranks(model, cases)
        gain = mean_of(_ndcg(ranks) - _ndcg(before), cases.sessions)
        kept = gain.high >= 0 if presumed else gain.low > 0
        self.stages[name] = {
            "kept": kept,
            "hit_rate_at_10": float(np.mean(ranks <= STRIP)),
            "hit_rate_without": float(np.mean(before <= STRIP)),
            "ndcg_gain": list(gain),
            "cases": len(ranks),
        }
        if kept:
            self.best, self.trial = model, Trial(cases, ranks)
        return kept


@dataclass(frozen=True)
class SelectedStages:
    models: SessionModels
    # By the name of each stage that was tried.
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)
    # By surface, for the models that were judged.
    trials: dict[str, Trial] = field(default_factory=dict)

    @classmethod
    def usual(cls, snapshot: Snapshot) -> "SelectedStages":
        return cls(SessionModels(usual_model(snapshot)))

    def carried_over(self, job: TrainingJob, sessions: Sessions) -> SessionModels:
        """The models for a snapshot that has gone on to learn from these sessions."""
        kept = [model for model in self.models if model]
        if not kept:
            return self.models
        tower, history = kept[0].tower, kept[0].history
        if job.settings.objective == "skip-gram":
            # Its vectors start afresh. Attention holds in any space of vectors, but the turn not.
            tower = tower._replace(turn=np.zeros_like(tower.turn))
        if any(len(model.forest.leaves) for model in kept):
            history = history_of(sessions, market_starts(job.listings))
        return SessionModels(
            *(model and model._replace(tower=tower, history=history) for model in self.models)
        )


@one_blas_thread()
def select_stages(
    job: TrainingJob, sessions: Sessions, cut: int, snapshot: Snapshot
) -> SelectedStages:
    """`snapshot` was learned from the sessions before `cut`."""
    index = TrainingIndex.sampled(job, snapshot, sessions)
    most = min(max(len(sessions.rows) // _VIEWS_FOR_CASE, _LEAST_CASES), _MOST_CASES)
    first = max(cut, len(sessions) - 10 * _MOST_CASES)
    cases = Cases.every_prefix(sessions[first:], index.places).numbered_from(first).at_most(most)
    fitting, judged = _split(
        index, sessions, cases.within_markets(index.starts).with_recent_views()
    )
    early, usual = sessions[:cut], SessionModel.usual(snapshot)
    blank = usual._replace(history=history_of(early, market_starts(job.listings)))
    fitted = fit_weights(index, blank, fitting)
    if not _enough(fitting, judged):
        return SelectedStages(SessionModels(fitted.model.unranked()))

    job.progress("  the session as the query")
    page = StageSelection(index, Trial(judged, index.served_ranks(None, judged)))
    page.challenge("recent_views", fitted.model.unranked(), presumed=True)
    if job.settings.query_tower:
        from coview.indexer.stages.tower import fit_tower

        tower = fit_tower(
            index, _split(index, sessions, cases.with_recent_views())[0], job.settings.seed
        )
        towered = fit_weights(index, blank._replace(tower=tower), fitting)
        if page.challenge("query_tower", towered.model.unranked()):
            fitted = towered
    everywhere = _is_one_choice(index, cases)
    ranked = cases if everywhere else cases.within_markets(index.starts)
    _try_ranker(job, page, "ranker", fitted, _split(index, sessions, ranked)[0], everywhere)

    bookings = Cases.bookings(sessions[first:], index.places).numbered_from(first)
    bookings = bookings.within_markets(index.starts).at_most(most)
    fitting, judged = _split(index, sessions, bookings)
    if not _enough(fitting, judged):
        return SelectedStages(SessionModels(page.best), page.stages, {"listing_page": page.trial})
    job.progress("  the sold-out page")
    sold_out = StageSelection(index, Trial(judged, index.served_ranks(page.best, judged)))
    fitted = fit_weights(index, fitted.model, fitting)
    sold_out.challenge("sold_out", fitted.model.unranked())
    _try_ranker(job, sold_out, "sold_out_ranker", fitted, fitting, everywhere=False)
    return SelectedStages(
        SessionModels(page.best, sold_out.best),
        page.stages | sold_out.stages,
        {"listing_page": page.trial, "sold_out": sold_out.trial},
    )


def _try_ranker(
    job: TrainingJob,
    selection: StageSelection,
    name: str,
    fitted: Fitted,
    cases: Cases,
    everywhere: bool,
) -> None:
    if not job.settings.ranker:
        return
    try:
        from coview.indexer.stages.ranker import fit_trees, forest_of
    except OSError as error:
        # LightGBM's wheel does not bring the OpenMP library that it is linked to.
        selection.stages[name] = {"kept": False, "fault": f"{error}. Install libgomp1, or libomp"}
        return
    job.progress("  the ranker")
    (model, scale), cases = fitted, cases.partly_unstated()
    pools = selection.index.near_pools() if everywhere else None
    choices = choices_of(selection.index, model, cases, pools=pools)
    if len(np.unique(choices.sessions)) < 2:
        return
    # OpenMP's threads spin while they wait for each other, which is ruinous if a core is taken.
    threads = max(1, (job.settings.threads or cores()) // 2)
    trees = fit_trees(choices, scale, threads, job.settings.seed)
    selection.challenge(name, model._replace(forest=forest_of(trees, scale)))


def _is_one_choice(index: TrainingIndex, cases: Cases) -> bool:
    """Whether visitors choose from the whole catalogue, as in a shop."""
    crossing = np.mean(index.markets[cases.anchors] != index.markets[cases.targets])
    return index.size <= _SMALL_CATALOGUE and (len(index.sizes) == 1 or crossing >= _CROSSING)


def _split(index: TrainingIndex, log: Sessions, cases: Cases) -> tuple[Cases, Cases]:
    scanned = index.sizes[index.markets[cases.anchors]].sum()
    fitting, judged = cases.at_most(int(len(cases) * _MOST_SCANNED / max(scanned, 1))).split(log)
    return fitting, judged.at_most(_MOST_JUDGED)


def _enough(fitting: Cases, judged: Cases) -> bool:
    return min(len(fitting), len(judged)) >= _LEAST_JUDGED


def _ndcg(ranks: Array) -> Array:
    return np.asarray((ranks <= STRIP) / np.log2(1 + ranks))
