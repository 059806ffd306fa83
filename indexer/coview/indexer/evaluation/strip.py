"""The strip protocol: did the strip hold the listing that the traveller wanted next?"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from coview.core.errors import MissingDataError
from coview.core.intervals import Estimate
from coview.core.model.snapshot import market_starts
from coview.core.parts import Array
from coview.indexer.evaluation.baselines import baselines
from coview.indexer.evaluation.holdout import Evaluation, Holdout
from coview.indexer.evaluation.ladder import Ladder, climb
from coview.indexer.evaluation.measures import Measures, measure, recall_curves
from coview.indexer.evaluation.past import why_undated
from coview.indexer.evaluation.replay import COVIEW, UNCAPPED, Replay, replay, uncapped
from coview.indexer.evaluation.settings import EvaluationSettings
from coview.indexer.evaluation.targets import choose_targets
from coview.indexer.score.coviews import MAX_PER_ANCHOR

_MARKET_SIZES = (1, 100, 1_000, 10_000, 100_000, 2**31)


@dataclass(frozen=True)
class StripResults:
    method: str
    notes: list[str]
    test_sessions: int
    targets: str
    recall_at_10: Estimate | None  # coview's, as in `overall`
    left_out: dict[str, int]
    overall: Measures
    # A target seen in fewer training sessions than this is cold.
    cold_sessions: int
    by_warmth: dict[str, Measures]
    # Whether the session had viewed the target before.
    by_novelty: dict[str, Measures]
    by_market_size: dict[str, Measures]
    recall_curves: dict[str, list[float]]
    ladder: Ladder | None


def evaluate_strips(evaluation: Evaluation, settings: EvaluationSettings) -> StripResults:
    holdout = evaluation.holdout(settings)
    export = holdout.export
    starts = market_starts(export.listings)
    kind, cases, unasked = choose_targets(
        holdout.test, starts, settings.targets, settings.most_cases
    )
    evaluation.progress(f"Asking for the strips of {len(cases):,} cases")
    others = baselines(holdout, cases.anchors)
    served = {COVIEW: settings, UNCAPPED: uncapped(settings)}
    played = replay(
        export, holdout.snapshot, holdout.test, cases, served, others, settings.recent_views
    )
    left_out = {reason: count for reason, count in (unasked | played.left_out).items() if count}
    if not len(played.cases):
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in left_out.items())
        raise MissingDataError(
            f"every case was left out ({reasons}). Check that the store's listings and blocks "
            "cover the time of the log."
        )

    ladder = None
    if settings.ladder:
        early, late = holdout.training, holdout.test
        if early is None:
            early, late, _ = evaluation.split(settings.test_share)
        ladder = climb(export, early, late, evaluation.recipe, settings, evaluation.progress)
    overall, new = measure(played), played.cases.are_new()
    return StripResults(
        method=holdout.method,
        notes=_notes(evaluation, holdout, settings),
        test_sessions=len(holdout.test),
        targets=kind,
        recall_at_10=overall.models[COVIEW].recall_at_10,
        left_out=left_out,
        overall=overall,
        cold_sessions=holdout.snapshot.cold_sessions,
        by_warmth=_groups(played, _by_warmth(holdout, played.cases.targets)),
        by_novelty=_groups(played, {"new to the session": new, "viewed before": ~new}),
        by_market_size=_groups(played, _by_size(played.market_sizes)),
        recall_curves=recall_curves(played),
        ladder=ladder,
    )


def _groups(played: Replay, masks: dict[str, Array]) -> dict[str, Measures]:
    return {name: measure(played, mask) for name, mask in masks.items() if np.any(mask)}


def _by_warmth(holdout: Holdout, targets: Array) -> dict[str, Array]:
    sessions, cold = holdout.sessions_seen[targets], holdout.snapshot.cold_sessions
    return {"warm": sessions >= cold, "cold": sessions < cold, "never seen": sessions == 0}


def _by_size(sizes: Array) -> dict[str, Array]:
    return {
        f"{low:,} or more" if high == _MARKET_SIZES[-1] else f"{low:,} to {high - 1:,}": (
            (sizes >= low) & (sizes < high)
        )
        for low, high in pairwise(_MARKET_SIZES)
    }


def _notes(evaluation: Evaluation, holdout: Holdout, settings: EvaluationSettings) -> list[str]:
    notes = list(holdout.notes)
    if skipped := evaluation.log.report.rows - evaluation.log.report.kept:
        notes.append(f"{skipped:,} rows of the log were skipped. `coview check` says why.")
    if cause := why_undated(holdout.export, holdout.test):
        notes.append(f"No date filter was applied, because {cause}.")
    if holdout.training is None:
        notes.append(
            f"Counting uses the {MAX_PER_ANCHOR} strongest pairs of each listing, which the "
            "snapshot keeps, and then popularity."
        )
    if settings.explore_slots:
        notes.append(
            f"coview gives {settings.explore_slots} of every ten slots to exploration, and the "
            "baselines none. --explore-slots 0 ranks them all."
        )
    return notes
