"""Ask for each case's strip as it would have been served, and note where the target came."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coview.core.catalogue.export import Export
from coview.core.errors import InputError
from coview.core.filters.fused import eligible
from coview.core.index.index import Index
from coview.core.index.masks import rows_of
from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array
from coview.core.ranking.slots import DEFAULT_COUNT, MAX_COUNT
from coview.core.strip.recommender import Recommender
from coview.core.strip.request import read_request
from coview.core.strip.settings import StripSettings
from coview.indexer.evaluation.baselines import Scorer
from coview.indexer.evaluation.past import PastIndex
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.workers import one_blas_thread
from coview.v1.similar_pb2 import GetSimilarListingsRequest

COVIEW, UNCAPPED = "coview", "coview, uncapped"
# The rank of a target that is not among the first hundred.
MISSED = MAX_COUNT + 1


class Answers(NamedTuple):
    """One model's, for each case."""

    slots: Array  # int32[cases, 10]: the rows of the strip of ten, then -1
    ranks: Array  # the target's place in the strip of a hundred, from 1, or MISSED

    @classmethod
    def blank(cls, cases: int) -> "Answers":
        return cls(np.full((cases, DEFAULT_COUNT), -1, np.int32), np.full(cases, MISSED, np.int32))

    def note(self, case: int, target: int, ten: Array, hundred: Array) -> None:
        self.slots[case, : len(ten)] = ten
        self.ranks[case] = np.append(np.flatnonzero(hundred == target) + 1, MISSED)[0]


@dataclass(frozen=True)
class Replay:
    """The cases whose target could have been shown, and every model's answers to them."""

    cases: Cases
    eligible: Array  # the size of each case's eligible set
    market_sizes: Array
    ever_eligible: int  # how many listings were eligible in any case
    answers: dict[str, Answers]
    left_out: dict[str, int]

    def hits(self, model: str) -> Array:
        """Whether each case's strip of ten held its target."""
        return np.asarray((self.answers[model].slots == self.cases.targets[:, None]).any(axis=1))


def uncapped(settings: StripSettings) -> StripSettings:
    """Strips in the order of the score alone."""
    nothing = dict.fromkeys(("explore_slots", "diversity", "host_cap", "nearby_cap"), 0)
    return settings.model_copy(update=nothing | {"market_caps": {}})


@one_blas_thread()
def replay(
    export: Export,
    snapshot: Snapshot,
    sessions: Sessions,
    cases: Cases,
    served: Mapping[str, StripSettings],
    others: Mapping[str, Scorer],
    recent_views: int = 0,
) -> Replay:
    """`cases` are of `sessions`. `served` names ways to serve the snapshot, COVIEW among them."""
    past = PastIndex(export, snapshot, sessions)
    recommenders = {name: Recommender(settings) for name, settings in served.items()}
    answers = {name: Answers.blank(len(cases)) for name in (*served, *others)}
    sizes, market_sizes = np.zeros((2, len(cases)), np.int64)
    ever_eligible, left_out = np.zeros(len(export.listings), bool), Counter[str]()
    # Rows are in order of price, which must not settle a baseline's ties.
    ties = 1e-9 * np.random.default_rng(0).random(len(export.listings))

    for case, (anchor, target) in enumerate(zip(cases.anchors, cases.targets, strict=True)):
        request = past.request(cases.sessions[case], cases.lasts[case], recent_views)
        if request is None:
            left_out["its time is over a year from most others"] += 1
            continue
        try:
            plan = recommenders[COVIEW].plan(past.index, read_request(past.index, request, None))
        except InputError:
            left_out["the trip would have been refused"] += 1
            continue
        rows = (
            rows_of(eligible(plan.request.market.columns, plan.home.filters))
            + plan.request.market.profile.first
        )
        rows = rows[rows != anchor]
        if target not in rows:
            left_out["the target was not eligible at the time"] += 1
            continue
        sizes[case], market_sizes[case], ever_eligible[rows] = (
            len(rows),
            plan.request.market.size,
            True,
        )
        for name, recommender in recommenders.items():
            strips = (
                _shown(recommender, past.index, request, k) for k in (DEFAULT_COUNT, MAX_COUNT)
            )
            answers[name].note(case, target, *strips)
        for name, score in others.items():
            best = _best(rows, score(anchor, rows) + ties[rows])
            answers[name].note(case, target, best[:DEFAULT_COUNT], best)

    kept = sizes > 0
    return Replay(
        cases=cases.where(kept),
        eligible=sizes[kept],
        market_sizes=market_sizes[kept],
        ever_eligible=int(ever_eligible.sum()),
        answers={name: Answers(x.slots[kept], x.ranks[kept]) for name, x in answers.items()},
        left_out=dict(left_out),
    )


def _shown(
    recommender: Recommender, index: Index, request: GetSimilarListingsRequest, count: int
) -> Array:
    request.count = count
    strip = recommender.strip(index, request)
    ids, market = [slot.listing_id for slot in strip.response.listings], strip.plan.request.market
    return index.rows_in(market, ids) + market.profile.first


def _best(rows: Array, scores: Array) -> Array:
    top = np.argpartition(-scores, min(MAX_COUNT, len(rows)) - 1)[:MAX_COUNT]
    return np.asarray(rows[top[np.argsort(-scores[top])]])
