"""Scoring the eligible listings for the anchor alone."""

from coview.core.index.columns import Columns
from coview.core.index.coviews import add_terms, seen_with
from coview.core.index.masks import rows_of
from coview.core.index.scan import Scored, best, score, vector_of
from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.core.ranking.adjustments import adjust
from coview.core.ranking.guesses import Guess, apply_guess, guess
from coview.core.ranking.query import SHORTLIST, Candidates, StripQuery


@kernel()
def score_for_anchor(
    columns: Columns, mask: Array, adjustments: Array, query: StripQuery
) -> Candidates:
    sparse, rows = seen_with(columns, query.anchor), rows_of(mask)
    survivors = Scored(rows, score(columns, rows, vector_of(columns, query.anchor), 1.0))
    add_terms(survivors, mask, sparse)
    adjust(survivors.scores, adjustments)
    guessed = guess(columns, query.anchor, query.recent, query.weights)
    found = shortlist_of(columns, survivors, guessed, query)
    return Candidates(mask, survivors, guessed, found, adjustments)


@kernel()
def shortlist_of(columns: Columns, candidates: Scored, guessed: Guess, query: StripQuery) -> Scored:
    found = best(candidates.rows, candidates.scores, max(SHORTLIST, 2 * query.count))
    apply_guess(found, columns, guessed, query.weights)
    return found
