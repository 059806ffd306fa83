"""What a snapshot remembers of its own training, so that it can later be judged fairly."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.model.features import combine, hashed
from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array, Bundle
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import Sessions

# A session is known by its first views, which stay the same if it goes on in a later log.
OPENING_VIEWS = 4
REMEMBERED = 250_000
_STORED = ("anchors", "targets", "sessions")


class TrainingRecord(NamedTuple):
    # Sorted hashes of the newest sessions' openings. They hold nothing of the visitor.
    openings: Array
    # The cases that the build's rehearsal was measured on, and whether it hit each.
    test: Cases
    hits: Array
    sessions: int
    newest_time: int | None

    @classmethod
    def of(
        cls, listings: pa.Table, sessions: Sessions, test: Cases, hits: Array
    ) -> "TrainingRecord":
        openings = np.unique(_openings(listings, sessions[-REMEMBERED:]))
        newest = int(sessions.times[-1]) if sessions.timed and len(sessions) else None
        return cls(openings, test, hits, len(sessions), newest)

    @classmethod
    def kept_in(cls, snapshot: Snapshot) -> "TrainingRecord | None":
        if "record" not in snapshot.models:
            return None
        parts, facts = snapshot.models["record"]
        test = Cases.of_pairs(*(parts[name] for name in _STORED))
        return cls(parts["openings"], test, parts["hits"], **facts)

    def to_bundle(self) -> Bundle:
        test = {name: getattr(self.test, name) for name in _STORED}
        parts = {"openings": self.openings, "hits": self.hits, **test}
        return Bundle(parts, {"sessions": self.sessions, "newest_time": self.newest_time})

    def may_have_seen(self, listings: pa.Table, sessions: Sessions) -> Array:
        """For each session. With no times to go by, a short one may match another by chance."""
        if sessions.timed and self.newest_time is not None:
            return sessions.times <= self.newest_time
        return np.isin(_openings(listings, sessions), self.openings)

    def share_within(self, listings: pa.Table, sessions: Sessions) -> float:
        """The share of the remembered openings that a log holds. Near 1, it is the training log."""
        return float(np.isin(self.openings, _openings(listings, sessions[-REMEMBERED:])).mean())


def _openings(listings: pa.Table, sessions: Sessions) -> Array:
    hashes, lengths = np.zeros(len(sessions), np.uint64), sessions.lengths
    for place in range(OPENING_VIEWS):
        long = np.flatnonzero(lengths > place)
        ids = listings["listing_id"].take(sessions.rows[sessions.starts[long] + place])
        hashes[long] = combine(hashes[long], hashed(ids))
    return hashes
