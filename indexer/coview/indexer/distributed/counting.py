"""Co-views and popularity from every session of a log that the trainer has only a sample of."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coview.core.parts import Array
from coview.indexer.distributed.cluster import DaskCluster
from coview.indexer.distributed.sampling import sampled
from coview.indexer.distributed.scratch import FAN_OUT, Scratch
from coview.indexer.score.coviews import (
    Pairs,
    count_partition,
    counting_groups,
    log_of,
    pair_budgets,
    touching,
)
from coview.indexer.score.popularity import popularity, recency
from coview.indexer.score.terms import Counts
from coview.indexer.sessions.preparation import joined, merged
from coview.indexer.sessions.sessions import Sessions, offsets

# Bounds a worker's memory. A busier market is counted on a sample of about this size.
MAX_GROUP_VIEWS = 100_000_000


class MarketGroup(NamedTuple):
    """Markets that are counted together."""

    starts: Array
    share: float  # Of the sessions that touch them.
    budget: int


@dataclass(frozen=True)
class WholeLog:
    cluster: DaskCluster
    sample_size: int
    # The files of each group's sessions.
    groups: list[tuple[MarketGroup, list[str]]]

    @classmethod
    def of(
        cls,
        cluster: DaskCluster,
        buckets: list[list[str]],
        sample: Sessions,
        share: float,
        starts: Array,
    ) -> "WholeLog":
        """Deals sessions out by market once, however often they are then counted."""
        traffic = sample.tally(starts[-1]) / share
        budgets, groups = pair_budgets(traffic), []
        for own in counting_groups(starts, traffic, at_least=traffic.sum() / FAN_OUT):
            rows = slice(own[0], own[-1])
            kept = MAX_GROUP_VIEWS / max(traffic[rows].sum(), MAX_GROUP_VIEWS)
            groups.append(MarketGroup(own, kept, int(budgets[rows].sum())))
        calls = ((paths, cluster.scratch, groups) for paths in buckets if paths)
        by_group = map(list, zip(*cluster.workers.map(deal_by_market, calls), strict=True))
        return cls(cluster, len(sample), list(zip(groups, by_group, strict=True)))

    def count(self, sessions: Sessions) -> Counts:
        """`sessions` are the sample, or its oldest part: then nothing from their end on counts."""
        before = None if len(sessions) == self.sample_size else int(sessions.times[-1])
        workers, scratch = self.cluster
        heaviest = float(sessions.weights.max())
        calls = ((group, paths, scratch, before, heaviest) for group, paths in self.groups)
        results = zip(*workers.map(count_group, calls), strict=True)
        seen, popular, lengths, rows, counts = map(np.concatenate, results)
        return Counts(seen, popular, Pairs(offsets(lengths), rows, counts))


def deal_by_market(paths: list[str], scratch: Scratch, groups: list[MarketGroup]) -> list[str]:
    bucket = joined(list(scratch.read_partitions(paths)))
    return [
        scratch.write_partition(
            sampled(bucket.where(touching(bucket.sessions, group.starts)), group.share)
        )
        for group in groups
    ]


def count_group(
    group: MarketGroup, paths: list[str], scratch: Scratch, before: int | None, heaviest: float
) -> tuple[Array, ...]:
    """How recent a session is goes by its place among those of its own group."""
    sessions = merged(list(scratch.read_partitions(paths)))
    if before is not None:
        sessions = sessions[: int(np.searchsorted(sessions.times, before))]
    first, stop = group.starts[[0, -1]]
    # Sessions stray into other markets, whose rows are tallied too and then left out.
    every = np.unique([0, *group.starts, max(stop, sessions.rows.max(initial=0) + 1)])
    seen = sessions.tally(every[-1])
    popular = popularity(sessions, seen, every)[first:stop]
    log = log_of(sessions, recency(sessions), heaviest)
    pairs = count_partition(log, group.starts, group.budget)
    return np.rint(seen[first:stop] / group.share).astype(np.int32), popular, *pairs
