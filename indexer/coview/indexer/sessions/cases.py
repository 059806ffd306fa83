"""Cases: after these views, and with this trip, which listing was wanted?"""

from dataclasses import dataclass, replace

import numpy as np

from coview.core.model.session.features import MAX_VIEWS
from coview.core.parts import Array
from coview.indexer.sessions.sessions import NO_ROW, Sessions, spans

# From this many sessions on, a smaller share of the late ones is enough to judge by.
_LARGE_LOG = 100_000
# Zero is unstated.
TRIP = np.dtype([("check_in", np.int32), ("nights", np.int16), ("guests", np.int16)])


@dataclass(frozen=True)
class Cases:
    """Oldest first. Each case's views are `rows[first : last + 1]`, and the last is its anchor.

    A constructor's `places` gives each listing the row that the cases use, or NO_ROW to leave it
    out.
    """

    rows: Array
    firsts: Array
    lasts: Array
    targets: Array
    # The cases of one session are not independent.
    sessions: Array
    trips: Array  # TRIP[cases]

    @classmethod
    def next_views(cls, sessions: Sessions) -> "Cases":
        """From each view to the next, which is the booking where a session ends in one."""
        owners = sessions.owners
        lasts = np.flatnonzero(owners[1:] == owners[:-1])
        return cls._of(sessions, sessions.rows, owners, lasts, sessions.rows[lasts + 1])

    @classmethod
    def every_prefix(cls, sessions: Sessions, places: Array) -> "Cases":
        """As `next_views`, but a listing that was opened twice in a row follows itself."""
        rows = places[sessions.rows]
        repeats = sessions.repeats * (rows != NO_ROW)
        rows, owners = rows.repeat(repeats), sessions.owners.repeat(repeats)
        lasts = np.flatnonzero(owners[1:] == owners[:-1])
        return cls._of(sessions, rows, owners, lasts, rows[lasts + 1])

    @classmethod
    def bookings(cls, sessions: Sessions, places: Array | None = None) -> "Cases":
        """From each view before a session's booking, to the listing that was booked."""
        rows, owners, booked = sessions.rows, sessions.owners, sessions.booked
        if places is not None:
            kept = places[rows] != NO_ROW
            rows, owners = places[rows[kept]], owners[kept]
            booked = np.where(booked == NO_ROW, NO_ROW, places[booked])
        booked, final = booked[owners], np.full(len(sessions), -1)
        np.maximum.at(final, owners[rows == booked], np.flatnonzero(rows == booked))
        lasts = np.flatnonzero(np.arange(len(rows)) < final[owners])
        return cls._of(sessions, rows, owners, lasts, booked[lasts])

    @classmethod
    def of_pairs(cls, anchors: Array, targets: Array, sessions: Array) -> "Cases":
        """With no earlier views and no trips."""
        places = np.arange(len(anchors))
        return cls(anchors, places, places, targets, sessions, np.zeros(len(anchors), TRIP))

    @classmethod
    def none(cls) -> "Cases":
        return cls.of_pairs(*np.zeros((3, 0), np.int32))

    @classmethod
    def _of(
        cls, sessions: Sessions, rows: Array, owners: Array, lasts: Array, targets: Array
    ) -> "Cases":
        own, trips = owners[lasts], np.empty(len(lasts), TRIP)
        firsts = np.maximum(np.searchsorted(owners, own), lasts + 1 - MAX_VIEWS)
        trips["check_in"], trips["nights"] = sessions.check_ins[own], sessions.nights[own]
        trips["guests"] = sessions.guests[own].clip(min=0)
        return cls(rows, firsts, lasts, targets, own, trips)

    def __len__(self) -> int:
        return len(self.lasts)

    @property
    def anchors(self) -> Array:
        return self.rows[self.lasts]

    def views(self, case: int) -> Array:
        return self.rows[self.firsts[case] : self.lasts[case] + 1]

    def are_new(self) -> Array:
        """For each case, whether its target is none of its views."""
        lengths = self.lasts + 1 - self.firsts
        owners = np.repeat(np.arange(len(self)), lengths)
        returns = self.rows[spans(self.firsts, lengths)] == self.targets[owners]
        return np.asarray(np.bincount(owners[returns], minlength=len(self)) == 0)

    def where(self, chosen: Array | slice) -> "Cases":
        fields = (self.firsts, self.lasts, self.targets, self.sessions, self.trips)
        return Cases(self.rows, *(field[chosen] for field in fields))

    def at_most(self, count: int) -> "Cases":
        """An even sample."""
        return self.where(np.linspace(0, len(self), min(count, len(self)), False, dtype=np.int64))

    def numbered_from(self, first: int) -> "Cases":
        """For cases of the sessions from `first` on, so that each keeps its number in the log."""
        return replace(self, sessions=self.sessions + first)

    def split(self, log: Sessions) -> tuple["Cases", "Cases"]:
        """Those that fit, and those that no fitting sees: of one session in four, or in eight."""
        judges = self.sessions % (4 if len(log) < _LARGE_LOG else 8) == 1
        return self.where(~judges), self.where(judges)

    def within_markets(self, starts: Array) -> "Cases":
        """Those that a strip could answer: the target is another listing of the anchor's market."""
        anchors = self.anchors
        markets = np.searchsorted(starts, [anchors, self.targets], "right")
        return self.where((markets[0] == markets[1]) & (anchors != self.targets))

    def last_of_each_session(self) -> "Cases":
        return self.where(np.diff(self.sessions, append=-1) != 0)

    def with_recent_views(self) -> "Cases":
        return self.where(self.firsts < self.lasts)

    def from_anchor_alone(self) -> "Cases":
        return replace(self, firsts=self.lasts)

    def partly_unstated(self) -> "Cases":
        """A log may know every trip, and yet a request need not state one."""
        trips = self.trips.copy()
        trips[::5] = 0
        return replace(self, trips=trips)
