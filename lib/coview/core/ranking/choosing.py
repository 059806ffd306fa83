"""Giving each slot to a candidate: by score and diversity within the caps, or at random."""

import numpy as np

from coview.core.index.coviews import place_of
from coview.core.index.scan import Scored
from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.core.ranking.caps import admissible, anchor_is_crowded
from coview.core.ranking.diversity import next_place, note_slot, open_shortlist
from coview.core.ranking.exploring import draw
from coview.core.ranking.guesses import apply_guess
from coview.core.ranking.query import Candidates, Policy, StripQuery
from coview.core.ranking.scoring import shortlist_of
from coview.core.ranking.slots import SLOT


@kernel()
def choose_slots(
    facts: Array, cold: Array, candidates: Candidates, query: StripQuery, policy: Policy
) -> Array:
    """SLOT records from the shortlist, going deeper until no survivor could be added."""
    mask, survivors, guessed, found = candidates
    anchor, caps, log_rates = query.anchor, policy.caps, query.weights.log_rates
    slots, rows = np.zeros(query.count, SLOT), np.empty(query.count, np.int32)
    shortlist = open_shortlist(facts, found, anchor, rows[:0], caps, policy.diversity, log_rates)
    for filled in range(query.count):
        slot, shown = slots[filled], rows[:filled]
        if filled % 10 >= 10 - policy.explore_slots:
            slot.row, slot.probability = draw(facts, cold, mask, shown, query, caps)
            slot.explore = slot.probability > 0
        if slot.explore:
            drawn = _taken(survivors, np.full(1, place_of(survivors.rows, slot.row), np.int32))
            apply_guess(drawn, facts, guessed, query.weights)
            slot.score = drawn.scores[0]
        else:
            crowded = anchor_is_crowded(facts, anchor, shown, caps)
            place = next_place(shortlist, crowded, caps)
            if place < 0:
                # A cap that is broken stays broken, so only these can still be shown.
                deeper = _taken(survivors, admissible(facts, survivors.rows, anchor, shown, caps))
                if len(deeper.rows) == 0:
                    return slots[:filled]
                found = shortlist_of(facts, deeper, guessed, query)
                shortlist = open_shortlist(
                    facts, found, anchor, shown, caps, policy.diversity, log_rates
                )
                place = next_place(shortlist, crowded, caps)
            slot.row, slot.score, slot.probability = found.rows[place], found.scores[place], 1
        rows[filled] = slot.row
        note_slot(shortlist, facts, np.int64(slot.row), caps, log_rates)  # type: ignore[arg-type]
    return slots


@kernel()
def _taken(scored: Scored, places: Array) -> Scored:
    taken = Scored(np.empty(len(places), np.int32), np.empty(len(places), np.float32))
    for number, place in enumerate(places):
        taken.rows[number], taken.scores[number] = scored.rows[place], scored.scores[place]
    return taken
