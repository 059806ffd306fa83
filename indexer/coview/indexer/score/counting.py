"""The kernels that count co-views: one anchor at a time, into a dense tally of its market."""

from typing import NamedTuple

import numpy as np

from coview.core.kernels.casts import int64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import borrowed, prefetch
from coview.core.parts import Array
from coview.indexer.sessions.sessions import offsets

WINDOW = 10
# The ways in which a pair is counted. The first three fall with the distance between its views,
# and the last is the chance, in percent, of getting from one to the other through a third.
COUNTS = ("near", "recent", "after", "next", "previous", "sessions", "booked", "two_hops")
NEAR, RECENT, AFTER, NEXT, PREVIOUS, SESSIONS, BOOKED, TWO_HOPS = range(len(COUNTS))
_KINDS = len(COUNTS)
_CLOSENESS = np.maximum(np.arange(WINDOW + 1, dtype=np.float32), 1) ** -0.5


class CountingLog(NamedTuple):
    """What counting needs of the sessions that touch one partition."""

    starts: Array
    rows: Array
    booked: Array
    weights: Array  # Above zero.
    recency: Array


class Hops(NamedTuple):
    """The chance of stepping from each listing of a partition to each of its strongest pairs."""

    starts: Array
    rows: Array
    chances: Array


class Tally(NamedTuple):
    """One anchor's counts, and the room to choose the strongest."""

    counts: Array  # float32[listings, COUNTS]
    touched: Array  # The rows of `counts` that are not zero.
    last_seen: Array
    strengths: Array


def views_by_listing(log: CountingLog, first: int, stop: int) -> tuple[Array, Array]:
    """Where each listing's views start, and the place and session of each view."""
    inside = log.rows[(log.rows >= first) & (log.rows < stop)] - first
    starts = offsets(np.bincount(inside, minlength=stop - first))
    views = np.empty((len(inside), 2), np.int64)
    _index_views(log, first, starts.copy(), views)
    return starts, views


def strongest_pairs(
    log: CountingLog, starts: Array, view_starts: Array, views: Array, hops: Hops, most: int
) -> tuple[Array, Array, Array]:
    """How many pairs each anchor keeps, and their rows (from `starts[0]`) and COUNTS."""
    listings = starts[-1] - starts[0]
    lengths = np.zeros(listings, np.int64)
    # Pages that are never written take no memory.
    rows, counts = np.empty(listings * most, np.int32), np.empty((listings * most, _KINDS), "f4")
    tally = Tally(
        np.zeros((listings, _KINDS), "f4"),
        np.empty(listings + 1, np.int64),
        np.full(listings, -1),
        np.empty(most, "f4"),
    )
    kept = _count(log, starts, view_starts, views, hops, tally, lengths, rows, counts)
    return lengths, rows[:kept], counts[:kept]


@kernel(nogil=True)
def _index_views(log: CountingLog, first: int, free: Array, views: Array) -> None:
    """A counting sort of (view, session) by listing."""
    for session in range(len(log.booked)):
        for view in range(log.starts[session], log.starts[session + 1]):
            row = log.rows[view] - first
            if 0 <= row < len(free) - 1:
                views[free[row], 0], views[free[row], 1] = view, session
                free[row] += 1


@kernel(nogil=True)
def _count(
    log: CountingLog,
    starts: Array,
    view_starts: Array,
    views: Array,
    hops: Hops,
    tally: Tally,
    lengths: Array,
    rows: Array,
    counts: Array,
) -> int:
    log, views, hops, tally, rows, counts = borrowed((log, views, hops, tally, rows, counts))
    kept = 0
    for market in range(len(starts) - 1):
        first, stop = starts[market] - starts[0], starts[market + 1] - starts[0]
        for anchor in range(first, stop):
            touched = int64(0)
            for i in range(view_starts[anchor], view_starts[anchor + 1]):
                ahead = min(i + 8, len(views) - 1)
                prefetch(log.rows, views[ahead, 0])
                prefetch(log.starts, views[ahead, 1])
                touched = _add_view(
                    log, views[i, 0], views[i, 1], starts[0], first, stop, tally, touched
                )
            touched = _add_hops(hops, anchor, tally, touched)
            lengths[anchor] = _keep_strongest(tally, touched, rows[kept:], counts[kept:])
            kept += lengths[anchor]
    return kept


@kernel(forceinline=True)
def _add_view(
    log: CountingLog,
    view: int,
    session: int,
    origin: int,
    first: int,
    stop: int,
    tally: Tally,
    touched: int,
) -> int:
    anchor, weight, counts = log.rows[view] - origin, log.weights[session], tally.counts
    begin, end = log.starts[session], log.starts[session + 1]
    for other in range(max(begin, view - WINDOW), min(end, view + WINDOW + 1)):
        row, distance = log.rows[other] - origin, other - view
        if first <= row < stop and row != anchor:
            tally.touched[touched] = row
            touched += counts[row, NEAR] == 0
            closeness = _CLOSENESS[abs(distance)]
            counts[row, NEAR] += weight * closeness
            counts[row, RECENT] += log.recency[session] * closeness
            counts[row, AFTER] += weight * closeness * (distance > 0)
            counts[row, NEXT] += weight * (distance == 1)
            counts[row, PREVIOUS] += weight * (distance == -1)
            stamp = anchor << 32 | session
            if tally.last_seen[row] != stamp:
                tally.last_seen[row] = stamp
                counts[row, SESSIONS] += weight
                counts[row, BOOKED] += weight * (row + origin == log.booked[session])
    return touched


@kernel(forceinline=True)
def _add_hops(hops: Hops, anchor: int, tally: Tally, touched: int) -> int:
    for hop in range(hops.starts[anchor], hops.starts[anchor + 1]):
        middle = hops.rows[hop]
        for second in range(hops.starts[middle], hops.starts[middle + 1]):
            row = hops.rows[second]
            if row != anchor:
                tally.touched[touched] = row
                touched += tally.counts[row, NEAR] + tally.counts[row, TWO_HOPS] == 0
                tally.counts[row, TWO_HOPS] += 100 * hops.chances[hop] * hops.chances[second]
    return touched


@kernel(forceinline=True)
def _keep_strongest(tally: Tally, touched: int, rows: Array, counts: Array) -> int:
    """Move the strongest pairs to `rows` and `counts` by insertion, and clear the tally."""
    strengths, kept = tally.strengths, 0
    for row in tally.touched[:touched]:
        strength = tally.counts[row, NEAR] + tally.counts[row, TWO_HOPS]
        if kept < len(strengths) or strength > strengths[kept - 1]:
            kept = min(kept + 1, len(strengths))
            place = kept - 1
            while place and strengths[place - 1] < strength:
                strengths[place], rows[place] = strengths[place - 1], rows[place - 1]
                place -= 1
            strengths[place], rows[place] = strength, row
    for place in range(kept):
        for kind in range(_KINDS):
            counts[place, kind] = tally.counts[rows[place], kind]
    for row in tally.touched[:touched]:
        for kind in range(_KINDS):
            tally.counts[row, kind] = 0
    return kept
