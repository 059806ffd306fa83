"""Simpler ways to fill a strip. Each ranks the same eligible set, free of caps and diversity."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import sparse

from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array
from coview.indexer.content.attributes import attribute_vectors
from coview.indexer.content.neighbours import attribute_neighbours
from coview.indexer.evaluation.holdout import Holdout
from coview.indexer.score.counting import WINDOW
from coview.indexer.sessions.sessions import Sessions

# From an anchor and the eligible rows, a score for each of those.
Scorer: TypeAlias = Callable[[int, Array], Array]
NEIGHBOURS = "attribute neighbours"


def baselines(holdout: Holdout, anchors: Array) -> dict[str, Scorer]:
    """They know what the model's own training sessions knew, and no more."""
    listings, snapshot = holdout.export.listings, holdout.snapshot
    rows, seen = holdout.snapshot_rows, holdout.sessions_seen
    if holdout.training is not None:
        counts = count_near(holdout.training, anchors, len(rows))
    else:
        counts = _kept_counts(snapshot, rows)
    rng = np.random.default_rng(0)
    return {
        "counting": by_counts(counts, seen),
        NEIGHBOURS: by_cosine(attribute_neighbours(listings, snapshot.vectors[rows], seen)),
        "attributes alone": by_cosine(attribute_vectors(listings, snapshot.vectors.shape[1])),
        "popularity": lambda _, eligible: seen[eligible],
        "random": lambda _, eligible: rng.random(len(eligible)),
    }


def by_cosine(vectors: Array) -> Scorer:
    return lambda anchor, eligible: vectors.take(eligible, axis=0) @ vectors[anchor]


def by_counts(counts: sparse.csr_array, seen: Array) -> Scorer:
    """Popularity breaks ties, and so orders the listings that were never seen with the anchor."""
    scores = 1e-3 * seen / (seen.max() + 1)

    def score(anchor: int, eligible: Array) -> Array:
        pairs = slice(counts.indptr[anchor], counts.indptr[anchor + 1])
        rows = counts.indices[pairs]
        before = scores[rows]
        scores[rows] += counts.data[pairs]
        found, scores[rows] = scores[eligible], before
        return np.asarray(found)

    return score


def count_near(sessions: Sessions, anchors: Array, listings: int) -> sparse.csr_array:
    """For some anchors, every co-view within ten places, weighted 1/√distance."""
    views = np.flatnonzero(np.isin(sessions.rows, anchors))
    owners = np.searchsorted(sessions.starts, views, "right") - 1
    first, stop = sessions.starts[owners], sessions.starts[owners + 1]
    counts = sparse.csr_array((listings, listings))
    for distance in [*range(-WINDOW, 0), *range(1, WINDOW + 1)]:
        near = views[(views + distance >= first) & (views + distance < stop)]
        pairs = sessions.rows[near], sessions.rows[near + distance]
        counts += sparse.csr_array((np.full(len(near), abs(distance) ** -0.5), pairs), counts.shape)
    return counts


def _kept_counts(snapshot: Snapshot, rows: Array) -> sparse.csr_array:
    """The strongest pairs of each listing, which is all that a snapshot keeps."""
    known = np.flatnonzero(rows >= 0)
    size = len(snapshot.listings)
    kept = sparse.csr_array((size, size))
    if counts := snapshot.models.get("counts"):
        near = np.asarray(counts.parts["near"], np.float32)
        kept = sparse.csr_array((near, snapshot.coviews.rows, snapshot.coviews.starts), kept.shape)
    to_snapshot = sparse.csr_array(
        (np.ones(len(known), "f4"), (known, rows[known])), (len(rows), size)
    )
    return to_snapshot @ kept @ to_snapshot.T
