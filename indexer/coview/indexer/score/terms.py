"""All that one set of sessions teaches, before the terms of the score are weighed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.kernels.compile import kernel
from coview.core.model.attributes import offsets_km
from coview.core.model.content import Content
from coview.core.model.hubness import market_hubness
from coview.core.model.snapshot import Coviews, Snapshot, market_starts
from coview.core.parts import Array, Bundle
from coview.indexer.behaviour.vectors import EarlierTable, epochs_for, learn_behaviour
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
from coview.indexer.score.reviews import REVIEW_TERMS, review_terms
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.settings import TrainingSettings
from coview.indexer.workers import Workers, market_groups, one_blas_thread

LISTING_TERMS = ("hubness", *POPULARITY, "unseen", "shown", "minimum_stay", *REVIEW_TERMS)
PAIR_TERMS = (
    *COUNTS,
    "paired",
    "place",
    "paired_cosine",
    "cosine_squared",
    "paired_distance",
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
_BLOCK_PAIRS = 20_000
# Every float16, by its bits. numba cannot read one, and numpy converts them slowly.
_HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
# Views say more than search results, so the share of pages that vectors learn from falls once the
# average listing has this many sessions. Nor are more listings shown than viewed, past so many.
_FEW_SESSIONS, _MANY_SHOWN = 5, 500_000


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
    # Of search results, as in `PreparedLog`.
    pages: Sessions = field(default_factory=lambda: Sessions.of([]))
    # `review_terms`, where there is a table of reviews.
    reviews: Array | None = None

    def pages_with(self, sessions: Sessions) -> Sessions:
        """The pages up to the end of these sessions. Later ones would give cases away."""
        if not len(sessions):
            return self.pages
        return self.pages[: int(np.searchsorted(self.pages.times, sessions.times[-1], "right"))]


class WarmStart(NamedTuple):
    """What a model of the early sessions hands on to one of more sessions."""

    half_sessions: float
    content: Content | None
    table: EarlierTable | None


@dataclass(frozen=True)
class UnweightedModel:
    listings: pa.Table
    vectors: Array  # float16[listings, width], blended
    content: Bundle
    sessions: Array  # int32[listings]
    listing_terms: Array  # float32[listings, LISTING_TERMS]
    pairs: Pairs
    newcomer_sample: NewcomerSample | None
    warm_start: WarmStart
    threads: int | None

    def has(self, term: str) -> bool:
        return bool(self.listing_terms[:, LISTING_TERMS.index(term)].any())

    @cached_property
    def _places(self) -> Array:
        columns = [self.listings[name].to_numpy() for name in ("latitude", "longitude")]
        return np.column_stack(columns).astype(np.float32)

    def cosines(self, anchors: Array, rows: Array) -> Array:
        lefts, rights = (x.astype(np.int32).ravel() for x in np.broadcast_arrays(anchors, rows))
        cosines = np.empty(len(rights), np.float32)
        _cosines(self.vectors.view(np.uint16), _HALVES, lefts, rights, cosines)
        return cosines.reshape(np.broadcast_shapes(anchors.shape, rows.shape))

    def pair_terms(self, places: Array, anchors: Array) -> Array:
        """float32[places, PAIR_TERMS], for some of `pairs` and their anchors."""
        counts, rows = self.pairs.counts[places].astype(np.float32), self.pairs.rows[places]
        # One co-view says more of two quiet listings than of two busy ones.
        busy = np.log1p(self.sessions[np.stack([anchors, rows], axis=1)], dtype=np.float32)
        place = np.log1p(places - self.pairs.starts[anchors], dtype=np.float32)
        near, cosines = counts[:, [NEAR]], self.cosines(anchors, rows)
        latitude, longitude = self._places[rows].T
        north, east = offsets_km(latitude, longitude, self._places[anchors])
        distance = np.nan_to_num(np.log1p(np.sqrt(north**2 + east**2)))
        alone = [np.ones_like(cosines), place, cosines, cosines**2, distance, busy]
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
            spare_weight=-weights["spare_beds"],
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
        unlifted = of_listing * np.isin(LISTING_TERMS, ["hubness", *REVIEW_TERMS])
        return lift_newcomers(snapshot, self.newcomer_sample, self.listing_terms @ unlifted)

    def _coviews(self, weights: Array) -> Coviews:
        starts, rows, _ = self.pairs
        anchors = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))

        def weigh(first: int) -> Array:
            block = np.arange(first, min(first + _BLOCK_PAIRS, len(rows)))
            return np.asarray(self.pair_terms(block, anchors[block]) @ weights)

        blocks = Workers(self.threads).map(weigh, zip(range(0, len(rows), _BLOCK_PAIRS)))
        return Coviews(starts, rows, np.concatenate([np.zeros(0, np.float32), *blocks]))


@one_blas_thread()
def learn_unweighted(
    job: TrainingJob,
    sessions: Sessions,
    held_out: Cases | None = None,
    start: WarmStart | None = None,
) -> UnweightedModel:
    """With no `start`, the blend is fitted on the cases `held_out`."""
    starts, pages = market_starts(job.listings), job.pages_with(sessions)
    log = _with_pages(sessions, pages, starts[-1]) if len(pages) else sessions
    content, warm_start = _blended(job, log, starts, held_out, start)
    vectors = content.vectors
    del log

    job.progress("  hubness, popularity and co-views" if len(sessions) else "  hubness")
    groups = market_groups(starts, np.ones(len(vectors)), _PARTITION_LISTINGS)
    calls = ((vectors[group[0] : group[-1]], group - group[0]) for group in groups)
    hubness = np.concatenate(list(job.workers.map(hubness_partition, calls)))
    seen, popular, pairs = _count(job, sessions, starts)
    shown = np.log1p(pages.tally(len(vectors), pages.weights), dtype=np.float32)
    reviews = review_terms(job.listings) if job.reviews is None else job.reviews
    # Fewer trips can see a home with a long minimum stay, so its counts understate its appeal.
    stays = np.log(job.listings["minimum_nights"].fill_null(1).to_numpy().clip(1, 7), dtype="f4")
    return UnweightedModel(
        listings=job.listings,
        vectors=vectors,
        content=content.to_bundle(),
        sessions=seen,
        listing_terms=np.column_stack([hubness, popular, seen == 0, shown, stays, reviews]),
        pairs=pairs,
        newcomer_sample=content.newcomer_sample if job.settings.newcomers else None,
        warm_start=warm_start,
        threads=job.settings.threads,
    )


def _with_pages(sessions: Sessions, pages: Sessions, listings: int) -> Sessions:
    """Homes on one page of results met one traveller's place, dates and budget."""
    seen = sessions.tally(listings)
    share = _FEW_SESSIONS * (np.count_nonzero(seen) + 1) / (seen.sum() + 1)
    share = min(share, max(len(sessions.rows), _MANY_SHOWN) / len(pages.rows), 1)
    evenly = np.linspace(0, len(pages), int(np.ceil(share * len(pages))), False, dtype=np.int64)
    return sessions.followed_by(pages[evenly])


def _count(job: TrainingJob, sessions: Sessions, starts: Array) -> Counts:
    if job.count_whole_log and len(sessions):
        return job.count_whole_log(sessions)
    seen, pairs = sessions.tally(starts[-1]).astype(np.int32), Pairs.none(starts[-1])
    if len(sessions):
        pairs = count_coviews(sessions, recency(sessions), starts, job.workers)
    return Counts(seen, popularity(sessions, seen, starts), pairs)


def _blended(
    job: TrainingJob, log: Sessions, starts: Array, held_out: Cases | None, start: WarmStart | None
) -> tuple[ContentVectors, WarmStart]:
    settings, behaviour, learned = job.settings, None, None
    half_sessions, earlier_content, earlier_table = start or (None, None, None)
    if settings.objective != "none" and len(log.rows) > len(log):
        job.progress(f"  vectors: {settings.objective}, {epochs_for(log, settings)} epochs")
        table = learn_behaviour(log, starts, settings, job.progress, earlier=earlier_table)
        # A listing that was only ever seen alone has learned nothing from behaviour.
        accompanied = log.tally(len(table), log.lengths > 1).astype(np.int32)
        behaviour = Behaviour(table, accompanied, log.starts, log.rows)
        if settings.objective == "softmax":
            learned = EarlierTable(table.astype(np.float16), int(log.times.max()))
    job.progress("  content")
    content = content_vectors(
        job.listings,
        behaviour,
        width=settings.width,
        embeddings=job.embeddings,
        seed=settings.seed,
        held_out=held_out,
        half_sessions=half_sessions if settings.blend else 0,
        earlier=earlier_content,
    )
    lent = content.model._replace(peers=None) if learned else None
    halved = content._replace(vectors=content.vectors.astype(np.float16))
    return halved, WarmStart(content.half_sessions, lent, learned)


@kernel(nogil=True, fastmath=True)
def _cosines(bits: Array, halves: Array, lefts: Array, rights: Array, cosines: Array) -> None:
    for pair in range(len(cosines)):
        left, right, total = bits[lefts[pair]], bits[rights[pair]], np.float32(0)
        for axis in range(len(left)):
            total += halves[left[axis]] * halves[right[axis]]
        cosines[pair] = total


def hubness_partition(vectors: Array, starts: Array) -> Array:
    return np.concatenate([market_hubness(vectors[first:stop]) for first, stop in pairwise(starts)])
