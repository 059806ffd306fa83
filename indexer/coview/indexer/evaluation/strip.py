"""The strip protocol: did the strip hold the listing that the traveller wanted next?"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from coview.core.errors import MissingDataError
from coview.core.intervals import Estimate
from coview.core.model.snapshot import COLD_SESSIONS, market_starts
from coview.core.parts import Array
from coview.indexer.evaluation.baselines import baselines
from coview.indexer.evaluation.holdout import Subject, Trial
from coview.indexer.evaluation.ladder import Ladder, climb
from coview.indexer.evaluation.measures import Group, measure, recall_curves
from coview.indexer.evaluation.past import why_undated
from coview.indexer.evaluation.questions import Questions
from coview.indexer.evaluation.replay import COVIEW, UNCAPPED, Replay, replay, uncapped
from coview.indexer.evaluation.settings import EvaluationSettings
from coview.indexer.training.coviews import MAX_PER_ANCHOR

_MARKET_SIZES = (1, 100, 1_000, 10_000, 100_000, 2**31)


@dataclass(frozen=True)
class StripResults:
    method: str
    notes: list[str]
    test_sessions: int
    targets: str
    recall_at_10: Estimate | None  # coview's, as in `overall`
    left_out: dict[str, int]
    overall: Group
    by_warmth: dict[str, Group]
    by_market_size: dict[str, Group]
    recall_curves: dict[str, list[float]]
    ladder: Ladder | None


def evaluate_strips(subject: Subject, settings: EvaluationSettings) -> StripResults:
    trial = subject.trial(settings)
    export = trial.export
    starts = market_starts(export.listings)
    questions = Questions.of(trial.test, starts, settings.targets, settings.most_cases)
    subject.progress(f"Asking for the strips of {questions.cases.size:,} cases")
    others = baselines(trial, questions.cases.anchors)
    served = {COVIEW: settings, UNCAPPED: uncapped(settings)}
    played = replay(export, trial.snapshot, questions, served, others, settings.recent_views)
    if not played.cases.size:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in played.left_out.items())
        raise MissingDataError(
            f"every case was left out ({reasons}). Check that the store's listings and blocks "
            "cover the time of the log."
        )

    ladder = None
    if settings.ladder:
        early, late = trial.training, trial.test
        if early is None:
            early, late = subject.split(settings.test_share)
        ladder = climb(export, early, late, subject.recipe, settings, subject.progress)
    overall = measure(played)
    return StripResults(
        method=trial.method,
        notes=_notes(subject, trial, settings),
        test_sessions=len(trial.test),
        targets=questions.targets,
        recall_at_10=overall.models[COVIEW].recall_at_10,
        left_out=played.left_out,
        overall=overall,
        by_warmth=_groups(played, _by_warmth(trial.sessions_seen[played.cases.targets])),
        by_market_size=_groups(played, _by_size(played.market_sizes)),
        recall_curves=recall_curves(played),
        ladder=ladder,
    )


def _groups(played: Replay, masks: dict[str, Array]) -> dict[str, Group]:
    return {name: measure(played, mask) for name, mask in masks.items() if np.any(mask)}


def _by_warmth(sessions: Array) -> dict[str, Array]:
    return {
        "warm": sessions >= COLD_SESSIONS,
        "cold": sessions < COLD_SESSIONS,
        "never seen": sessions == 0,
    }


def _by_size(sizes: Array) -> dict[str, Array]:
    return {
        f"{low:,} or more" if high == _MARKET_SIZES[-1] else f"{low:,} to {high - 1:,}": (
            (sizes >= low) & (sizes < high)
        )
        for low, high in pairwise(_MARKET_SIZES)
    }


def _notes(subject: Subject, trial: Trial, settings: EvaluationSettings) -> list[str]:
    notes = list(trial.notes)
    if skipped := subject.log.report.rows - subject.log.report.kept:
        notes.append(f"{skipped:,} rows of the log were skipped. `coview check` says why.")
    if cause := why_undated(trial.export, trial.test):
        notes.append(f"No date filter was applied, because {cause}.")
    if trial.training is None:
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
