"""The next-item protocol of the papers on session-based recommendation.

Every prefix of a session is a case, the whole catalogue is ranked, and a repeat is allowed. No
filter, cap or diversity takes part. The scores come from the kernel that serves sessions.
"""

from dataclasses import dataclass

import numpy as np

from coview.core.errors import MissingDataError
from coview.core.intervals import Estimate, gain_of, share_of
from coview.core.model.session.model import SessionModel, SessionModels
from coview.core.parts import Array
from coview.indexer.evaluation.holdout import Evaluation
from coview.indexer.evaluation.replay import COVIEW
from coview.indexer.evaluation.settings import EvaluationSettings
from coview.indexer.sessions.cases import Cases
from coview.indexer.stages.index import TrainingIndex
from coview.reporting.report import Bars, Headline, Report, Section, Table, percent, who_wins

DEPTH = 20
# Unless --most-cases is given, the cases are as many as scan this many listings in all.
_MOST_SCANNED = 10_000_000_000


@dataclass(frozen=True)
class Scores:
    hit_rate_at_20: Estimate | None
    mrr_at_20: Estimate | None

    @classmethod
    def of(cls, ranks: Array, sessions: Array) -> "Scores":
        hits = ranks <= DEPTH
        return cls(share_of(hits, sessions), share_of(hits / ranks, sessions))


@dataclass(frozen=True)
class NextItemResults(Scores):
    method: str
    notes: list[str]
    test_sessions: int
    cases: int
    listings: int
    models: dict[str, Scores]
    # In hit rate, paired.
    lead_over_popularity: Estimate | None


def evaluate_next_item(evaluation: Evaluation, settings: EvaluationSettings) -> NextItemResults:
    holdout = evaluation.holdout(settings)
    index = TrainingIndex(
        holdout.export.listings, holdout.snapshot, snapshot_rows=holdout.snapshot_rows
    )
    every = Cases.every_prefix(holdout.test, index.places)
    if not len(every):
        raise MissingDataError(
            f"none of the {len(holdout.test):,} held-out sessions has a second view, so there is "
            "nothing to measure. Pass a longer log."
        )
    asked = "most_cases" in settings.model_fields_set
    cases = every.at_most(settings.most_cases if asked else _MOST_SCANNED // index.size)
    evaluation.progress(f"Ranking {index.size:,} listings for each of {len(cases):,} cases")

    usual, notes = SessionModel.usual(holdout.snapshot), list(holdout.notes)
    alone = index.ranks(usual, cases.from_anchor_alone(), everywhere=True)
    ranks = {COVIEW: alone}
    if model := SessionModels.kept_in(holdout.snapshot).listing_page:
        ranks[COVIEW] = index.ranks(model.unranked(), cases, everywhere=True)
        if settings.ranker and len(model.forest.leaves):
            ranks["coview, no ranker"] = ranks[COVIEW]
            ranks[COVIEW] = index.ranks(model, cases, everywhere=True)
        ranks["coview, last view alone"] = alone
    else:
        notes.append("This model reads only the last view: its build found no gain in the others.")
    seen = holdout.sessions_seen
    ranks["popularity"] = len(seen) - np.sort(seen).searchsorted(seen[cases.targets])
    if len(cases) < len(every):
        notes.append(f"The cases are an even sample of {len(every):,}. --most-cases sets how many.")

    models = {name: Scores.of(own, cases.sessions) for name, own in ranks.items()}
    return NextItemResults(
        **vars(models[COVIEW]),
        method=holdout.method,
        notes=notes,
        test_sessions=len(holdout.test),
        cases=len(cases),
        listings=index.size,
        models=models,
        lead_over_popularity=gain_of(
            ranks[COVIEW] <= DEPTH, ranks["popularity"] <= DEPTH, cases.sessions
        ),
    )


def next_item_report(results: NextItemResults) -> Report:
    models = results.models
    rows = [(name, percent(x.hit_rate_at_20), percent(x.mrr_at_20)) for name, x in models.items()]
    table = Table(("Model", "Hit rate at 20, %", "MRR at 20, %"), rows, COVIEW)
    bars = Bars("Hit rate at 20", {name: x.hit_rate_at_20 for name, x in models.items()}, COVIEW)
    method = (
        f"After every prefix of a session, all {results.listings:,} listings are ranked, and a "
        "repeat is allowed. No filter, cap or diversity takes part. Intervals are 95%."
    )
    headline = Headline("One session is too few to measure.", "faint")
    if results.hit_rate_at_20 and results.mrr_at_20 and results.lead_over_popularity:
        detail = (
            f"hit_rate_at_20 is {results.hit_rate_at_20.value:.4f} and mrr_at_20 is "
            f"{results.mrr_at_20.value:.4f}, on {results.cases:,} cases."
        )
        headline = who_wins(COVIEW, "popularity", results.lead_over_popularity, detail)
    section = Section("The next listing viewed", [method], table, [bars])
    return Report("Next-item evaluation", headline, results.notes, [section])
