"""Scoring for a session: the tower's query, every view's co-views, and then the ranker."""

from typing import NamedTuple

import numpy as np

from coview.core.filters.filter import stay_of
from coview.core.filters.fused import Filters
from coview.core.index.columns import Columns
from coview.core.index.coviews import add_terms, place_of, prefetch_links, seen_with
from coview.core.index.ids import MISSING
from coview.core.index.masks import rows_of
from coview.core.index.scan import Scored, score
from coview.core.kernels.compile import kernel
from coview.core.model.session.model import (
    ANCHOR_COVIEWS,
    ATTENTION,
    COVIEWS,
    TERM,
    VIEWED,
    SessionModel,
)
from coview.core.model.session.tower import encode
from coview.core.model.session.trees import predict
from coview.core.parts import Array
from coview.core.ranking.adjustments import adjust
from coview.core.ranking.guesses import guess
from coview.core.ranking.pairs import pair_features
from coview.core.ranking.query import Candidates, StripQuery
from coview.core.ranking.scoring import shortlist_of
from coview.core.ranking.views import Session, open_views, price_views, tower_inputs

# The co-views of a view with less attention would hardly move a score, and cost as much to fetch.
_LEAST_SHARE = 0.02


class SessionQuery(NamedTuple):
    model: SessionModel
    views: Session


class Weighed(NamedTuple):
    candidates: Candidates
    # The tower's.
    vector: Array
    # What each view in the market gains for having been viewed.
    viewed: Scored
    # For the shortlist: the ranker's features, and what it added. Empty with no history.
    features: Array
    lifts: Array
    # Some known view is of another listing.
    beyond_anchor: bool


@kernel()
def weigh(
    columns: Columns,
    filters: Filters,
    query: StripQuery,
    model: SessionModel,
    session: Session,
    mask: Array,
    adjustments: Array,
) -> Weighed:
    """Score the rows of `mask`. The server, training and evaluation all come through here."""
    views, weights = open_views(session), model.weights
    price_views(views, columns, stay_of(filters, 0))
    inputs, trip = tower_inputs(views, filters)
    vector, shares = encode(model.tower, views.vectors, inputs, trip)

    linked = np.empty(len(shares), np.int32)
    for age, row in enumerate(views.rows):
        linked[age] = row if age == 0 or shares[age] >= _LEAST_SHARE else MISSING
    prefetch_links(columns, linked)

    rows = rows_of(mask)
    survivors = Scored(rows, score(columns, rows, vector, np.float64(weights[TERM])))
    viewed, count = Scored(np.empty(len(shares), np.int32), np.empty(len(shares), np.float32)), 0
    beyond_anchor = False
    for age, row in enumerate(views.rows):
        beyond_anchor |= row != query.anchor
        if row != MISSING:
            viewed.rows[count] = row
            viewed.scores[count] = weights[VIEWED] + weights[ATTENTION] * shares[age]
            count += 1
        if linked[age] != MISSING:
            sparse = seen_with(columns, np.int64(row))  # type: ignore[arg-type]
            weight = weights[COVIEWS] * shares[age] + weights[ANCHOR_COVIEWS] * (age == 0)
            for link in range(len(sparse.rows)):
                sparse.scores[link] *= weight
            add_terms(survivors, mask, sparse)
    viewed = Scored(viewed.rows[:count], viewed.scores[:count])
    add_terms(survivors, mask, viewed)
    adjust(survivors.scores, adjustments)

    guessed = guess(columns, query.anchor, query.recent, query.weights)
    found = shortlist_of(columns, survivors, guessed, query)
    features, lifts = np.empty((0, 0), np.float32), np.empty(0, np.float32)
    if len(model.history):
        features = pair_features(
            columns, model.history, filters, session.borders, views, vector, shares, found
        )
        lifts = predict(model.forest, features, len(found.rows))
        _lift(survivors, found, lifts)
    candidates = Candidates(mask, survivors, guessed, found, adjustments)
    return Weighed(candidates, vector, viewed, features, lifts, beyond_anchor)


@kernel()
def _lift(survivors: Scored, found: Scored, lifts: Array) -> None:
    """The ranker only raises scores, so that the shortlist stays ahead of what it never saw."""
    lowest = np.float32(np.inf)
    for lift in lifts:
        lowest = min(lowest, lift)
    for place, row in enumerate(found.rows):
        lifts[place] -= lowest
        found.scores[place] += lifts[place]
        survivors.scores[place_of(survivors.rows, row)] += lifts[place]
