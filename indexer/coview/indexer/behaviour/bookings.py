"""Drawing each booked listing towards the views that led to it.

A traveller's views scatter around the home that they want, and the booking is the nearest to it.
Descent treats a booking as one view among many, and so learns little of that.
"""

import numpy as np
from scipy.sparse import csr_array

from coview.core.model.blend import unit
from coview.core.parts import Array
from coview.indexer.sessions.sessions import NO_ROW, Sessions

# A booking pulls as hard as this many sessions hold a listing in place.
_PULL = 15
# A listing that was barely seen is held by this many more.
_LEAST_SESSIONS = 2
# Where most sessions book, pulls are weakened to this mean, or they would blur every vector.
_HIGHEST_MEAN_PULL = 0.4


def draw_to_views(table: Array, sessions: Sessions, counts: Array) -> None:
    """Change `table`, of unit rows. `counts` are each listing's sessions, by their weights."""
    booking = sessions[(sessions.booked != NO_ROW) & (sessions.lengths > 1)]
    if not len(booking):
        return
    owners = booking.owners
    others = booking.rows != booking.booked[owners]
    owners, views = owners[others], booking.rows[others]
    booked, places = np.unique(booking.booked[owners], return_inverse=True)
    pull = min(_PULL, _HIGHEST_MEAN_PULL * counts.sum() / booking.weights.sum())
    shares = pull * booking.weights[owners] / np.bincount(owners)[owners]
    shares /= counts[booked][places] + _LEAST_SESSIONS
    pulls = csr_array((shares.astype(np.float32), (places, views)), (len(booked), len(table)))
    table[booked] = unit(table[booked] + pulls @ table)
