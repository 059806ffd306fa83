"""Co-view counts: for each anchor, the listings of its market that were seen near it."""

from typing import NamedTuple

import numpy as np

from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.parts import Array
from coview.indexer.training.partitions import Workers, market_groups
from coview.indexer.training.sessions import Sessions, offsets

WINDOW = 10
# A request adds each of its anchor's pairs, and a replica holds eight bytes for each of all.
MAX_PER_ANCHOR = 64
MAX_PAIRS = 30_000_000
# Second hops leave from this many of a listing's strongest pairs, and reach as many.
_HOPS = 24
_PARTITION_VIEWS = 4_000_000

# The ways in which a pair is counted. The first three fall with the distance between its views.
COUNTS = ("near", "recent", "after", "next", "previous", "sessions", "booked", "two_hops")
NEAR, RECENT, AFTER, NEXT, PREVIOUS, SESSIONS, BOOKED, TWO_HOPS = range(len(COUNTS))
_KINDS = len(COUNTS)
_CLOSENESS = np.maximum(np.arange(WINDOW + 1, dtype=np.float32), 1) ** -0.5


class Pairs(NamedTuple):
    starts: Array  # int64[listings + 1], into rows and counts; an anchor's strongest pair is first
    rows: Array  # int32[pairs]
    counts: Array  # float16[pairs, COUNTS]: log(1 + count)

    @classmethod
    def none(cls, listings: int) -> "Pairs":
        return cls(np.zeros(listings + 1, np.int64), np.zeros(0, "i4"), np.zeros((0, _KINDS), "f2"))


class Log(NamedTuple):
    """What counting needs of the sessions that touch one partition."""

    starts: Array
    rows: Array
    booked: Array
    weights: Array
    recency: Array


def count_coviews(sessions: Sessions, recency: Array, starts: Array, workers: Workers) -> Pairs:
    """Pairs within each market of `starts`. `recency` weighs the sessions of the recent count."""
    seen = sessions.tally(starts[-1])
    # Half of the budget goes by traffic and half by size, so a quiet market keeps some pairs.
    shares = (seen / max(seen.sum(), 1) + 1 / len(seen)) / 2
    calls = (
        (
            _touching(sessions, recency, group),
            group,
            int(MAX_PAIRS * shares[group[0] : group[-1]].sum()),
        )
        for group in market_groups(starts, seen + 10, _PARTITION_VIEWS)
    )
    lengths, rows, counts = map(
        np.concatenate, zip(*workers.map(count_partition, calls), strict=True)
    )
    return Pairs(offsets(lengths), rows, counts)


def count_partition(log: Log, starts: Array, budget: int) -> tuple[Array, Array, Array]:
    """For some markets: how many pairs each anchor keeps, their rows, and their counts."""
    first, stop = starts[0], starts[-1]
    inside = log.rows[(log.rows >= first) & (log.rows < stop)] - first
    view_starts = offsets(np.bincount(inside, minlength=stop - first))
    views = np.empty((len(inside), 2), np.int64)
    _index_views(log, first, view_starts.copy(), views)

    # Counting runs twice. The first run finds the strongest pairs, for the second to hop along.
    hops = Hops(
        np.zeros(stop - first + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32)
    )
    lengths, rows, counts = _strongest(log, starts, view_starts, views, hops, _HOPS)
    owners, near = np.repeat(np.arange(stop - first), lengths), counts[:, NEAR]
    hops = Hops(offsets(lengths), rows, (near / np.bincount(owners, near)[owners]).astype("f4"))
    lengths, rows, counts = _strongest(log, starts, view_starts, views, hops, MAX_PER_ANCHOR)

    if len(rows) > budget:
        strengths = counts[:, NEAR] + counts[:, TWO_HOPS]
        kept = strengths > np.partition(strengths, -budget - 1)[-budget - 1]
        lengths, rows, counts = np.diff(offsets(kept)[offsets(lengths)]), rows[kept], counts[kept]
    return lengths, rows + np.int32(first), np.log1p(counts, out=counts).astype(np.float16)


class Hops(NamedTuple):
    """The chance of stepping from each listing of a partition to each of its strongest pairs."""

    starts: Array
    rows: Array
    chances: Array


def _strongest(
    log: Log, starts: Array, view_starts: Array, views: Array, hops: Hops, most: int
) -> tuple[Array, Array, Array]:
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


class Tally(NamedTuple):
    """One anchor's counts, and the room to choose the strongest."""

    counts: Array  # float32[listings, COUNTS]
    touched: Array  # The rows of `counts` that are not zero.
    last_seen: Array
    strengths: Array


def _touching(sessions: Sessions, recency: Array, starts: Array) -> Log:
    touches = np.empty(len(sessions), bool)
    _mark_touching(sessions.starts, sessions.rows, starts[0], starts[-1], touches)
    part = sessions[np.flatnonzero(touches)]
    return Log(part.starts, part.rows, part.booked, part.weights, recency[touches])


@kernel(nogil=True)
def _mark_touching(starts: Array, rows: Array, first: int, stop: int, touches: Array) -> None:
    for session in range(len(touches)):
        touches[session] = False
    session = 0
    for view in range(len(rows)):
        if np.uint64(rows[view] - first) < np.uint64(stop - first):
            while starts[session + 1] <= view:
                session += 1
            touches[session] = True


@kernel(nogil=True)
def _index_views(log: Log, first: int, free: Array, views: Array) -> None:
    """A counting sort of (view, session) by listing."""
    for session in range(len(log.booked)):
        for view in range(log.starts[session], log.starts[session + 1]):
            row = log.rows[view] - first
            if 0 <= row < len(free) - 1:
                views[free[row], 0], views[free[row], 1] = view, session
                free[row] += 1


@kernel(nogil=True, _nrt=False)
def _count(
    log: Log,
    starts: Array,
    view_starts: Array,
    views: Array,
    hops: Hops,
    tally: Tally,
    lengths: Array,
    rows: Array,
    counts: Array,
) -> int:
    kept = 0
    for market in range(len(starts) - 1):
        first, stop = starts[market] - starts[0], starts[market + 1] - starts[0]
        for anchor in range(first, stop):
            touched = 0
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


@kernel(forceinline=True, _nrt=False)
def _add_view(
    log: Log,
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


@kernel(forceinline=True, _nrt=False)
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


@kernel(forceinline=True, _nrt=False)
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
