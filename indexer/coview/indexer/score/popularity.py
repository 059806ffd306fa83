"""How much each listing is viewed and booked, and how that has moved of late."""

import numpy as np

from coview.core.parts import Array
from coview.indexer.sessions.sessions import NO_ROW, Sessions

# Half-lives, as shares of the log. Counting them in sessions serves logs with no times too.
_LATELY = {"lately": 0.2, "just_now": 0.04}
POPULARITY = ("popularity", *_LATELY, "bookings")


def recency(sessions: Sessions, half_life: float = _LATELY["lately"]) -> Array:
    """float32[sessions]: a weight that halves with each `half_life` share of newer sessions."""
    ages = np.linspace(1, 0, len(sessions), dtype=np.float32)
    weights: Array = np.exp2(-ages / np.float32(half_life))
    return weights


def popularity(sessions: Sessions, seen: Array, starts: Array) -> Array:
    """float32[listings, POPULARITY]: logarithms, less their mean over a market's seen listings.

    A listing that nobody saw gets zeros, and a term of its own: it is unproven, not unpopular.
    """
    terms = np.zeros((len(seen), len(POPULARITY)), np.float32)
    if not len(sessions):
        return terms
    terms[:, 0] = sessions.tally(len(seen), sessions.weights / sessions.weights.max())
    for column, half_life in enumerate(_LATELY.values(), 1):
        terms[:, column] = sessions.tally(len(seen), recency(sessions, half_life))
    booking = sessions.booked != NO_ROW
    terms[:, -1] = np.bincount(sessions.booked[booking], sessions.weights[booking], len(seen))
    np.log1p(terms, out=terms)
    known = np.add.reduceat(seen > 0, starts[:-1], dtype=np.int64).clip(min=1)
    means = np.add.reduceat(terms, starts[:-1], dtype=np.float64) / known[:, None]
    terms -= np.repeat(means.astype(np.float32), np.diff(starts), axis=0)
    terms[seen == 0] = 0
    return terms
