"""The eligible listings of a request with their scores, whichever way it is scored."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coview.core.index.filters import drop, eligible
from coview.core.index.index import Index
from coview.core.index.scan import Scored, score, vector_of
from coview.core.model.session.model import TERM
from coview.core.model.trips import Weights
from coview.core.parts import Array
from coview.core.strip.cross_market.legs import Leg
from coview.core.strip.cross_market.merging import merge, survivors_of
from coview.core.strip.cross_market.scoring import each_term
from coview.core.strip.fill import Ask, Candidates, retrieve
from coview.core.strip.guesses import apply_guess
from coview.core.strip.plan import Plan
from coview.core.strip.session import weigh


class Contest(NamedTuple):
    """Its rows are those of `facts`, which may come from several markets."""

    facts: Array
    ask: Ask
    candidates: Candidates
    # The survivors' scores, with everything counted.
    totals: Array
    # None for a listing that is not eligible.
    row_of: Callable[[str], int | None]
    # By name, for a place among the survivors. They add up to its total.
    terms: Callable[[int], dict[str, float]]


def contest_of(index: Index, plan: Plan) -> Contest | None:
    """None if no other market has an eligible listing."""
    return _at_home(index, plan) if plan.legs is None else _elsewhere(index, plan, plan.legs)


def _at_home(index: Index, plan: Plan) -> Contest:
    market, ask, columns = plan.market, plan.ask, plan.market.columns
    weighed, query, term_weight = None, vector_of(columns, ask.anchor), 1.0
    if plan.query is None:
        candidates = retrieve(columns, index.links, plan.filters, ask)
    else:
        mask = eligible(columns, plan.filters)
        drop(mask, ask.anchor)
        weighed = weigh(columns, index.links, plan.filters, ask, *plan.query, mask)
        candidates, query = weighed.candidates, weighed.query
        term_weight = float(plan.query[0].weights[TERM])
    rows, scores = candidates.survivors
    totals = scores.copy()
    apply_guess(Scored(rows, totals), market.facts, candidates.guessed, ask.leaning)

    def row_of(listing_id: str) -> int | None:
        home, row = index.find(listing_id)
        return row if home is market and row in rows else None

    def terms(place: int) -> dict[str, float]:
        alone = rows[place : place + 1]
        cosine = score(columns, alone, vector_of(columns, ask.anchor), 0.0)[0]
        queried, dense = (score(columns, alone, query, weight)[0] for weight in (0.0, term_weight))
        named = {"cosine": cosine, "session": queried - cosine, "listing": dense - queried}
        named |= {"coviews": scores[place] - dense, "viewed": 0.0}
        named["guesses"] = totals[place] - scores[place]
        if weighed is None:
            del named["session"], named["viewed"]
            return named
        named["viewed"] = weighed.viewed.scores[weighed.viewed.rows == alone].sum()
        if len(weighed.lifts):
            named["ranker"] = weighed.lifts[candidates.shortlist.rows == alone].sum()
        named["coviews"] -= named["viewed"] + named.get("ranker", 0)
        return named

    return Contest(market.facts, ask, candidates, totals, row_of, terms)


def _elsewhere(index: Index, plan: Plan, legs: list[Leg]) -> Contest | None:
    survivors = [survivors_of(index, leg) for leg in legs]
    if not any(len(one.rows) for one in survivors):
        return None
    merged = merge(plan.market, plan.ask, legs, survivors)
    totals = merged.candidates.survivors.scores

    def row_of(listing_id: str) -> int | None:
        home, row = index.find(listing_id)
        places = np.flatnonzero(merged.rows == row).tolist()
        return next((place for place in places if legs[merged.legs[place]].market is home), None)

    def terms(place: int) -> dict[str, float]:
        leg, alone = legs[merged.legs[place]], merged.rows[place : place + 1]
        plain = each_term(
            leg.market.columns, index.links, index.atlas.trips.tastes, alone, leg.wish
        )
        own = Weights(*plain[0] * leg.weights)
        named = {"cosine": own.cosine, "listing": own.term, "guesses": own.price + own.party}
        named |= {"trips": own.taste} if leg.weights.taste else {}
        return named | {"destination": totals[place] - sum(own)}

    return Contest(merged.facts, merged.ask, merged.candidates, totals, row_of, terms)
