"""Filling one strip from several markets.

Their best listings are copied side by side, as if they were one small market. The caps, twins
and diversity then work on it as they do at home.
"""

from typing import NamedTuple

import numpy as np

from coview.core.filters.filter import Search
from coview.core.filters.fused import eligible
from coview.core.index.layout import facts_of
from coview.core.index.market import Market
from coview.core.index.masks import NO_ROWS, NO_WORDS, rows_of
from coview.core.index.scan import Scored, best
from coview.core.parts import Array
from coview.core.ranking import reasons
from coview.core.ranking.choosing import choose_slots
from coview.core.ranking.fill import Filled
from coview.core.ranking.guesses import Guess, GuessWeights
from coview.core.ranking.query import Candidates, Policy, StripQuery
from coview.core.ranking.scoring import shortlist_of
from coview.core.ranking.slots import Slots, describe
from coview.core.strip.cross_market.legs import Leg, guessed_at
from coview.core.strip.cross_market.scoring import logits_of

# How many of each market are copied, unless the caps use them up.
_DEPTH = 200
# A destination with fewer eligible listings than this loses some of its travellers.
_CHOICE = 10
_NO_GUESS = Guess(np.nan, np.nan)


class Merged(NamedTuple):
    """Its rows are the candidates, and then the anchor."""

    facts: Array
    query: StripQuery
    candidates: Candidates
    # For each candidate: its place in the legs, and its row in that market.
    legs: Array
    rows: Array


def survivors_of(leg: Leg) -> Scored:
    """Each score is the log of a chance, which makes those of two markets comparable.

    Hubness and popularity are measured within a market, and say nothing across two.
    """
    columns, tastes = leg.search.market.columns, leg.search.index.atlas.trips.tastes
    rows = rows_of(eligible(columns, leg.search.filters))
    logits = logits_of(columns, tastes, rows, leg.wanted, leg.weights)
    if len(rows):
        logits -= logits.max()
        logits += leg.log_chance - np.log(np.exp(logits).sum() * (1 + _CHOICE / len(rows)))
    return Scored(rows, logits)


def merge(home: Market, query: StripQuery, legs: list[Leg], found: list[Scored]) -> Merged:
    lines = [leg.search.market.arrays.lines[one.rows] for leg, one in zip(legs, found, strict=True)]
    lines.append(home.arrays.lines[query.anchor][None])
    facts = facts_of(np.concatenate(lines))
    # Each market's currencies follow those of the one before.
    log_rates = [*(leg.wanted.log_rates for leg in legs), query.weights.log_rates]
    owners = np.repeat(np.arange(len(lines)), list(map(len, lines)))
    firsts = np.cumsum([0, *map(len, log_rates)], dtype=np.uint16)
    facts["currency"] = np.minimum(facts["currency"] + firsts[owners], firsts[owners + 1] - 1)

    last, weights = len(facts) - 1, GuessWeights(0.0, 0.0, np.concatenate(log_rates))
    query = query._replace(anchor=last, recent=NO_ROWS, weights=weights)
    rows, scores = map(np.concatenate, zip(*found, strict=True))
    everyone = Scored(np.arange(last, dtype=np.int32), scores)
    shortlist = shortlist_of(facts, everyone, _NO_GUESS, query)
    return Merged(facts, query, Candidates(NO_WORDS, everyone, _NO_GUESS, shortlist), owners, rows)


def fill_across_markets(
    home: Search, query: StripQuery, legs: list[Leg], policy: Policy
) -> tuple[Filled, list[Market]]:
    """With the market of each slot."""
    survivors, guessed = list(map(survivors_of, legs)), guessed_at(home, query)
    eligible_count = sum(len(one.rows) for one in survivors)
    if not eligible_count:
        return Filled(Slots(), 0, guessed), []
    for depth in _DEPTH, eligible_count:
        merged = merge(home.market, query, legs, [best(*one, depth) for one in survivors])
        records = choose_slots(
            merged.facts,
            home.market.columns,
            merged.candidates,
            merged.query,
            policy,
            plausible_first=False,
        )
        if len(records) == query.count or len(merged.rows) == eligible_count:
            break

    slots, markets, places = [], [], records["row"].tolist()
    records["row"] = merged.rows[places]
    for slot, place in enumerate(places):
        leg = legs[merged.legs[place]]
        cheaper = leg.reason in reasons.SUBSTITUTES and reasons.is_cheaper(
            merged.facts, place, merged.query.anchor, merged.query.weights.log_rates
        )
        records["reason"][slot] = reasons.CHEAPER if cheaper else leg.reason
        markets.append(leg.search.market)
        slots.append(describe(leg.search.market.columns, records[slot : slot + 1]))
    return Filled(Slots.joined(slots), eligible_count, guessed), markets
