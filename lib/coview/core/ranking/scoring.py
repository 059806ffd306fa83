"""Scoring the eligible listings for the anchor alone."""

from coview.core.index.columns import Columns
from coview.core.index.coviews import add_terms, seen_with
from coview.core.index.masks import rows_of
from coview.core.index.scan import Scored, best, score, vector_of
from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.core.ranking.guesses import Guess, apply_guess, guess
from coview.core.ranking.query import SHORTLIST, Candidates, StripQuery


@kernel()
def score_for_anchor(columns: Columns, mask: Array, query: StripQuery) -> Candidates:
    sparse, rows = seen_with(columns, query.anchor), rows_of(mask)
    survivors = Scored(rows, score(columns, rows, vector_of(columns, query.anchor), 1.0))
    add_terms(survivors, mask, sparse)
    guessed = guess(columns.facts, query.anchor, query.recent, query.weights.log_rates)
    return Candidates(
        mask, survivors, guessed, shortlist_of(columns.facts, survivors, guessed, query)
    )


@kernel()
def shortlist_of(facts: Array, candidates: Scored, guessed: Guess, query: StripQuery) -> Scored:
    found = best(candidates.rows, candidates.scores, max(SHORTLIST, 2 * query.count))
    apply_guess(found, facts, guessed, query.weights)
    return found
