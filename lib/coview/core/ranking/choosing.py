"""Giving each slot to a candidate: by score and diversity within the caps, or at random."""

import numpy as np

from coview.core.index.columns import Columns
from coview.core.kernels.casts import int64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import borrowed
from coview.core.parts import Array
from coview.core.ranking.caps import admissible, anchor_is_crowded
from coview.core.ranking.diversity import next_place, note_slot, open_shortlist
from coview.core.ranking.exploring import draw, explorable
from coview.core.ranking.likeness import are_plausible, kept
from coview.core.ranking.query import Candidates, Policy, StripQuery
from coview.core.ranking.scoring import shortlist_of
from coview.core.ranking.slots import SLOT


@kernel()
def choose_slots(
    facts: Array,
    columns: Columns,
    candidates: Candidates,
    query: StripQuery,
    policy: Policy,
    plausible_first: bool,
    taken: Array,
) -> Array:
    """SLOT records from the shortlist, going deeper until no survivor could be added.

    `taken` already have the first slots. `columns` are read only to explore, to guess and to tell
    which homes are plausible. A strip from several markets does none of these.
    """
    candidates = borrowed(candidates)
    survivors, guessed, found = candidates.survivors, candidates.guessed, candidates.shortlist
    anchor, caps, log_rates = query.anchor, policy.caps, query.weights.log_rates
    slots, rows = np.zeros(query.count, SLOT), np.empty(query.count, np.int32)
    for place in range(len(taken)):
        slots[place], rows[place] = taken[place], taken[place].row
    drawable = explorable(columns, candidates, query) if policy.explore_slots else found
    if plausible_first:
        found = kept(found, are_plausible(columns, found.rows, candidates, query))
    shown = rows[: len(taken)]
    shortlist = open_shortlist(facts, found, anchor, shown, caps, policy.diversity, log_rates)
    for filled in range(len(taken), query.count):
        slot, shown = slots[filled], rows[:filled]
        if filled % 10 >= 10 - policy.explore_slots:
            slot.row, slot.score, slot.probability = draw(facts, drawable, shown, query, caps)
            slot.explore = slot.probability > 0
        if not slot.explore:
            crowded = anchor_is_crowded(facts, anchor, shown, caps)
            place = next_place(shortlist, crowded, caps)
            if place < 0:
                # A cap that is broken stays broken, so only these can still be shown.
                deeper = kept(survivors, admissible(facts, survivors.rows, anchor, shown, caps))
                if len(deeper.rows) == 0:
                    return slots[:filled]
                if plausible_first:
                    plausible = kept(deeper, are_plausible(columns, deeper.rows, candidates, query))
                    plausible_first = len(plausible.rows) > 0
                    deeper = plausible if plausible_first else deeper
                found = shortlist_of(columns, deeper, guessed, query)
                shortlist = open_shortlist(
                    facts, found, anchor, shown, caps, policy.diversity, log_rates
                )
                place = next_place(shortlist, crowded, caps)
            slot.row, slot.score, slot.probability = found.rows[place], found.scores[place], 1
        rows[filled] = slot.row
        if filled + 1 < query.count:
            note_slot(shortlist, facts, int64(slot.row), caps, log_rates)
    return slots
