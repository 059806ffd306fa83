"""Filling one strip from several markets.

Their best listings are copied side by side, as if they were one small market. The caps, twins
and diversity then work on it as they do at home.
"""

from typing import NamedTuple

import numpy as np

from coview.core.index.filters import NO_ROWS, NO_WORDS, eligible, rows_of
from coview.core.index.index import Index
from coview.core.index.layout import facts_of
from coview.core.index.market import Market
from coview.core.index.scan import Scored, best
from coview.core.kernels.compile import Direct
from coview.core.parts import Array
from coview.core.strip import reasons
from coview.core.strip.cross_market.legs import Leg
from coview.core.strip.cross_market.scoring import logits_of
from coview.core.strip.fill import Ask, Candidates, Policy, choose_slots, shortlist_of
from coview.core.strip.guesses import Guess, Leaning
from coview.core.strip.slots import Slots, write_slots

# How many of each market are copied, unless the caps use them up.
_DEPTH = 200
# A destination with fewer eligible listings than this loses some of its travellers.
_CHOICE = 10
_NO_GUESS = Guess(np.nan, np.nan)

_eligible, _best, _shortlist_of = Direct(eligible), Direct(best), Direct(shortlist_of)
_choose_slots, _write_slots = Direct(choose_slots), Direct(write_slots)
_is_cheaper = Direct(reasons.is_cheaper)


class Merged(NamedTuple):
    """Its rows are the candidates, and then the anchor."""

    facts: Array
    ask: Ask
    candidates: Candidates
    # For each candidate: its place in the legs, and its row in that market.
    legs: Array
    rows: Array


def survivors_of(index: Index, leg: Leg) -> Scored:
    """Each score is the log of a chance, which makes those of two markets comparable.

    Hubness and popularity are measured within a market, and say nothing across two.
    """
    columns, tastes = leg.market.columns, index.atlas.trips.tastes
    rows = rows_of(_eligible.call(columns, leg.filters))
    logits = logits_of.call(columns, index.links, tastes, rows, leg.wish, leg.weights)
    if len(rows):
        logits -= logits.max()
        logits += leg.log_chance - np.log(np.exp(logits).sum() * (1 + _CHOICE / len(rows)))
    return Scored(rows, logits)


def merge(home: Market, ask: Ask, legs: list[Leg], found: list[Scored]) -> Merged:
    lines = [leg.market.arrays.lines[one.rows] for leg, one in zip(legs, found, strict=True)]
    lines.append(home.arrays.lines[ask.anchor][None])
    facts = facts_of(np.concatenate(lines))
    # Each market's currencies follow those of the one before.
    log_rates = [*(leg.wish.log_rates for leg in legs), ask.leaning.log_rates]
    owners = np.repeat(np.arange(len(lines)), list(map(len, lines)))
    firsts = np.cumsum([0, *map(len, log_rates)], dtype=np.uint16)
    facts["currency"] = np.minimum(facts["currency"] + firsts[owners], firsts[owners + 1] - 1)

    last, leaning = len(facts) - 1, Leaning(0.0, 0.0, np.concatenate(log_rates))
    ask = ask._replace(anchor=last, recent=NO_ROWS, leaning=leaning)
    rows, scores = map(np.concatenate, zip(*found, strict=True))
    everyone = Scored(np.arange(last, dtype=np.int32), scores)
    shortlist = _shortlist_of.call(facts, everyone, _NO_GUESS, ask)
    return Merged(facts, ask, Candidates(NO_WORDS, everyone, _NO_GUESS, shortlist), owners, rows)


def fill_elsewhere(
    index: Index, home: Market, ask: Ask, legs: list[Leg], policy: Policy
) -> tuple[bytes, list[Market], int]:
    """The slots on the wire, the market of each, and the eligible count."""
    survivors = [survivors_of(index, leg) for leg in legs]
    eligible_count = sum(len(one.rows) for one in survivors)
    if not eligible_count:
        return b"", [], 0
    for depth in _DEPTH, eligible_count:
        merged = merge(home, ask, legs, [_best.call(*one, depth) for one in survivors])
        slots = _choose_slots.call(merged.facts, NO_WORDS, merged.candidates, merged.ask, policy)
        if len(slots.rows) == ask.count or len(merged.rows) == eligible_count:
            break

    wire, markets, rows = [], [], merged.rows[slots.rows]
    for slot, row in enumerate(slots.rows.tolist()):
        leg, one = legs[merged.legs[row]], slice(slot, slot + 1)
        cheaper = leg.reason in reasons.SUBSTITUTES and _is_cheaper.call(
            merged.facts, row, merged.ask.anchor, merged.ask.leaning.log_rates
        )
        slots.reasons[slot] = reasons.CHEAPER if cheaper else leg.reason
        alone = Slots(rows[one], slots.scores[one], slots.probabilities[one], slots.reasons[one])
        wire.append(_write_slots.call(leg.market.columns, alone).tobytes())
        markets.append(leg.market)
    return b"".join(wire), markets, eligible_count
