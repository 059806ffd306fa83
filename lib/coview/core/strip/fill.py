"""Filling a strip: filter, score, diversify, explore. One kernel call does it all."""

from typing import NamedTuple

import numpy as np

from coview.core.index.coviews import Links, add_terms, often_compared, place_of, seen_with
from coview.core.index.filters import Filters, drop, eligible, keep, rows_of
from coview.core.index.layout import COLD, Columns
from coview.core.index.scan import Scored, best, score, vector_of
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.parts import Array
from coview.core.ranking.caps import Caps, admissible, anchor_is_crowded
from coview.core.ranking.diversity import next_place, note_slot, open_shortlist
from coview.core.strip.guesses import Guess, Leaning, apply_guess, guess
from coview.core.strip.reasons import DRAWN, SIMILAR, reason_for
from coview.core.strip.slots import Slots, write_slots

SHORTLIST = 100


class Policy(NamedTuple):
    """The settings of one market."""

    caps: Caps
    diversity: float
    explore_slots: int


class Ask(NamedTuple):
    """One request, in rows and numbers."""

    anchor: int
    recent: Array  # int32 rows, oldest first
    count: int  # type: ignore[assignment]
    leaning: Leaning
    # Decides the random slots.
    seed: int
    explore_all: bool


class Candidates(NamedTuple):
    """The eligible listings, scored."""

    mask: Array
    survivors: Scored
    guessed: Guess
    shortlist: Scored


@kernel()
def fill_strip(
    columns: Columns, links: Links, filters: Filters, ask: Ask, policy: Policy
) -> tuple[Array, int, int, float, float]:
    """The slots on the wire, how many they are, the eligible count, and the guesses."""
    candidates = retrieve(columns, links, filters, ask)
    return finish_strip(columns, links, candidates, ask, policy, SIMILAR)


@kernel(inline="always")
def finish_strip(
    columns: Columns, links: Links, candidates: Candidates, ask: Ask, policy: Policy, reason: int
) -> tuple[Array, int, int, float, float]:
    """`reason` is given where there is no better one."""
    facts, log_rates = columns.facts, ask.leaning.log_rates
    slots = choose_slots(facts, columns.bits[COLD], candidates, ask, policy)
    for row in slots.rows:
        prefetch(columns.id_starts, row)
    compared = often_compared(columns, links, ask.anchor)
    for slot, row in enumerate(slots.rows):
        if slots.probabilities[slot] == 0:
            slots.reasons[slot] = reason_for(
                facts,
                row,
                ask.anchor,
                ask.recent,
                compared,
                log_rates,
                np.int64(reason),  # type: ignore[arg-type]
            )
    price, party = np.exp(candidates.guessed.log_price), candidates.guessed.party
    return (
        write_slots(columns, slots),
        len(slots.rows),
        len(candidates.survivors.rows),
        price,
        party,
    )


@kernel()
def retrieve(columns: Columns, links: Links, filters: Filters, ask: Ask) -> Candidates:
    prefetch(columns.lines, ask.anchor)
    sparse = seen_with(columns, links, ask.anchor)

    mask = eligible(columns, filters)
    drop(mask, ask.anchor)
    rows = rows_of(mask)

    survivors = Scored(rows, score(columns, rows, vector_of(columns, ask.anchor), 1.0))
    add_terms(survivors, mask, sparse)
    guessed = guess(columns.facts, ask.anchor, ask.recent, ask.leaning.log_rates)
    return Candidates(
        mask, survivors, guessed, shortlist_of(columns.facts, survivors, guessed, ask)
    )


@kernel()
def shortlist_of(facts: Array, candidates: Scored, guessed: Guess, ask: Ask) -> Scored:
    found = best(candidates.rows, candidates.scores, max(SHORTLIST, 2 * ask.count))
    apply_guess(found, facts, guessed, ask.leaning)
    return found


@kernel()
def choose_slots(
    facts: Array, cold: Array, candidates: Candidates, ask: Ask, policy: Policy
) -> Slots:
    """Fill slots from the shortlist, going deeper until no survivor could be added."""
    mask, survivors, guessed, found = candidates
    anchor, caps, log_rates = ask.anchor, policy.caps, ask.leaning.log_rates
    rows, scores = np.empty(ask.count, np.int32), np.empty(ask.count, np.float32)
    probabilities = np.zeros(ask.count)
    shortlist = open_shortlist(facts, found, anchor, rows[:0], caps, policy.diversity, log_rates)
    filled = 0
    while filled < ask.count:
        shown = rows[:filled]
        if filled % 10 >= 10 - policy.explore_slots:
            rows[filled], probabilities[filled] = _draw(facts, cold, mask, shown, ask, caps)
        if probabilities[filled] > 0:
            scores[filled] = survivors.scores[place_of(survivors.rows, rows[filled])]
            drawn = Scored(rows[filled : filled + 1], scores[filled : filled + 1])
            apply_guess(drawn, facts, guessed, ask.leaning)
        else:
            crowded = anchor_is_crowded(facts, anchor, shown, caps)
            place = next_place(shortlist, crowded, caps)
            if place < 0:
                # A cap that is broken stays broken, so only these can still be shown.
                deeper = _taken(survivors, admissible(facts, survivors.rows, anchor, shown, caps))
                if len(deeper.rows) == 0:
                    break
                found = shortlist_of(facts, deeper, guessed, ask)
                shortlist = open_shortlist(
                    facts, found, anchor, shown, caps, policy.diversity, log_rates
                )
                place = next_place(shortlist, crowded, caps)
            rows[filled], scores[filled] = found.rows[place], found.scores[place]
        note_slot(shortlist, facts, np.int64(rows[filled]), caps, log_rates)  # type: ignore[arg-type]
        filled += 1
    reasons = np.full(filled, DRAWN, np.int32)
    return Slots(rows[:filled], scores[:filled], probabilities[:filled], reasons)


@kernel()
def _draw(
    facts: Array, cold: Array, mask: Array, shown: Array, ask: Ask, caps: Caps
) -> tuple[int, float]:
    """A listing drawn uniformly for the next slot, and its probability: 0 if there is none."""
    mask = mask.copy()
    if not ask.explore_all:
        keep(mask, cold)
    rows = rows_of(mask)
    places = admissible(facts, rows, ask.anchor, shown, caps)
    if len(places) == 0:
        return 0, 0.0
    # SplitMix64, so that the slots of one strip are drawn independently.
    value = np.uint64(ask.seed) + np.uint64(len(shown)) * np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    value ^= value >> np.uint64(31)
    return rows[places[value % np.uint64(len(places))]], 1 / len(places)


@kernel()
def _taken(scored: Scored, places: Array) -> Scored:
    taken = Scored(np.empty(len(places), np.int32), np.empty(len(places), np.float32))
    for number, place in enumerate(places):
        taken.rows[number], taken.scores[number] = scored.rows[place], scored.scores[place]
    return taken
