"""The eligible listings of a request with their scores, whichever way it is scored."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from coview.core.filters.filter import Search
from coview.core.filters.flexible import SHIFTS
from coview.core.filters.fused import Offers, all_offers
from coview.core.index.masks import is_set
from coview.core.index.scan import Scored, score, vector_of
from coview.core.model.session.model import TERM
from coview.core.model.trips import Weights
from coview.core.parts import Array
from coview.core.ranking.adjustments import SHIFT_COST, adjustments_of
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
    is_out_of_season: Callable[[int], bool]
    # Whether a row is passed over for as long as a plausible home is left.
    is_implausible: Callable[[int], bool] = lambda _: False


def scoreboard_of(plan: Plan) -> Scoreboard | None:
    """None if no other market has an eligible listing."""
    return _at_home(plan) if plan.legs is None else _across_markets(plan, plan.legs)


def _at_home(plan: Plan) -> Scoreboard:
    index, market, filters, query = plan.home.index, plan.home.market, plan.home.filters, plan.query
    columns = market.columns
    found = all_offers(columns, filters)
    mask, adjustments = found.mask, adjustments_of(found, filters)
    weighed, vector, term_weight = None, vector_of(columns, query.anchor), 1.0
    if plan.session is None:
        candidates = score_for_anchor(columns, mask, adjustments, query)
    else:
        weighed = weigh(columns, filters, query, *plan.session, mask, adjustments)
        candidates, vector = weighed.candidates, weighed.vector
        term_weight = float(plan.session.model.weights[TERM])
    rows, scores = candidates.survivors
    totals = scores.copy()
    apply_guess(Scored(rows, totals), columns, candidates.guessed, query.weights)

    def row_of(listing_id: str) -> int | None:
        home, row = index.find(listing_id)
        return row if home is market and row in rows else None

    def terms(place: int) -> dict[str, float]:
        alone = rows[place : place + 1]
        cosine = score(columns, alone, vector_of(columns, query.anchor), 0.0)[0]
        queried, dense = (score(columns, alone, vector, weight)[0] for weight in (0.0, term_weight))
        named = {"cosine": cosine, "session": queried - cosine, "listing": dense - queried}
        adjusted = _adjustment_terms(plan, plan.home, found, int(alone[0]), 1.0)
        named |= {"coviews": scores[place] - dense - sum(adjusted.values()), "viewed": 0.0}
        named["guesses"] = totals[place] - scores[place]
        if weighed is None:
            del named["session"], named["viewed"]
            return named | adjusted
        named["viewed"] = weighed.viewed.scores[weighed.viewed.rows == alone].sum()
        if len(weighed.lifts):
            named["ranker"] = weighed.lifts[candidates.shortlist.rows == alone].sum()
        named["coviews"] -= named["viewed"] + named.get("ranker", 0)
        return named | adjusted

    def is_implausible(row: int) -> bool:
        plausible = are_plausible(columns, np.array([row], np.int32), candidates, query)[0]
        return keeps_to_like(columns, query.anchor) and not plausible

    late = partial(_is_out_of_season, plan.home)
    return Scoreboard(market.facts, query, candidates, totals, row_of, terms, late, is_implausible)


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
        found = all_offers(leg.search.market.columns, leg.search.filters)
        adjusted = _adjustment_terms(plan, leg.search, found, int(alone[0]), leg.weights.cosine)
        named["destination"] = totals[place] - sum(own) - sum(adjusted.values())
        return named | adjusted

    def late(place: int) -> bool:
        return _is_out_of_season(legs[merged.legs[place]].search, merged.rows[place])

    return Scoreboard(merged.facts, merged.query, merged.candidates, totals, row_of, terms, late)


def _adjustment_terms(
    plan: Plan, search: Search, found: Offers, row: int, scale: float
) -> dict[str, float]:
    """The parts of `adjustments_of` for one row."""
    terms = {}
    for shift, mask in zip(SHIFTS[1:], found.shifted, strict=False):
        if is_set(mask, row):
            terms["shift"] = -SHIFT_COST * abs(shift)
    for each in plan.rules.favouring:
        if each.rule.boost and each.matches(search, row):
            terms[f"rule: {each.rule.name}"] = each.rule.boost
    return {name: scale * value for name, value in terms.items()}


def _is_out_of_season(search: Search, row: int) -> bool:
    filters = search.filters
    return bool(filters.any_season and search.market.arrays.soonest[row] > filters.soon_nights)
