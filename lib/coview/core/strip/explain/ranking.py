"""An eligible candidate's score, and what kept it from a slot."""

from collections.abc import Iterator

import numpy as np

from coview.core.index.index import Index
from coview.core.index.scan import Scored, score, vector_of
from coview.core.parts import Array
from coview.core.strip import caps
from coview.core.strip.fill import Candidates, Policy
from coview.core.strip.guesses import apply_guess
from coview.core.strip.recommender import Plan, Strip
from coview.v1.similar_pb2 import Obstacle, ScoreTerm, ScoreTerms


def scored(plan: Plan, candidates: Candidates, row: int) -> tuple[ScoreTerms, int]:
    """A survivor's terms and its rank."""
    market, (rows, scores) = plan.market, candidates.survivors
    totals = Scored(rows, scores.copy())
    apply_guess(totals, market.facts, candidates.guessed, plan.ask.leaning)
    place = int(np.searchsorted(rows, row))
    query, alone = vector_of(market.columns, plan.ask.anchor), rows[place : place + 1]
    cosine, dense = (score(market.columns, alone, query, weight)[0] for weight in (0.0, 1.0))
    total = totals.scores[place]
    terms = {
        "cosine": cosine,
        "listing": dense - cosine,
        "coviews": scores[place] - dense,
        "guesses": total - scores[place],
    }
    named = [ScoreTerm(name=name, value=value) for name, value in terms.items()]
    return ScoreTerms(total=total, terms=named), 1 + int((totals.scores > total).sum())


def skipped_by(
    index: Index, strip: Strip, policy: Policy, candidates: Candidates, row: int, total: float
) -> list[Obstacle]:
    """What stood in a candidate's way at the first slot that a lower score, or nothing, took."""
    plan, slots = strip.plan, strip.response.listings
    shown = index.rows_in(plan.market, [slot.listing_id for slot in slots])
    if twin := list(_broken(plan, policy, row, shown[:0])):
        return twin
    lost = [place for place, slot in enumerate(slots) if slot.score < total]
    ranked = [place for place in lost if not slots[place].explore]
    if len(slots) < plan.ask.count:
        return list(_broken(plan, policy, row, shown))
    if not lost:
        return []
    # Caps only tighten, so the last slot that it could have won shows every one that applies.
    place = (ranked or lost)[-1]
    if broken := list(_broken(plan, policy, row, shown[:place])):
        return broken
    if not ranked:
        return [Obstacle(name="explore", detail=f"slot {place + 1} was drawn at random")]
    if row not in candidates.shortlist.rows:
        detail = "it was not among the best before the guessed price and party were weighed"
        return [Obstacle(name="shortlist", detail=detail)]
    detail = f"slot {place + 1} went to a listing less like the earlier ones"
    return [Obstacle(name="diversity", detail=detail)]


def _broken(plan: Plan, policy: Policy, row: int, shown: Array) -> Iterator[Obstacle]:
    facts, anchor, limits = plan.market.facts, plan.ask.anchor, policy.caps

    def tally(after: Array) -> int:
        return int(caps.open_pool(facts, np.array([row], np.int32), anchor, after, limits).tally[0])

    def those(unit: int) -> str:
        """The earlier slots that add to one count of the tally."""
        alone = tally(shown[:0])
        adding = [one for one in shown[:, None] if (tally(one) - alone) & unit]
        return ", ".join(plan.market.listing_id(one[0]) for one in adding)

    crowded = caps.anchor_is_crowded(facts, anchor, shown, limits)
    broken, near = caps.broken_caps(tally(shown), crowded, limits), f"{limits.metres:g} m"
    if broken & caps.TWIN:
        yield Obstacle(name="twin", detail=f"it is a twin of {those(caps.TWIN) or 'the anchor'}")
    if broken & caps.SAME_HOST:
        yield Obstacle(name="host_cap", detail=f"its host already has {those(caps.SAME_HOST)}")
    if broken & caps.NEARBY:
        yield Obstacle(name="nearby_cap", detail=f"{those(caps.NEARBY)} lie within {near} of it")
    if broken & caps.NEAR_ANCHOR:
        detail = f"it is within {near} of the anchor, and {limits.nearby} slots already are"
        yield Obstacle(name="anchor_cap", detail=detail)
