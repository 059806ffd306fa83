"""A worker cuts a bucket of visitors into sessions."""

from collections import Counter
from typing import NamedTuple

from coview.indexer.distributed.cluster import on_this_worker
from coview.indexer.distributed.scratch import Scratch
from coview.indexer.inputs.identities import with_strangers_apart
from coview.indexer.inputs.workspace import literals, open_workspace
from coview.indexer.sessions.preparation import (
    Timing,
    cut_partition,
    write_partitions,
)
from coview.indexer.settings import SessionSettings


class Cut(NamedTuple):
    """One bucket's sessions, and its pages of search results."""

    paths: list[str]
    page_paths: list[str]
    sessions: int
    views: int
    counts: Counter[str]


def cut_bucket(
    paths: list[str],
    scratch: Scratch,
    settings: SessionSettings,
    timing: Timing,
    page_share: float,
    memory_limit_mb: int,
) -> Cut:
    written, pages, sessions, views, counts = [], [], 0, 0, Counter[str]()
    with open_workspace(on_this_worker(memory_limit_mb)) as workspace:
        files = literals(scratch.download(paths, workspace.folder))
        with workspace.connect() as connection:
            log = f"read_parquet({files}, hive_partitioning = false)"
            # Only here are all the rows of one session id together.
            log, _ = with_strangers_apart(connection, workspace, log)
            connection.execute(f"CREATE VIEW interactions AS FROM {log}")
            parts = write_partitions(connection, workspace.new_file(), page_share)
        for part in parts:
            partition, shown, left_out = cut_partition(part, settings, timing, window=True)
            written.append(scratch.write_partition(partition))
            if len(shown.sessions):
                pages.append(scratch.write_partition(shown))
            sessions += len(partition.sessions)
            views += len(partition.sessions.rows)
            counts.update(left_out)
    return Cut(written, pages, sessions, views, counts)
