"""All that one set of sessions teaches, before the terms of the score are weighed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.model.hubness import market_hubness
from coview.core.model.snapshot import Coviews, Snapshot, market_starts
from coview.core.parts import Array, Bundle
from coview.indexer.behaviour.vectors import epochs_for, learn_behaviour
from coview.indexer.content.vectors import (
    Behaviour,
    ContentVectors,
    NewcomerSample,
    content_vectors,
)
from coview.indexer.score.counting import COUNTS, NEAR
from coview.indexer.score.coviews import Pairs, count_coviews
from coview.indexer.score.newcomers import lift_newcomers
from coview.indexer.score.popularity import POPULARITY, popularity, recency
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.settings import TrainingSettings
from coview.indexer.workers import Workers, market_groups, one_blas_thread

LISTING_TERMS = ("hubness", *POPULARITY, "unseen")
PAIR_TERMS = (
    *COUNTS,
    "paired",
    "place",
    "paired_cosine",
    "cosine_squared",
    "paired_anchor",
    "paired_candidate",
    "near_squared",
    "near_cosine",
    "near_anchor",
    "near_candidate",
)

# With fewer sessions than this, a listing's vector and co-views may be mere chance.
PROVEN_SESSIONS = 10

_PARTITION_LISTINGS = 100_000
_BLOCK_PAIRS = 200_000


class Counts(NamedTuple):
    seen: Array  # int32[listings]: how many sessions saw each
    popularity: Array  # float32[listings, POPULARITY]
    pairs: Pairs


@dataclass(frozen=True)
class TrainingJob:
    """What stays the same however often a build learns."""

    listings: pa.Table
    settings: TrainingSettings
    progress: Callable[[str], None] = lambda _: None
    embeddings: Array | None = None
    workers: Workers = field(default_factory=Workers)
    # Where the sessions are only a sample: counts the whole log, as far as they reach.
    count_whole_log: Callable[[Sessions], Counts] | None = None


@dataclass(frozen=True)
class UnweightedModel:
    listings: pa.Table
    vectors: Array  # float16[listings, width], blended
    content: Bundle
    sessions: Array  # int32[listings]
    listing_terms: Array  # float32[listings, LISTING_TERMS]
    pairs: Pairs
    newcomer_sample: NewcomerSample | None

    @property
    def half_sessions(self) -> float:
        return float(self.content.facts["half_sessions"])

    def cosines(self, anchors: Array, rows: Array) -> Array:
        left, right = (self.vectors[each].astype(np.float32) for each in (anchors, rows))
        cosines: Array = np.einsum("...i,...i->...", left, right)
        return cosines

    def pair_terms(self, places: Array, anchors: Array) -> Array:
        """float32[places, PAIR_TERMS], for some of `pairs` and their anchors."""
        counts, rows = self.pairs.counts[places].astype(np.float32), self.pairs.rows[places]
        # One co-view says more of two quiet listings than of two busy ones.
        busy = np.log1p(self.sessions[np.stack([anchors, rows], axis=1)], dtype=np.float32)
        place = np.log1p(places - self.pairs.starts[anchors], dtype=np.float32)
        near, cosines = counts[:, [NEAR]], self.cosines(anchors, rows)
        alone = [np.ones_like(cosines), place, cosines, cosines**2, busy]
        return np.column_stack([counts, *alone, near * np.column_stack([near, cosines, busy])])

    @one_blas_thread()
    def snapshot(self, weights: dict[str, float], **facts: Any) -> Snapshot:
        """`weights` are in cosines, by name. A term that has none is left out."""
        of_listing, of_pair = (
            np.array([weights.get(name, 0) for name in names], np.float32)
            for names in (LISTING_TERMS, PAIR_TERMS)
        )
        # The plain count of each pair, for baselines and for the reasons that a strip gives.
        near = np.expm1(self.pairs.counts[:, NEAR].clip(max=11))
        snapshot = Snapshot(
            listings=self.listings.select(["listing_id", "market"]),
            vectors=self.vectors,
            terms=self.listing_terms @ of_listing,
            sessions=self.sessions,
            coviews=self._coviews(of_pair),
            price_weight=-weights["price_gap"],
            party_weight=-weights["party_gap"],
            hubness_weight=weights.get("hubness", 0),
            new_term=weights.get("unseen", 0),
            proven_sessions=PROVEN_SESSIONS,
            models={"content": self.content, "counts": Bundle({"near": near}, {})},
            facts={"weights": weights, **facts},
        )
        # With no tower, nothing tells which unseen listing suits an anchor, and showing them
        # blindly is the explore slot's job.
        if self.newcomer_sample is None:
            return snapshot
        return lift_newcomers(snapshot, self.newcomer_sample, self.listing_terms[:, 0])

    def _coviews(self, weights: Array) -> Coviews:
        starts, rows, _ = self.pairs
        anchors = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
        terms = np.empty(len(rows), np.float32)
        for first in range(0, len(rows), _BLOCK_PAIRS):
            block = np.arange(first, min(first + _BLOCK_PAIRS, len(rows)))
            terms[block] = self.pair_terms(block, anchors[block]) @ weights
        return Coviews(starts, rows, terms)


@one_blas_thread()
def learn_unweighted(
    job: TrainingJob,
    sessions: Sessions,
    held_out: Cases | None = None,
    half_sessions: float | None = None,
) -> UnweightedModel:
    """The blend takes `half_sessions`, or else fits it on the cases `held_out`."""
    starts = market_starts(job.listings)
    content = _blended(job, sessions, starts, held_out, half_sessions)
    vectors = content.vectors

    job.progress("  hubness, popularity and co-views" if len(sessions) else "  hubness")
    groups = market_groups(starts, np.ones(len(vectors)), _PARTITION_LISTINGS)
    calls = ((vectors[group[0] : group[-1]], group - group[0]) for group in groups)
    hubness = np.concatenate(list(job.workers.map(hubness_partition, calls)))
    seen, popular, pairs = _count(job, sessions, starts)
    terms = np.column_stack([hubness, popular, seen == 0])
    model = Bundle(content.parts, content.facts)
    return UnweightedModel(
        job.listings, vectors, model, seen, terms, pairs, content.newcomer_sample
    )


def _count(job: TrainingJob, sessions: Sessions, starts: Array) -> Counts:
    if job.count_whole_log and len(sessions):
        return job.count_whole_log(sessions)
    seen, pairs = sessions.tally(starts[-1]).astype(np.int32), Pairs.none(starts[-1])
    if len(sessions):
        pairs = count_coviews(sessions, recency(sessions), starts, job.workers)
    return Counts(seen, popularity(sessions, seen, starts), pairs)


def _blended(
    job: TrainingJob,
    sessions: Sessions,
    starts: Array,
    held_out: Cases | None,
    half_sessions: float | None,
) -> ContentVectors:
    settings, behaviour = job.settings, None
    if settings.objective != "none" and len(sessions.rows) > len(sessions):
        job.progress(f"  vectors: {settings.objective}, {epochs_for(sessions, settings)} epochs")
        table = learn_behaviour(sessions, starts, settings, job.progress)
        # A listing that was only ever seen alone has learned nothing from behaviour.
        accompanied = sessions.tally(len(table), sessions.lengths > 1).astype(np.int32)
        behaviour = Behaviour(table, accompanied, sessions.starts, sessions.rows)
    job.progress("  content")
    content = content_vectors(
        job.listings,
        behaviour,
        width=settings.width,
        embeddings=job.embeddings,
        seed=settings.seed,
        held_out=(held_out.anchors, held_out.targets) if held_out else None,
        half_sessions=half_sessions if settings.blend else 0,
    )
    newcomer_sample = content.newcomer_sample if settings.newcomers else None
    return content._replace(
        vectors=content.vectors.astype(np.float16), newcomer_sample=newcomer_sample
    )


def hubness_partition(vectors: Array, starts: Array) -> Array:
    return np.concatenate([market_hubness(vectors[first:stop]) for first, stop in pairwise(starts)])
