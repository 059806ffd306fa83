"""Every listing's vector: content, blended with behaviour as far as sessions have seen it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.model.blend import blend, unit
from coview.core.model.content import Content
from coview.core.model.features import CHUNK
from coview.core.model.snapshot import market_starts
from coview.core.parts import Array, Bundle
from coview.indexer.behaviour.sampler import Sampler
from coview.indexer.content.attributes import fit_attributes
from coview.indexer.content.balance import (
    LEAST_WITH_TOWER,
    fit_half_sessions,
    guess_half_sessions,
    trust_in,
)
from coview.indexer.content.examples import draw_views, make_examples
from coview.indexer.content.peers import contributions_of, gather_peers
from coview.indexer.sessions.cases import Cases
from coview.indexer.workers import one_blas_thread

_MOST_SAMPLED = 50_000


class Behaviour(NamedTuple):
    vectors: Array  # float32[listings, width]; the rows of unseen listings are not read
    sessions: Array  # int32[listings]: how many sessions saw each
    starts: Array  # int64[sessions + 1], into rows
    rows: Array  # int32: the sessions' views


class NewcomerSample(NamedTuple):
    """An even sample of the seen listings, with the vectors that they would get if new."""

    rows: Array  # ascending
    vectors: Array
    stride: float  # How many seen listings each stands for.
    trust: float = 1.0  # Up to 1. Vectors that tell little earn fewer showings.

    @classmethod
    def of(cls, content: Array, sessions: Array, trust: float = 1.0) -> "NewcomerSample":
        seen = np.flatnonzero(sessions)
        stride = -(-len(seen) // _MOST_SAMPLED)
        return cls(seen[::stride], content[seen[::stride]], stride, trust)


class ContentVectors(NamedTuple):
    vectors: Array  # float32[listings, width], of unit length
    model: Content
    half_sessions: float = 0.0
    newcomer_sample: NewcomerSample | None = None  # None with no tower

    def to_bundle(self) -> Bundle:
        facts = {"half_sessions": self.half_sessions, "tower": self.model.tower is not None}
        return Bundle(self.model.to_parts(), facts)


@one_blas_thread()
def content_vectors(
    listings: pa.Table,
    behaviour: Behaviour | None,
    *,
    width: int,
    embeddings: Array | None = None,
    seed: int = 0,
    held_out: Cases | None = None,
    half_sessions: float | None = None,
    earlier: Content | None = None,
) -> ContentVectors:
    """`listings` keeps each market's rows together.

    `half_sessions` is the blend's constant. Unless given it is fitted on `held_out`, cases
    from sessions that `behaviour` never saw, and failing that it is estimated. An `earlier`
    model of these listings, in the same space of vectors, lends its attributes and its tower.
    """
    content = earlier or fit_attributes(listings, width, embeddings)
    if behaviour is None or not behaviour.sessions.any():
        return ContentVectors(content.vectors(listings, embeddings), content)

    random = np.random.default_rng(seed)
    table = unit(behaviour.vectors)
    table[behaviour.sessions == 0] = 0
    sessions = np.where(table.any(axis=1), behaviour.sessions, 0)
    own = contributions_of(table, sessions)
    starts = market_starts(listings)
    peers = gather_peers(listings, embeddings, own)
    content = content._replace(peers=peers)
    views = draw_views(behaviour.starts, behaviour.rows, random)
    # With one key for each market, listings have nothing else that a tower could learn from.
    if content.tower is None and len(views.viewed) and len(peers.keys) > len(content.markets.keys):
        from coview.indexer.content.tower import fit_tower

        examples = make_examples(listings, embeddings, content, peers, own, views)
        sampler = Sampler.of(sessions, starts, power=1)
        content = content._replace(tower=fit_tower(examples, table, sampler, random))

    vectors = content.vectors(listings, embeddings, own)
    trust = trust_in(vectors, table, sessions, starts) if content.tower else 0.0
    newcomer_sample = NewcomerSample.of(vectors, sessions, trust) if content.tower else None
    if half_sessions is None:
        if held_out is not None:
            half_sessions = fit_half_sessions(table, vectors, sessions, held_out, starts, random)
        if half_sessions is None:
            half_sessions = guess_half_sessions(own, vectors, starts)
        half_sessions = max(half_sessions, round(LEAST_WITH_TOWER * trust, 1))
    for first in range(0, len(vectors), CHUNK):
        rows = slice(first, first + CHUNK)
        vectors[rows] = blend(table[rows], vectors[rows], sessions[rows], half_sessions)
    return ContentVectors(vectors, content, half_sessions, newcomer_sample)
