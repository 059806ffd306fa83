"""Made-up sessions with a planted answer: travellers keep to one circle of listings."""

import numpy as np

from coview.indexer.sessions.sessions import Sessions
from tests.support.catalogue import export_of, home

MARKETS, MARKET_SIZE, CIRCLE = 3, 120, 8
LISTINGS = MARKETS * MARKET_SIZE
MARKET_STARTS = np.arange(0, LISTINGS + 1, MARKET_SIZE)
# No attribute, and no order of the rows, gives a listing's circle away.
CIRCLES = (
    np.concatenate(
        [np.random.default_rng(0).permutation(MARKET_SIZE) + x for x in MARKET_STARTS[:-1]]
    )
    // CIRCLE
)


def planted_export():
    """Its rows are the listings' numbers."""
    return export_of([home(f"{row:03}", f"market {row // MARKET_SIZE}") for row in range(LISTINGS)])


def planted_sessions(count, seed=0, **known):
    random = np.random.default_rng(seed)
    members = np.argsort(CIRCLES).reshape(-1, CIRCLE)
    circles, lengths = random.integers(len(members), size=count), random.integers(2, 7, count)
    views = [random.permutation(members[x])[:n] for x, n in zip(circles, lengths, strict=True)]
    return Sessions.of(views, **known)


def scrambled(sessions, seed=0):
    """The same lengths and views, with the views of each market dealt out afresh."""
    random, rows = np.random.default_rng(seed), sessions.rows.copy()
    for market in range(MARKETS):
        own = rows // MARKET_SIZE == market
        rows[own] = random.permutation(rows[own])
    return Sessions.of(np.split(rows, sessions.starts[1:-1]))


def circle_share(vectors):
    """Of each listing's nearest neighbours, the share that is of its circle."""
    cosines = vectors @ vectors.T - 3 * np.eye(len(vectors))
    nearest = np.argsort(-cosines, axis=1)[:, : CIRCLE - 1]
    return (CIRCLES[nearest] == CIRCLES[:, None]).mean()


def as_lists(sessions):
    return [sessions.views(number).tolist() for number in range(len(sessions))]
