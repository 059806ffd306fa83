"""Scoring the listings of one market for an anchor in another."""

from typing import NamedTuple

import numpy as np

from coview.core.index.columns import Columns
from coview.core.index.coviews import source_of
from coview.core.index.ids import MISSING
from coview.core.index.scan import Scored, score
from coview.core.kernels.compile import kernel
from coview.core.model.trips import Tastes, Weights
from coview.core.parts import Array
from coview.core.ranking.guesses import Guess, GuessWeights, apply_guess


class CrossMarketQuery(NamedTuple):
    """What is looked for."""

    # The anchor's vector less its market's mean: what sets it apart at home.
    vector: Array
    # The anchor's line in the table of trips.
    taste: int
    guessed: Guess
    # From each currency of the searched market to that of the guess, as in `GuessWeights`.
    log_rates: Array
    check_in: int = 0
    nights: int = 0


@kernel()
def taste_of(columns: Columns, tastes: Tastes, row: int) -> int:
    source = source_of(columns, row) if len(tastes.places) else MISSING
    return 0 if source == MISSING else tastes.places[source]


@kernel()
def logits_of(
    columns: Columns, tastes: Tastes, rows: Array, wanted: CrossMarketQuery, weights: Weights
) -> Array:
    """Comparable only within the market, as the listings' own terms are."""
    vector = np.empty(len(wanted.vector), np.float32)
    for axis in range(len(vector)):
        vector[axis] = weights.cosine * wanted.vector[axis]
    logits, table = score(columns, rows, vector, weights.term), tastes.table
    guess_by = GuessWeights(
        weights.price, weights.party, wanted.log_rates, wanted.check_in, wanted.nights
    )
    apply_guess(Scored(rows, logits), columns, wanted.guessed, guess_by)
    if wanted.taste and weights.taste:
        for place, row in enumerate(rows):
            line, total = taste_of(columns, tastes, np.int64(row)), np.int32(0)  # type: ignore[arg-type]
            for axis in range(table.shape[1]):
                total += np.int32(table[line, axis]) * np.int32(table[wanted.taste, axis])
            logits[place] += weights.taste * total / 127**2
    return logits


def each_term(columns: Columns, tastes: Tastes, rows: Array, wanted: CrossMarketQuery) -> Array:
    """float32[rows, Weights]: what each weight multiplies."""
    alone = (Weights(*line) for line in np.eye(len(Weights._fields)).tolist())
    return np.column_stack([logits_of(columns, tastes, rows, wanted, x) for x in alone])
