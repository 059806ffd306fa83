"""Every listing's vector: content, blended with behaviour as far as sessions have seen it."""

from typing import Any, NamedTuple

import pyarrow as pa

from coview.core.model.blend import blend
from coview.core.parts import Array, Part
from coview.indexer.content.attributes import fit_attributes
from coview.indexer.content.neighbours import attribute_neighbours


class Behaviour(NamedTuple):
    vectors: Array  # float32[listings, width]; the rows of unseen listings are not read
    sessions: Array  # int32[listings]: how many sessions saw each
    starts: Array  # int64[sessions + 1], into rows
    rows: Array  # int32: the sessions' views


class ContentVectors(NamedTuple):
    vectors: Array  # float32[listings, width], of unit length
    parts: dict[str, Part]  # with `facts`, the snapshot's "content" model
    facts: dict[str, Any]


def content_vectors(
    listings: pa.Table,
    behaviour: Behaviour | None,
    *,
    width: int,
    embeddings: Array | None = None,
    seed: int = 0,
    held_out: tuple[Array, Array] | None = None,
    half_sessions: float | None = None,
) -> ContentVectors:
    content = fit_attributes(listings, width, embeddings)
    vectors = content.vectors(listings, embeddings)
    if behaviour is not None:
        cold = attribute_neighbours(listings, behaviour.vectors, behaviour.sessions)
        vectors = blend(behaviour.vectors, cold, behaviour.sessions, 0)
    return ContentVectors(vectors, content.to_parts(), {"half_sessions": 0.0})
