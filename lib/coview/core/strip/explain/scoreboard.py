"""The eligible listings of a request with their scores, whichever way it is scored."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coview.core.filters.fused import eligible
from coview.core.index.scan import Scored, score, vector_of
from coview.core.model.session.model import TERM
from coview.core.model.trips import Weights
from coview.core.parts import Array
from coview.core.ranking.guesses import apply_guess
from coview.core.ranking.likeness import are_plausible, keeps_to_like
from coview.core.ranking.query import Candidates, StripQuery
from coview.core.ranking.scoring import score_for_anchor
from coview.core.ranking.session import weigh
from coview.core.strip.cross_market.legs import Leg
from coview.core.strip.cross_market.merging import merge, survivors_of
from coview.core.strip.cross_market.scoring import each_term
from coview.core.strip.plan import Plan


class Scoreboard(NamedTuple):
    """Its rows are those of `facts`, which may come from several markets."""

    facts: Array
    query: StripQuery
    candidates: Candidates
    # The survivors' scores, with everything counted.
    totals: Array
    # None for a listing that is not eligible.
    row_of: Callable[[str], int | None]
    # By name, for a place among the survivors. They add up to its total.
    terms: Callable[[int], dict[str, float]]
    # Whether a row is passed over for as long as a plausible home is left.
    is_implausible: Callable[[int], bool] = lambda _: False


def scoreboard_of(plan: Plan) -> Scoreboard | None:
    """None if no other market has an eligible listing."""
    return _at_home(plan) if plan.legs is None else _across_markets(plan, plan.legs)


def _at_home(plan: Plan) -> Scoreboard:
    index, market, filters, query = plan.home.index, plan.home.market, plan.home.filters, plan.query
    columns = market.columns
    mask = eligible(columns, filters)
    weighed, vector, term_weight = None, vector_of(columns, query.anchor), 1.0
    if plan.session is None:
        candidates = score_for_anchor(columns, mask, query)
    else:
        weighed = weigh(columns, filters, query, *plan.session, mask)
        candidates, vector = weighed.candidates, weighed.vector
        term_weight = float(plan.session.model.weights[TERM])
    rows, scores = candidates.survivors
    totals = scores.copy()
    apply_guess(Scored(rows, totals), market.facts, candidates.guessed, query.weights)

    def row_of(listing_id: str) -> int | None:
        home, row = index.find(listing_id)
        return row if home is market and row in rows else None

    def terms(place: int) -> dict[str, float]:
        alone = rows[place : place + 1]
        cosine = score(columns, alone, vector_of(columns, query.anchor), 0.0)[0]
        queried, dense = (score(columns, alone, vector, weight)[0] for weight in (0.0, term_weight))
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

    def is_implausible(row: int) -> bool:
        plausible = are_plausible(columns, np.array([row], np.int32), query)[0]
        return keeps_to_like(columns, query.anchor) and not plausible

    return Scoreboard(market.facts, query, candidates, totals, row_of, terms, is_implausible)


def _across_markets(plan: Plan, legs: list[Leg]) -> Scoreboard | None:
    index, survivors = plan.home.index, list(map(survivors_of, legs))
    if not any(len(one.rows) for one in survivors):
        return None
    merged = merge(plan.home.market, plan.query, legs, survivors)
    totals = merged.candidates.survivors.scores

    def row_of(listing_id: str) -> int | None:
        home, row = index.find(listing_id)
        places = np.flatnonzero(merged.rows == row).tolist()
        return next(
            (place for place in places if legs[merged.legs[place]].search.market is home), None
        )

    def terms(place: int) -> dict[str, float]:
        leg, alone = legs[merged.legs[place]], merged.rows[place : place + 1]
        plain = each_term(leg.search.market.columns, index.atlas.trips.tastes, alone, leg.wanted)
        own = Weights(*plain[0] * leg.weights)
        named = {"cosine": own.cosine, "listing": own.term, "guesses": own.price + own.party}
        named |= {"trips": own.taste} if leg.weights.taste else {}
        return named | {"destination": totals[place] - sum(own)}

    return Scoreboard(merged.facts, merged.query, merged.candidates, totals, row_of, terms)
