"""Cases with their context: after these views, and with this trip, which listing was wanted?"""

from dataclasses import dataclass, replace

import numpy as np

from coview.core.index.filters import Filters
from coview.core.model.session.views import MAX_VIEWS
from coview.core.parts import Array
from coview.indexer.training.sessions import NO_ROW, Sessions


@dataclass(frozen=True)
class Steps:
    """Each step's views are `rows[first : last + 1]`, of which the last is the anchor."""

    rows: Array
    firsts: Array
    lasts: Array
    targets: Array
    sessions: Array
    # int64[steps, 3]: check-in, nights and guests, or zeros.
    trips: Array

    @classmethod
    def to_next_view(cls, sessions: Sessions, places: Array) -> "Steps":
        """Every prefix of a session, immediate repeats included.

        `places` gives each listing the row that the steps use, or NO_ROW to leave it out.
        """
        rows = places[sessions.rows]
        repeats = sessions.repeats * (rows != NO_ROW)
        rows, owners = rows.repeat(repeats), sessions.owners.repeat(repeats)
        lasts = np.flatnonzero(owners[1:] == owners[:-1])
        return cls._of(sessions, rows, owners, lasts, rows[lasts + 1])

    @classmethod
    def to_booking(cls, sessions: Sessions, places: Array) -> "Steps":
        """From each view before a session's booking, to the listing that was booked."""
        kept = places[sessions.rows] != NO_ROW
        rows, owners = places[sessions.rows[kept]], sessions.owners[kept]
        booked = np.where(sessions.booked == NO_ROW, NO_ROW, places[sessions.booked])[owners]
        final = np.full(len(sessions), -1)
        np.maximum.at(final, owners[rows == booked], np.flatnonzero(rows == booked))
        lasts = np.flatnonzero(np.arange(len(rows)) < final[owners])
        return cls._of(sessions, rows, owners, lasts, booked[lasts])

    @classmethod
    def _of(
        cls, sessions: Sessions, rows: Array, owners: Array, lasts: Array, targets: Array
    ) -> "Steps":
        own = owners[lasts]
        firsts = np.maximum(np.searchsorted(owners, own), lasts + 1 - MAX_VIEWS)
        stated = sessions.check_ins, sessions.nights, sessions.guests.clip(min=0)
        trips = np.column_stack([each[own] for each in stated]).astype(np.int64)
        return cls(rows, firsts, lasts, targets, own, trips)

    def __len__(self) -> int:
        return len(self.lasts)

    @property
    def anchors(self) -> Array:
        return self.rows[self.lasts]

    def views(self, step: int) -> Array:
        return self.rows[self.firsts[step] : self.lasts[step] + 1]

    def filters(self, step: int) -> Filters:
        check_in, nights, guests = self.trips[step].tolist()
        return Filters(check_in, nights, 0, guests)

    def where(self, chosen: Array) -> "Steps":
        fields = (self.firsts, self.lasts, self.targets, self.sessions, self.trips)
        return Steps(self.rows, *(field[chosen] for field in fields))

    def at_most(self, count: int) -> "Steps":
        """An even sample."""
        return self.where(np.linspace(0, len(self), min(count, len(self)), False, dtype=np.int64))

    def with_recent_views(self) -> "Steps":
        return self.where(self.firsts < self.lasts)

    def from_anchor_alone(self) -> "Steps":
        return replace(self, firsts=self.lasts)

    def partly_unstated(self) -> "Steps":
        """A log may know every trip, and yet a request need not state one."""
        return replace(self, trips=self.trips * (np.arange(len(self)) % 5 > 0)[:, None])
