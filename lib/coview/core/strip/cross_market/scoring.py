"""Scoring the listings of one market for an anchor in another."""

from typing import NamedTuple

import numpy as np

from coview.core.index.coviews import Links, source_of
from coview.core.index.ids import MISSING
from coview.core.index.layout import Columns
from coview.core.index.scan import Scored, score
from coview.core.kernels.compile import Direct, kernel
from coview.core.model.trips import Tastes, Weights
from coview.core.parts import Array
from coview.core.strip.guesses import Guess, Leaning, apply_guess


class Wish(NamedTuple):
    """What is looked for."""

    # The anchor's vector less its market's mean: what sets it apart at home.
    query: Array
    # The anchor's line in the table of trips.
    taste: int
    guessed: Guess
    # From each currency of the searched market to that of the guess, as in `Leaning`.
    log_rates: Array


@kernel()
def taste_of(columns: Columns, links: Links, tastes: Tastes, row: int) -> int:
    source = source_of(columns, links, row) if len(tastes.places) else MISSING
    return 0 if source == MISSING else tastes.places[source]


@Direct
@kernel()
def logits_of(
    columns: Columns, links: Links, tastes: Tastes, rows: Array, wish: Wish, weights: Weights
) -> Array:
    """Comparable only within the market, as the listings' own terms are."""
    query = np.empty(len(wish.query), np.float32)
    for axis in range(len(query)):
        query[axis] = weights.cosine * wish.query[axis]
    logits, table = score(columns, rows, query, weights.term), tastes.table
    leaning = Leaning(weights.price, weights.party, wish.log_rates)
    apply_guess(Scored(rows, logits), columns.facts, wish.guessed, leaning)
    if wish.taste and weights.taste:
        for place, row in enumerate(rows):
            line, total = taste_of(columns, links, tastes, np.int64(row)), np.int32(0)  # type: ignore[arg-type]
            for axis in range(table.shape[1]):
                total += np.int32(table[line, axis]) * np.int32(table[wish.taste, axis])
            logits[place] += weights.taste * total / 127**2
    return logits


def each_term(columns: Columns, links: Links, tastes: Tastes, rows: Array, wish: Wish) -> Array:
    """float32[rows, Weights]: what each weight multiplies."""
    alone = (Weights(*line) for line in np.eye(len(Weights._fields)).tolist())
    return np.column_stack([logits_of.call(columns, links, tastes, rows, wish, x) for x in alone])
