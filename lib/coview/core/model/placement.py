"""A vector and a term for listings that a snapshot never saw."""

import numpy as np
import pyarrow as pa

from coview.core.model.content import Content
from coview.core.model.features import groups, hashed
from coview.core.model.hubness import hubness
from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array

_TYPICAL_SAMPLE = 16


def place(snapshot: Snapshot, listings: pa.Table) -> tuple[Array, Array]:
    """Unit vectors in the snapshot's space, float32[n, width], and their terms, float32[n].

    A listing gets the same answer alone as among others, so a replica that met it in an event
    agrees with one that met it in an export.
    """
    stored = snapshot.models.get("content")
    content = Content.from_parts(stored.parts if stored else {}, snapshot.vectors.shape[1])
    vectors = content.vectors(listings)
    terms = np.empty(len(vectors), np.float32)
    markets = listings["market"]
    for rows in groups(hashed(markets))[1]:
        market = markets[rows[0]].as_py()
        if market in snapshot.market_rows:
            terms[rows] = snapshot.new_terms(vectors[rows], market)
        else:
            terms[rows] = snapshot.new_term + snapshot.hubness_weight * _typical_hubness(snapshot)
    return vectors, terms


def _typical_hubness(snapshot: Snapshot) -> float:
    """For a new market, where nothing can be measured yet: that of the largest market."""
    markets = snapshot.market_rows.values()
    largest = snapshot.vectors[max(markets, key=lambda at: at.stop - at.start, default=slice(0))]
    sample = largest[:: len(largest) // _TYPICAL_SAMPLE + 1]
    return float(hubness(sample, largest).mean()) if len(sample) else 0.0
