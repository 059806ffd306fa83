"""The homes that have a claim to a slot: those that a rule pins, and those that are in season."""

from typing import NamedTuple

import numpy as np

from coview.core.filters.fused import Filters
from coview.core.index.columns import Columns
from coview.core.index.coviews import place_of
from coview.core.index.masks import has
from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.core.ranking.caps import admissible
from coview.core.ranking.choosing import choose_slots
from coview.core.ranking.likeness import kept
from coview.core.ranking.query import Candidates, Policy, StripQuery
from coview.core.ranking.scoring import shortlist_of
from coview.core.ranking.slots import MAX_COUNT, SLOT

# After so many of its homes have broken a cap, a pin gives up its slot.
_TRIES = 8


class Claims(NamedTuple):
    # bool[rules + 1, survivors]: the homes that each rule could pin, and then those in season.
    # It has no columns if there is no claim.
    homes: Array
    # `Filters.effects`.
    effects: Array


@kernel()
def claims_of(columns: Columns, filters: Filters, rows: Array) -> Claims:
    effects, any_claim = filters.effects, filters.any_season
    for effect in effects:
        any_claim |= effect.pin > 0
    homes = np.zeros((len(effects) + 1, len(rows) if any_claim else 0), np.bool_)
    for rule in range(len(effects)):
        favoured = filters.favoured[rule]
        for place in range(len(rows) if effects[rule].pin else 0):
            homes[rule, place] = rows[place] >> 6 < len(favoured) and has(favoured, rows[place])
    for place, row in enumerate(rows[: len(rows) if filters.any_season else 0]):
        homes[-1, place] = columns.soonest[row] <= filters.soon_nights
    return Claims(homes, effects)


@kernel()
def fill_slots(
    facts: Array,
    columns: Columns,
    candidates: Candidates,
    query: StripQuery,
    policy: Policy,
    plausible_first: bool,
    claims: Claims,
) -> Array:
    """`choose_slots`, after the claims. Pinned homes are chosen first and then moved."""
    tries = 0
    while True:
        taken = _claimed(facts, columns, candidates, query, policy, claims)
        slots = choose_slots(facts, columns, candidates, query, policy, plausible_first, taken)
        if len(taken) == 0 or not taken[0].promoted:
            return slots
        slots = _in_place(slots, claims.effects)
        # The cap on nearby homes counts the earlier slots, which a pinned home did not yet have.
        crowded = _first_over_a_cap(facts, slots, query, policy)
        if crowded < 0:
            return slots
        tries += 1
        homes = claims.homes[slots[crowded].rule]
        homes[place_of(candidates.survivors.rows, slots[crowded].row)] = False
        if tries >= _TRIES:
            homes[:] = False


@kernel()
def _claimed(
    facts: Array,
    columns: Columns,
    candidates: Candidates,
    query: StripQuery,
    policy: Policy,
    claims: Claims,
) -> Array:
    """SLOT records: the best home of each pin, and then every home in season, the best first."""
    room = query.count if claims.homes.shape[1] else 0
    taken, rows, count = np.zeros(room, SLOT), np.empty(room, np.int32), 0
    is_pinned, rule = np.zeros(room + 1, np.bool_), 0
    while count < room:
        is_rule = rule < len(claims.effects)
        pin = claims.effects[rule].pin if is_rule else 0
        if is_rule and (not 0 < pin <= room or is_pinned[pin]):
            rule += 1
            continue
        homes = kept(candidates.survivors, claims.homes[rule])
        homes = kept(homes, admissible(facts, homes.rows, query.anchor, rows[:count], policy.caps))
        if len(homes.rows):
            found, top = shortlist_of(columns, homes, candidates.guessed, query), 0
            for place, score in enumerate(found.scores):
                top = place if score > found.scores[top] else top
            slot = taken[count]
            slot.row, slot.score, slot.probability = found.rows[top], found.scores[top], 1
            slot.promoted, slot.rule = is_rule, rule
            is_pinned[pin], rows[count] = True, slot.row
            count += 1
        elif not is_rule:
            break
        rule += is_rule
    return taken[:count]


@kernel()
def _in_place(slots: Array, effects: Array) -> Array:
    """The pinned slots come first. In a strip too short for its slot, a pinned home comes last."""
    pinned, other = np.full(MAX_COUNT, -1), 0
    while other < len(slots) and slots[other].promoted:
        pinned[effects[slots[other].rule].pin - 1] = other
        other += 1
    placed, count = np.empty(len(slots), SLOT), 0
    for place in pinned:
        if place >= 0 or other < len(slots):
            placed[count] = slots[place if place >= 0 else other]
            other += place < 0
            count += 1
    return placed


@kernel()
def _first_over_a_cap(facts: Array, slots: Array, query: StripQuery, policy: Policy) -> int:
    rows = np.empty(len(slots), np.int32)
    for place, slot in enumerate(slots):
        rows[place] = slot.row
        own, earlier = rows[place : place + 1], rows[:place]
        if slot.promoted and not admissible(facts, own, query.anchor, earlier, policy.caps)[0]:
            return place
    return -1
