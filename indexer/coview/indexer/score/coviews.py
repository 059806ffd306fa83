"""Co-view counts: for each anchor, the listings of its market that were seen near it."""

from typing import NamedTuple

import numpy as np

from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.indexer.score.counting import (
    COUNTS,
    NEAR,
    TWO_HOPS,
    CountingLog,
    Hops,
    strongest_pairs,
    views_by_listing,
)
from coview.indexer.sessions.sessions import Sessions, offsets
from coview.indexer.workers import Workers, market_groups

# A request adds each of its anchor's pairs, and a replica holds ten bytes for each of all.
MAX_PER_ANCHOR = 64
MAX_PAIRS = 30_000_000
# Second hops leave from this many of a listing's strongest pairs, and reach as many.
_HOPS = 24
_PARTITION_VIEWS = 6_000_000


class Pairs(NamedTuple):
    starts: Array  # int64[listings + 1], into rows and counts; an anchor's strongest pair is first
    rows: Array  # int32[pairs]
    counts: Array  # float16[pairs, COUNTS]: log(1 + count)

    @classmethod
    def none(cls, listings: int) -> "Pairs":
        return cls(
            np.zeros(listings + 1, np.int64), np.zeros(0, "i4"), np.zeros((0, len(COUNTS)), "f2")
        )


def count_coviews(sessions: Sessions, recency: Array, starts: Array, workers: Workers) -> Pairs:
    """Pairs within each market of `starts`. `recency` weighs the sessions of the recent count."""
    seen, heaviest = sessions.tally(starts[-1]), sessions.weights.max()
    budgets = pair_budgets(seen)

    def partition(group: Array) -> tuple[CountingLog, Array, int]:
        chosen = touching(sessions, group)
        log = log_of(sessions[chosen], recency[chosen], heaviest)
        return log, group, int(budgets[group[0] : group[-1]].sum())

    results = workers.map(count_partition, map(partition, counting_groups(starts, seen)))
    lengths, rows, counts = map(np.concatenate, zip(*results, strict=True))
    return Pairs(offsets(lengths), rows, counts)


def pair_budgets(seen: Array) -> Array:
    """Half goes by traffic and half by size, so that a quiet market keeps some pairs."""
    budgets: Array = MAX_PAIRS * (seen / seen.sum() + 1 / len(seen)) / 2
    return budgets


def counting_groups(starts: Array, seen: Array, at_least: float = 0) -> list[Array]:
    return market_groups(starts, seen + MAX_PER_ANCHOR, max(_PARTITION_VIEWS, at_least))


def touching(sessions: Sessions, group: Array) -> Array:
    """The places of the sessions that saw one of a group's markets."""
    marks = np.zeros(len(sessions), bool)
    _mark_touching(sessions.starts, sessions.rows, group[0], group[-1], marks)
    return np.flatnonzero(marks)


def log_of(sessions: Sessions, recency: Array, heaviest: float) -> CountingLog:
    weights = (sessions.weights / heaviest).clip(min=1e-9)
    return CountingLog(sessions.starts, sessions.rows, sessions.booked, weights, recency)


def count_partition(log: CountingLog, starts: Array, budget: int) -> tuple[Array, Array, Array]:
    """For some markets: how many pairs each anchor keeps, their rows, and their counts."""
    listings, views = starts[-1] - starts[0], views_by_listing(log, starts[0], starts[-1])

    # Counting runs twice. The first run finds the strongest pairs, for the second to hop along.
    hops = Hops(np.zeros(listings + 1, np.int64), np.zeros(0, "i4"), np.zeros(0, "f4"))
    lengths, rows, counts = strongest_pairs(log, starts, *views, hops, _HOPS)
    anchors = np.repeat(np.arange(listings, dtype=np.int32), lengths)
    traffic = np.bincount(anchors, counts[:, NEAR], listings).astype(np.float32)
    hops = Hops(offsets(lengths), rows, counts[:, NEAR] / traffic[anchors])
    del anchors, counts
    lengths, rows, counts = strongest_pairs(log, starts, *views, hops, MAX_PER_ANCHOR)

    if len(rows) > budget:
        # Over the budget, the pairs that the most travellers are likely to meet stay.
        expected = counts[:, NEAR] + counts[:, TWO_HOPS] * np.repeat(traffic / 100, lengths)
        kept = expected > np.partition(expected, -budget - 1)[-budget - 1]
        lengths, rows, counts = np.diff(offsets(kept)[offsets(lengths)]), rows[kept], counts[kept]
    return lengths, rows + np.int32(starts[0]), np.log1p(counts, out=counts).astype(np.float16)


@kernel(nogil=True)
def _mark_touching(starts: Array, rows: Array, first: int, stop: int, marks: Array) -> None:
    session = 0
    for view in range(len(rows)):
        if np.uint64(rows[view] - first) < np.uint64(stop - first):
            while starts[session + 1] <= view:
                session += 1
            marks[session] = True
