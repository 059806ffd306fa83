"""A snapshot: everything that one build learned."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from coview.core.errors import CorruptReleaseError
from coview.core.model.hubness import hubness
from coview.core.parts import Array, Bundle, Part

# A listing is cold under this share of the average listing's sessions, and never past this many.
_COLD_SHARE, _MOST_COLD_SESSIONS = 0.25, 40
# The scan reads this many numbers of a vector at a time.
LANES = 32

_WEIGHTS = ("price_weight", "party_weight", "spare_weight", "hubness_weight", "new_term")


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

    # listing_id and market, each market's rows together. A listing's place here is its row.
    listings: pa.Table
    vectors: Array  # float16[listings, width], of unit length
    terms: Array  # float32[listings]: hubness, popularity and its trend, already weighted
    sessions: Array  # int32[listings]: how many sessions saw each listing
    coviews: Coviews
    # Taken off for each unit of |ln(price / guessed price)|, up to one unit.
    price_weight: float = 0.0
    # Taken off for each unit of |ln(capacity / guessed party)|, up to one unit.
    party_weight: float = 0.0
    # The same, for a party that the trip states.
    spare_weight: float = 0.0
    # `terms` holds this many times a listing's hubness. Below zero, it is a penalty.
    hubness_weight: float = 0.0
    # The rest of the term of a listing that no session saw.
    new_term: float = 0.0
    # The strip of an anchor that fewer sessions saw keeps to like homes.
    proven_sessions: int = 0
    # What else makes or reads these vectors, by a one-word name. "content" places new listings.
    models: dict[str, Bundle] = field(default_factory=dict)
    # Settings, metrics and anything else for the manifest.
    facts: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def identity(self) -> str:
        """A digest of every part. Parts of two builds give plausible nonsense and no error."""
        digest = xxhash.xxh3_128()
        for name, part in sorted(self._parts().items()):
            digest.update(name.encode())
            for piece in _content(part):
                digest.update(piece)
        return digest.hexdigest()

    @cached_property
    def market_rows(self) -> dict[str, slice]:
        starts = market_starts(self.listings)
        names = self.listings["market"].take(starts[:-1]).to_pylist()
        return {name: slice(*starts[i : i + 2].tolist()) for i, name in enumerate(names)}

    @cached_property
    def cold_sessions(self) -> int:
        """A listing seen in fewer sessions than this is cold, and may take the explore slot."""
        average = self.sessions.sum() / max(np.count_nonzero(self.sessions), 1)
        return int(np.clip(np.ceil(_COLD_SHARE * average), 1, _MOST_COLD_SESSIONS))

    def new_terms(self, vectors: Array, market: str) -> Array:
        """The terms of listings of one market that this snapshot never saw."""
        neighbours = self.vectors[self.market_rows.get(market, slice(0))]
        terms: Array = self.hubness_weight * hubness(vectors, neighbours) + self.new_term
        return terms

    def to_bundle(self) -> Bundle:
        own = {name: float(getattr(self, name)) for name in _WEIGHTS}
        own["proven_sessions"] = self.proven_sessions
        models = {name: model.facts for name, model in self.models.items()}
        return Bundle(
            self._parts(), self.facts | own | {"models": models, "identity": self.identity}
        )

    @classmethod
    def from_bundle(cls, bundle: Bundle, *, checked: bool = False) -> "Snapshot":
        """Checking the parts brings every page into memory. `checked` says that it was done."""
        parts, facts = bundle
        snapshot = cls(
            listings=parts["listings"],
            vectors=parts["vectors"],
            terms=parts["terms"],
            sessions=parts["sessions"],
            coviews=Coviews(**_under("coview", parts)),
            models={
                name: Bundle(_under(name, parts), own) for name, own in facts["models"].items()
            },
            facts=facts,
            # A snapshot of 0.1.0 lacks the newer ones.
            proven_sessions=facts.get("proven_sessions", 0),
            **{name: facts.get(name, 0.0) for name in _WEIGHTS},
        )
        if not checked and snapshot.identity != facts["identity"]:
            raise CorruptReleaseError(
                "the parts of this snapshot do not come from one build. "
                "Restore its folder whole, or run `coview build` again."
            )
        return snapshot

    def _parts(self) -> dict[str, Part]:
        groups = {name: model.parts for name, model in self.models.items()}
        groups["coview"] = self.coviews._asdict()
        return {
            "listings": self.listings,
            "vectors": self.vectors,
            "terms": self.terms,
            "sessions": self.sessions,
            **{f"{group}_{name}": part for group in groups for name, part in groups[group].items()},
        }


def padded_width(width: int) -> int:
    """The length of a query, and of a vector in the index: whole LANES, filled up with zeros."""
    return -(-width // LANES) * LANES


def market_starts(listings: pa.Table) -> Array:
    """int64[markets + 1]: where each market's rows start, in a table that keeps them together."""
    markets = listings["market"]
    if not len(markets):
        return np.zeros(1, np.int64)
    changes = pc.not_equal(markets[1:], markets[:-1]).to_numpy()
    return np.concatenate([[0], np.flatnonzero(changes) + 1, [len(markets)]])


def _under(group: str, parts: dict[str, Part]) -> dict[str, Any]:
    prefix = f"{group}_"
    return {name[len(prefix) :]: part for name, part in parts.items() if name.startswith(prefix)}


def _content(part: Part) -> Iterator[Any]:
    """A part's values as buffers that do not depend on how a table is cut into chunks."""
    if isinstance(part, np.ndarray):
        yield part.reshape(-1).view(np.uint8)
        return
    for column in part.columns:
        if not pa.types.is_string(column.type):
            yield repr(column.to_pylist()).encode()
            continue
        texts = column.fill_null("")
        yield pc.binary_length(texts).to_numpy()
        for chunk in filter(len, texts.chunks):
            _, ends, data = chunk.buffers()
            first, stop = np.frombuffer(ends, np.int32)[[chunk.offset, chunk.offset + len(chunk)]]
            yield memoryview(data)[first:stop]
