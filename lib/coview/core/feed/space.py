"""What a feed must know of a snapshot's vector space. Distances are one minus the cosine."""

from typing import Any, NamedTuple

import numpy as np

from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array, Bundle

MODEL = "feed"
MAX_ARCHETYPES = 24
USUAL_LEAD_DAYS = 30.0
# Both are shares of random pairs of listings.
MERGE_SHARE = 0.04
CEILING_SHARE = 0.10

# In a small catalogue the ceiling rises until it has this many listings under it, or this share.
_UNDER_CEILING, _HIGHEST_SHARE = 40, 0.3
# The index rounds vectors to bytes, which moves a distance by less than this.
_ROUNDING = 0.01
_SAMPLE = 1024
_MARKET_SAMPLE = 256


class Space(NamedTuple):
    # An interaction this near to an interest is part of it.
    merge: float
    # An interest offers nothing further away.
    ceiling: float
    lead_days: float
    # float32[markets, width]: each market's mean vector, in the snapshot's order.
    markets: Array
    # Rows of the snapshot, and the share of the catalogue that each stands for.
    archetypes: Array
    shares: Array

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Space":
        """As its build measured it. A snapshot that was made some other way is measured now."""
        stored = snapshot.models.get(MODEL)
        if stored is None:
            return measure(snapshot)
        fields: dict[str, Any] = stored.facts | stored.parts
        return cls(**fields)

    def to_bundle(self) -> Bundle:
        fields = self._asdict()
        parts = {name: fields.pop(name) for name in ("markets", "archetypes", "shares")}
        return Bundle(parts, fields)


def measure(snapshot: Snapshot, offered: Array | None = None) -> Space:
    """`offered` are the rows that a feed could show, if not all."""
    rows = np.arange(len(snapshot.vectors)) if offered is None or not len(offered) else offered
    sample = np.random.default_rng(0).choice(rows, min(len(rows), _SAMPLE), replace=False)
    vectors = snapshot.vectors[sample].astype(np.float32)
    distances = 1 - vectors @ vectors.T
    pairs = distances[np.triu_indices(len(sample), 1)] if len(sample) > 1 else np.zeros(1)
    share = np.clip(_UNDER_CEILING / max(len(rows), 1), CEILING_SHARE, _HIGHEST_SHARE)
    quantiles = np.quantile(pairs, [MERGE_SHARE, CEILING_SHARE, share]) + _ROUNDING
    merge, usual, raised = quantiles.tolist()
    # Among a few distinct kinds of home, the raised ceiling could reach into the next kind.
    ceiling = max(usual, min(raised, (merge + float(pairs.mean())) / 2))

    markets = np.zeros((len(snapshot.market_rows), snapshot.vectors.shape[1]), np.float32)
    for number, span in enumerate(snapshot.market_rows.values()):
        members = snapshot.vectors[span]
        markets[number] = members[:: len(members) // _MARKET_SAMPLE + 1].mean(0, np.float32)
    places, shares = _archetypes(distances, merge + _ROUNDING)
    return Space(merge, ceiling, USUAL_LEAD_DAYS, markets, sample[places].astype(np.int32), shares)


def _archetypes(distances: Array, apart: float) -> tuple[list[int], Array]:
    """Each in turn brings the catalogue nearest to an archetype, so any first few cover it well."""
    chosen: list[int] = []
    nearest = np.full(len(distances), 2, np.float32)
    while len(chosen) < MAX_ARCHETYPES and (allowed := np.flatnonzero(nearest > apart)).size:
        chosen.append(allowed[np.minimum(distances[allowed], nearest).sum(1).argmin()])
        nearest = np.minimum(nearest, distances[chosen[-1]])
    owners = distances[chosen].argmin(0) if chosen else np.zeros(0, int)
    return chosen, np.bincount(owners, minlength=len(chosen)) / max(len(distances), 1)
