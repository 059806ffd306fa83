"""A snapshot: everything that one build learned."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.parts import Array, Bundle

# A listing seen in fewer sessions than this is cold, and may take the explore slot.
COLD_SESSIONS = 40


class Coviews(NamedTuple):
    """The sparse term: what each anchor adds to the scores of the listings seen with it."""

    starts: Array  # int64[listings + 1], into rows and terms
    rows: Array  # int32, rows of the snapshot
    terms: Array  # float32, already weighted

    @classmethod
    def none(cls, listings: int) -> "Coviews":
        return cls(np.zeros(listings + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))


@dataclass(frozen=True)
class Snapshot:
    """Score = cosine + `terms` + `coviews`, less the guessed preferences. All are in cosines."""

    # listing_id and market. A listing's place here is its row in every other field.
    listings: pa.Table
    vectors: Array  # float16[listings, width], of unit length
    terms: Array  # float32[listings]: hubness, popularity and its trend, already weighted
    sessions: Array  # int32[listings]: how many sessions saw each listing
    coviews: Coviews
    # Taken off for each unit of |ln(price / guessed price)|, up to one unit.
    price_weight: float = 0.0
    # Taken off for each unit of |ln(capacity / guessed party)|, up to one unit.
    party_weight: float = 0.0
    # Settings, metrics and anything else for the manifest.
    facts: dict[str, Any] = field(default_factory=dict)

    def to_bundle(self) -> Bundle:
        parts = {
            "listings": self.listings,
            "vectors": self.vectors,
            "terms": self.terms,
            "sessions": self.sessions,
            **{f"coview_{name}": part for name, part in self.coviews._asdict().items()},
        }
        weights = {"price_weight": self.price_weight, "party_weight": self.party_weight}
        return Bundle(parts, self.facts | weights)

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> "Snapshot":
        parts, facts = bundle
        return cls(
            listings=parts["listings"],
            vectors=parts["vectors"],
            terms=parts["terms"],
            sessions=parts["sessions"],
            coviews=Coviews(*(parts[f"coview_{name}"] for name in Coviews._fields)),
            price_weight=facts["price_weight"],
            party_weight=facts["party_weight"],
            facts=facts,
        )
