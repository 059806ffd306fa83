"""What the sessions say of each listing, for the ranker."""

import numpy as np

from coview.core.model.session.features import HISTORY
from coview.core.parts import Array
from coview.indexer.score.popularity import recency
from coview.indexer.sessions.sessions import NO_ROW, Sessions

_NEWEST_SESSIONS = 3_000_000
# A rate starts from the catalogue's, as if seen in this many sessions.
_PRIOR = 8


def history_of(sessions: Sessions, starts: Array) -> Array:
    """int8[listings, HISTORY]. `starts` are the markets'."""
    sessions, listings = sessions[-_NEWEST_SESSIONS:], int(starts[-1])
    seen = sessions.tally(listings)
    lately, just_now = (sessions.tally(listings, recency(sessions, x)) for x in (0.15, 0.03))
    in_market = np.add.reduceat(lately + 0.1, starts[:-1]).repeat(np.diff(starts))
    views = np.bincount(sessions.rows, minlength=listings)

    def against_usual(counts: Array, among: Array) -> Array:
        usual = (counts.sum() + 1) / (among.sum() + 1)
        rates = (counts / usual + _PRIOR) / (among + _PRIOR)
        return rates if counts.any() else np.ones(listings)

    def ending(places: Array) -> Array:
        return against_usual(np.bincount(sessions.rows[places], minlength=listings), views)

    # Of the log, the percentage since each listing's newest view and since its oldest.
    ago = np.linspace(100, 0, len(sessions.rows), dtype=np.float32)
    idle, age = np.full(listings, 100, np.float32), np.zeros(listings, np.float32)
    np.minimum.at(idle, sessions.rows, ago)
    np.maximum.at(age, sessions.rows, ago)
    values = {
        "sessions": 1 + seen,
        "lately": 0.1 + lately,
        "trend": against_usual(lately, seen),
        "surge": against_usual(just_now, seen),
        "market_share": 100 * (lately + 0.1) / in_market,
        "booked": against_usual(
            np.bincount(sessions.booked[sessions.booked != NO_ROW], minlength=listings), seen
        ),
        "revisited": against_usual(views - seen, seen),
        "reloaded": against_usual(
            np.bincount(sessions.rows, sessions.repeats > 1, listings), views
        ),
        "first_viewed": ending(sessions.starts[:-1]),
        "last_viewed": ending(sessions.starts[1:] - 1),
        "idle": 0.05 + idle,
        "age": 0.05 + age,
    }
    columns = (np.rint(16 * np.log(values[name])).clip(-127, 127) for name in HISTORY)
    return np.column_stack([column.astype(np.int8) for column in columns])
