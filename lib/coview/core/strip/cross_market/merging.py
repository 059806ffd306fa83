"""Filling one strip from several markets.

Their best listings are copied side by side, as if they were one small market. The caps, twins
and diversity then work on it as they do at home.
"""

from typing import NamedTuple

import numpy as np

from coview.core.filters.filter import Search
from coview.core.filters.fused import all_offers
from coview.core.index.layout import facts_of
from coview.core.index.market import Market
from coview.core.index.masks import NO_ROWS, NO_WORDS, rows_of
from coview.core.index.scan import Scored, best
from coview.core.parts import Array
from coview.core.ranking import reasons
from coview.core.ranking.adjustments import NO_ADJUSTMENTS, adjust, adjustments_of
from coview.core.ranking.guesses import Guess, GuessWeights
from coview.core.ranking.placing import Claims, claims_of, fill_slots
from coview.core.ranking.query import Candidates, Policy, StripQuery
from coview.core.ranking.scoring import shortlist_of
from coview.core.ranking.slots import Slots, describe_afresh
from coview.core.strip.cross_market.legs import Leg, guessed_at
from coview.core.strip.cross_market.scoring import logits_of
from coview.core.strip.fill import Filled
from coview.core.strip.wire import encode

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
    found = all_offers(columns, leg.search.filters)
    rows = rows_of(found.mask)
    logits = logits_of(columns, tastes, rows, leg.wanted, leg.weights)
    if len(rows):
        logits -= logits.max()
        logits += leg.log_chance - np.log(np.exp(logits).sum() * (1 + _CHOICE / len(rows)))
    # In a logit, a cosine counts for this much.
    adjust(logits, adjustments_of(found, leg.search.filters) * np.float32(leg.weights.cosine))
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
    shortlist = shortlist_of(home.columns, everyone, _NO_GUESS, query)
    candidates = Candidates(NO_WORDS, everyone, _NO_GUESS, shortlist, NO_ADJUSTMENTS)
    return Merged(facts, query, candidates, owners, rows)


def fill_across_markets(
    home: Search, query: StripQuery, legs: list[Leg], policy: Policy
) -> tuple[Filled, list[Market]]:
    """With the market of each slot."""
    survivors, guessed = list(map(survivors_of, legs)), guessed_at(home, query)
    eligible_count = sum(len(one.rows) for one in survivors)
    if not eligible_count:
        return Filled(Slots(), b"", 0, guessed), []
    for depth in _DEPTH, eligible_count:
        found = [best(*one, depth) for one in survivors]
        claims = _claims(legs, found)
        # A home with a claim may have any score.
        if claims.homes.shape[1] and depth < eligible_count:
            continue
        merged, columns = merge(home.market, query, legs, found), home.market.columns
        records = fill_slots(
            merged.facts, columns, merged.candidates, merged.query, policy, False, claims
        )
        if len(records) == query.count or len(merged.rows) == eligible_count:
            break

    stay, slots, markets = legs[0].search.stay, [], []
    anchors = reasons.price_of_anchor(home.market.columns, query.anchor, stay)
    places = records["row"].tolist()
    records["row"] = merged.rows[places]
    for number, place in enumerate(places):
        leg = legs[merged.legs[place]]
        market, filters = leg.search.market, leg.search.filters
        own = describe_afresh(market, filters, records[number : number + 1])
        for slot in own.records:
            price = slot["total_price" if stay.nights else "nightly_price"]
            cheaper = leg.reason in reasons.SUBSTITUTES and reasons.is_cheaper(
                merged.facts, place, merged.query, price, anchors
            )
            slot["reason"] = reasons.CHEAPER if cheaper else leg.reason
            markets.append(market)
        slots.append(own)
    joined = Slots.joined(slots)
    wire = encode(joined.records.copy(), np.frombuffer(joined.ids, np.uint8).copy())
    return Filled(joined, wire, eligible_count, guessed), markets


def _claims(legs: list[Leg], found: list[Scored]) -> Claims:
    """The same rules apply in every market."""
    each = [
        claims_of(leg.search.market.columns, leg.search.filters, one.rows)
        for leg, one in zip(legs, found, strict=True)
    ]
    if not any(claims.homes.shape[1] for claims in each):
        return each[0]
    homes = [
        claims.homes
        if claims.homes.shape[1]
        else np.zeros((len(claims.homes), len(one.rows)), bool)
        for claims, one in zip(each, found, strict=True)
    ]
    return Claims(np.concatenate(homes, axis=1), each[0].effects)
