"""Sessions: the runs of views that everything is learned from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coview.core.kernels.compile import kernel
from coview.core.parts import Array

# In `booked`: the session ended with no booking.
NO_ROW = -1
# A booking is predicted from this many views on each side, so a session's cost stays linear.
BOOKING_REACH = 200

# The fields with one value for each session, with their types and what stands for unknown.
PER_SESSION: dict[str, tuple[type[np.generic], int]] = {
    "weights": (np.float32, 1),
    "booked": (np.int32, NO_ROW),
    "times": (np.int64, 0),
    "visitors": (np.uint64, 0),
    "check_ins": (np.int32, 0),
    "nights": (np.int16, 0),
    "guests": (np.int16, 0),
}


@dataclass(frozen=True)
class Sessions:
    """Sessions, oldest first. None is empty, and none has one listing twice in a row."""

    starts: Array  # int64[sessions + 1], from 0, into rows and repeats
    rows: Array  # int32[views]: rows of the export, in the order seen; a booking counts as a view
    repeats: Array  # uint8[views]: how many interactions in a row each view stands for
    weights: Array  # float32[sessions]: 1 for the newest, less with age
    booked: Array  # int32[sessions]: a row that is among the session's views, or NO_ROW
    # int64[sessions]: Unix seconds of the last interaction, or its place in the log if not `timed`.
    times: Array
    visitors: Array  # uint64[sessions]: a hash of the visitor's id, or 0
    check_ins: Array  # int32[sessions]: the day last stated, or 0
    nights: Array  # int16[sessions]: the length of that stay, or 0
    guests: Array  # int16[sessions]: the party last stated, or 0
    timed: bool = False

    @classmethod
    def of(cls, views: Iterable[Sequence[int]], timed: bool = False, **known: Any) -> "Sessions":
        """From a list of rows for each session, and any of the fields in PER_SESSION."""
        lists = [np.asarray(rows, np.int32) for rows in views]
        known.setdefault("times", np.arange(len(lists)))
        fields = {
            name: np.full(len(lists), known.get(name, unknown), kind)
            for name, (kind, unknown) in PER_SESSION.items()
        }
        rows = np.concatenate([np.zeros(0, np.int32), *lists])
        starts = offsets(np.array([len(rows) for rows in lists], np.int64))
        return cls(starts, rows, np.ones(len(rows), np.uint8), timed=timed, **fields).collapsed()

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, chosen: slice | Array) -> "Sessions":
        """Sessions by a slice, which copies no views, or by a mask or an array of places."""
        if isinstance(chosen, slice) and chosen.step is None:
            first, stop, _ = chosen.indices(len(self))
            starts = self.starts[first : max(first, stop) + 1]
            views: slice | Array = slice(starts[0], starts[-1])
            starts = starts - starts[0] if first else starts
        else:
            firsts = self.starts[:-1][chosen]
            lengths = self.starts[1:][chosen] - firsts
            starts, views = offsets(lengths), spans(firsts, lengths)
        fields = {name: np.ascontiguousarray(getattr(self, name)[chosen]) for name in PER_SESSION}
        return Sessions(starts, self.rows[views], self.repeats[views], timed=self.timed, **fields)

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @property
    def owners(self) -> Array:
        """The session of each view."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def views(self, session: int) -> Array:
        return self.rows[self.starts[session] : self.starts[session + 1]]

    def tally(self, listings: int, weights: Array | None = None) -> Array:
        """float64[listings]: the sessions that saw each listing, or the sum of their `weights`."""
        totals = np.zeros(listings)
        weights = np.ones(len(self), np.float32) if weights is None else weights.astype(np.float32)
        _tally(self.starts, self.rows, weights, np.full(listings, -1), totals)
        return totals

    def split(self, late_share: float) -> tuple["Sessions", "Sessions"]:
        """The early sessions, and the newest `late_share` of them."""
        cut = len(self) - round(len(self) * late_share)
        return self[:cut], self[cut:]

    def followed_by(self, other: "Sessions") -> "Sessions":
        """These and then those, so no longer in order of time."""
        fields = {
            name: np.append(getattr(self, name), getattr(other, name))
            for name in ("rows", "repeats", *PER_SESSION)
        }
        return Sessions(offsets(np.append(self.lengths, other.lengths)), timed=self.timed, **fields)

    def without(self, rows: Array) -> "Sessions":
        """As if nobody had ever seen these listings."""
        return self.keeping(~np.isin(self.rows, rows)).collapsed()

    def keeping(self, kept: Array) -> "Sessions":
        """Only the views of a mask, and the sessions and bookings that still have one."""
        starts = offsets(kept)[self.starts]
        left = replace(self, starts=starts, rows=self.rows[kept], repeats=self.repeats[kept])
        owners = left.owners
        booking = owners[left.rows == left.booked[owners]]
        booked = np.full(len(self), NO_ROW, np.int32)
        booked[booking] = self.booked[booking]
        return replace(left, booked=booked)[left.lengths > 0]

    def collapsed(self) -> "Sessions":
        """With each run of one listing as one view."""
        opens = np.ones(len(self.rows) + 1, bool)
        opens[1:-1] = self.rows[1:] != self.rows[:-1]
        opens[self.starts] = True
        repeats = np.diff(offsets(self.repeats)[opens]).clip(max=255).astype(np.uint8)
        starts = offsets(opens[:-1])[self.starts]
        left = replace(self, starts=starts, rows=self.rows[opens[:-1]], repeats=repeats)
        return left if left.lengths.all() else left[left.lengths > 0]


def offsets(lengths: Array) -> Array:
    """Where each of some runs starts when they are laid end to end, and where the last stops."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=starts[1:])
    return starts


def spans(firsts: Array, lengths: Array) -> Array:
    """The places of several runs, end to end."""
    starts = offsets(lengths)
    places: Array = np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])
    return places


@kernel(nogil=True)
def _tally(starts: Array, rows: Array, weights: Array, last_seen: Array, totals: Array) -> None:
    for session in range(len(weights)):
        for view in range(starts[session], starts[session + 1]):
            row = rows[view]
            totals[row] += weights[session] * (last_seen[row] != session)
            last_seen[row] = session
