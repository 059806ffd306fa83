"""A share of a log's sessions, which does not depend on how the log was cut up."""

import numpy as np

from coview.core.model.features import combine
from coview.indexer.distributed.scratch import Scratch
from coview.indexer.sessions.preparation import SessionPartition


def sample_bucket(paths: list[str], scratch: Scratch, share: float) -> list[SessionPartition]:
    return [sampled(partition, share) for partition in scratch.read_partitions(paths)]


def sampled(partition: SessionPartition, share: float) -> SessionPartition:
    """Visitors are kept or left whole, so that one trip can still be seen to follow another."""
    if share >= 1:
        return partition
    visitors = partition.sessions.visitors
    keys = np.where(visitors > 0, visitors, partition.positions.astype(np.uint64))
    return partition.where(combine(np.zeros_like(keys), keys) < share * 2.0**64)
