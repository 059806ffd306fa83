"""What a snapshot knows about reading sessions."""

from typing import Any, NamedTuple

import numpy as np

from coview.core.errors import CorruptReleaseError
from coview.core.model.session.features import FEATURES, HISTORY
from coview.core.model.session.tower import QueryTower
from coview.core.model.session.trees import Forest
from coview.core.model.snapshot import Snapshot, padded_width
from coview.core.parts import Array, Bundle, Part

MODEL = "session"
# The terms that join the cosine to the query, in the order of `SessionModel.weights`.
TERMS = ("term", "coviews", "anchor_coviews", "viewed", "attention")
TERM, COVIEWS, ANCHOR_COVIEWS, VIEWED, ATTENTION = range(len(TERMS))


class SessionModel(NamedTuple):
    """How one surface scores a session."""

    tower: QueryTower
    weights: Array  # float32[TERMS], in cosines
    # The ranker, whose leaves are in cosines too, and int8[listings of the snapshot, HISTORY].
    forest: Forest = Forest.blank()
    history: Array = np.zeros((0, len(HISTORY)), np.int8)

    @classmethod
    def usual(cls, snapshot: Snapshot) -> "SessionModel":
        width = padded_width(snapshot.vectors.shape[1])
        return cls(QueryTower.blank(width), np.array([1, 1, 0, 0, 0], np.float32))

    def unranked(self) -> "SessionModel":
        return SessionModel(self.tower, self.weights)


class SessionModels(NamedTuple):
    """None where the anchor alone did as well on held-out sessions. They share one tower."""

    listing_page: SessionModel | None = None
    sold_out: SessionModel | None = None

    @classmethod
    def kept_in(cls, snapshot: Snapshot) -> "SessionModels":
        if MODEL not in snapshot.models:
            return cls()
        parts, facts = snapshot.models[MODEL]
        if tuple(facts["features"]) != FEATURES[: len(facts["features"])]:
            raise CorruptReleaseError(
                "another version of coview built this snapshot's ranker. Run `coview build` again."
            )

        def read(kind: Any, prefix: str) -> Any:
            return kind(*(parts[f"{prefix}_{name}"] for name in kind._fields))

        models = {}
        for surface in parts.keys() & cls._fields:
            ranker = (
                (read(Forest, surface), parts["history"]) if f"{surface}_leaves" in parts else ()
            )
            models[surface] = SessionModel(read(QueryTower, "tower"), parts[surface], *ranker)
        return cls(**models)

    def to_bundle(self) -> Bundle:
        parts: dict[str, Part] = {}
        for surface, model in self._asdict().items():
            if model is not None:
                parts |= {surface: model.weights, **_named("tower", model.tower)}
                if len(model.forest.leaves):
                    parts |= {"history": model.history, **_named(surface, model.forest)}
        return Bundle(parts, {"features": list(FEATURES)})


def _named(prefix: str, group: QueryTower | Forest) -> dict[str, Part]:
    return {f"{prefix}_{name}": part for name, part in group._asdict().items()}
