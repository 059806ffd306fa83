"""The cases of an evaluation: on this anchor, with this trip, which listing was wanted next?"""

from dataclasses import dataclass, replace

import numpy as np

from coview.core.errors import MissingDataError
from coview.core.parts import Array
from coview.indexer.training.cases import Cases
from coview.indexer.training.sessions import NO_ROW, Sessions, spans

# With fewer bookings than this, an interval is too wide to tell models apart.
LEAST_BOOKINGS = 100


@dataclass(frozen=True)
class Questions:
    """Oldest first. Each is a view of `sessions`, the anchor, and the booking or the next view."""

    sessions: Sessions
    views: Array  # the anchors' places in `sessions.rows`
    targets: str  # bookings or views
    left_out: dict[str, int]

    @classmethod
    def of(cls, sessions: Sessions, starts: Array, targets: str, most: int) -> "Questions":
        """`starts` are the markets'. `targets` may be auto."""
        owners, rows = sessions.owners, sessions.rows
        goes_on = np.append(owners[1:] == owners[:-1], False)[: len(rows)]
        markets = np.searchsorted(starts, rows, "right")
        # The booking is its listing's last view, so the one before is the last different listing.
        of_booked = np.flatnonzero(rows == sessions.booked[owners])
        bookings = of_booked[np.diff(owners[of_booked], append=-1) != 0]
        before = bookings[bookings > sessions.starts[owners[bookings]]] - 1
        if targets == "auto":
            targets = "bookings" if len(before) >= LEAST_BOOKINGS else "views"

        views = before if targets == "bookings" else np.flatnonzero(goes_on)
        alone = (sessions.booked != NO_ROW).sum() - len(before)
        within = views[markets[views] == markets[views + 1]]
        if not len(within):
            raise MissingDataError(
                f"none of the {len(sessions):,} held-out sessions goes from one listing to "
                f"{'book' if targets == 'bookings' else 'view'} another of the same market, so "
                "there is nothing to measure. Pass a longer log."
            )
        chosen = _evenly(within, most)
        left_out = {
            "no other listing was viewed first": int(alone) if targets == "bookings" else 0,
            "the target is in another market": len(views) - len(within),
            "not in the sample": len(within) - len(chosen),
        }
        return cls(sessions, chosen, targets, left_out)

    @property
    def cases(self) -> Cases:
        rows = self.sessions.rows
        owners = np.searchsorted(self.sessions.starts, self.views, "right") - 1
        booked = self.targets == "bookings"
        targets = self.sessions.booked[owners] if booked else rows[self.views + 1]
        return Cases(rows[self.views], targets, owners)

    def from_every_view(self, most: int) -> "Questions":
        """The same bookings, from each view that led up to them."""
        firsts = self.sessions.starts[self.cases.sessions]
        every = replace(self, views=spans(firsts, self.views + 1 - firsts))
        anchors, targets, _ = every.cases
        return replace(self, views=_evenly(every.views[anchors != targets], most))


def _evenly(views: Array, most: int) -> Array:
    return views[np.linspace(0, len(views), min(most, len(views)), False, dtype=np.int64)]
