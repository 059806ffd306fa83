"""What the tower learns from: a viewed listing, and the listings viewed around it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.model.content import Content
from coview.core.model.features import in_chunks
from coview.core.model.peers import Contributions, Peers, peer_signals
from coview.core.model.tower import TowerInputs
from coview.core.parts import Array
from coview.indexer.content.attributes import rows_of

_MAX_VIEWS = 120_000
_MAX_LISTINGS = 40_000
_WINDOW = 5
_POSITIVES = 6


class DrawnViews(NamedTuple):
    viewed: Array
    positives: Array  # int32[examples, _POSITIVES]: may repeat, and may be the listing itself


class Examples(NamedTuple):
    rows: Array  # the listing viewed
    places: Array  # where that listing is in `inputs`
    positives: Array
    inputs: TowerInputs


def draw_views(starts: Array, rows: Array, random: np.random.Generator) -> DrawnViews:
    """Listings of random views, and of other views within the window of each."""
    views = random.integers(len(rows), size=min(_MAX_VIEWS, 4 * len(rows)))
    sessions = np.searchsorted(starts, views, side="right") - 1
    first = np.maximum(starts[sessions], views - _WINDOW)
    others = np.minimum(starts[sessions + 1] - 1, views + _WINDOW) - first
    views, first, others = (column[others > 0, None] for column in (views, first, others))
    near = first + random.integers(others, size=(len(views), _POSITIVES))
    viewed, positives = rows[views[:, 0]], rows[near + (near >= views)]
    distinct, firsts = np.unique(viewed, return_index=True)
    kept = np.isin(viewed, distinct[np.argsort(firsts)[:_MAX_LISTINGS]])
    return DrawnViews(viewed[kept], positives[kept])


def make_examples(
    listings: pa.Table,
    embeddings: Array | None,
    content: Content,
    peers: Peers,
    own: Contributions,
    views: DrawnViews,
) -> Examples:
    viewed, positives = views
    rows, places = np.unique(viewed, return_inverse=True)
    embedded = None if embeddings is None else embeddings[rows]
    chunks = []
    for at, features in in_chunks(rows_of(listings, rows), embedded):
        signals = peer_signals(peers, features, Contributions(*(part[rows[at]] for part in own)))
        chunks.append(TowerInputs.of(features, signals, content.markets, 0))
    inputs = TowerInputs(*map(np.concatenate, zip(*chunks, strict=True)))
    return Examples(viewed, places, positives, inputs)
