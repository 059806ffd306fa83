"""Workers read the log's files, and deal the rows into buckets of whole visitors."""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from coview.core.errors import InputError
from coview.indexer.distributed.cluster import DaskCluster, on_this_worker
from coview.indexer.distributed.scratch import FAN_OUT, Scratch
from coview.indexer.inputs.findings import TableReport
from coview.indexer.inputs.interactions import InteractionKind, Interactions, read_log
from coview.indexer.inputs.parsing.files import File
from coview.indexer.inputs.parsing.staged import RECORD_BITS
from coview.indexer.inputs.parsing.staging import Stager, files_of
from coview.indexer.inputs.settings import InputSettings, Source, sources_of
from coview.indexer.inputs.workspace import open_workspace
from coview.indexer.sessions.preparation import LogDay, days_of

# Of the user's files, for each task, until there are FAN_OUT tasks.
TASK_BYTES = 64 << 20


class Buckets(NamedTuple):
    """A log, or a share of one."""

    buckets: dict[int, list[str]]  # Files in the scratch folder.
    report: TableReport
    kind_counts: dict[str, int]
    days: list[LogDay]


def deal_log(
    cluster: DaskCluster,
    settings: InputSettings,
    listing_ids: pa.ChunkedArray,
    progress: Callable[[str], None],
) -> Buckets | None:
    """None if there is no log. This machine lists its files, and opens none."""
    files = list(files_of(sources_of(settings), "interactions"))
    if not files:
        return None
    ends = np.cumsum([(file.system.size(file.path) or 0) + 1 for _, file in files])
    # The cluster's size has no say here, so that every cluster gives the same result.
    count = min(1 + int(ends[-1]) // TASK_BYTES, FAN_OUT)
    shares = np.append(0, ends[:-1]) * count // ends[-1]
    bounds = [*np.unique(shares, return_index=True)[1].tolist(), len(files)]
    progress(f"Reading interactions on the cluster, in {len(bounds) - 1:,} tasks")

    ids = pa.BufferOutputStream()
    pq.write_table(pa.table({"listing_id": listing_ids}), ids)
    scratch = cluster.scratch
    common = scratch, scratch.write(ids.getvalue().to_pybytes()), count, settings.memory_limit_mb
    calls = ((files[first:stop], first, *common) for first, stop in pairwise(bounds))
    buckets: dict[int, list[str]] = {}
    report, kinds, days = TableReport("interactions"), Counter[str](), []
    for share in cluster.workers.map(deal_share, calls):
        for bucket, paths in share.buckets.items():
            buckets.setdefault(bucket, []).extend(paths)
        report.include(share.report)
        kinds.update(share.kind_counts)
        days += share.days
    if not report.files:
        raise InputError(f"{files[0][1].name}: the file is empty. Export it again.")
    report.refuse_if_unsound()
    kind_counts = {
        name: kinds[name] for name in sorted(kinds, key=lambda x: InteractionKind[x.upper()])
    }
    return Buckets(dict(sorted(buckets.items())), report, kind_counts, days)


def deal_share(
    files: list[tuple[Source, File]],
    first_number: int,
    scratch: Scratch,
    listing_ids: str,
    buckets: int,
    memory_limit_mb: int,
) -> Buckets:
    for _, file in files:
        if file.is_local and not file.system.exists(file.path):
            raise InputError(
                f"{file.name}: a worker cannot see it. With --scheduler the workers read the "
                "interactions, so give a URL, or a path that they all share."
            )
    with open_workspace(on_this_worker(memory_limit_mb)) as workspace:
        stager = Stager(workspace, [], lambda _: None, share=files)
        with stager.db:
            ids = pq.read_table(pa.BufferReader(scratch.read(listing_ids)))
            stager.know_listings(ids["listing_id"])
            log = read_log(stager, with_ids=False)
        if log is None:
            return Buckets({}, TableReport("interactions"), {}, [])
        return Buckets(
            _upload(log, first_number << RECORD_BITS, buckets, scratch),
            log.report,
            log.kind_counts,
            days_of(log),
        )


def _upload(
    log: Interactions, first_position: int, buckets: int, scratch: Scratch
) -> dict[int, list[str]]:
    """Buckets take the high bits of a hash, and leave the low ones to their partitions."""
    folder = log.workspace.new_file()
    with log.connect(with_shown=True) as connection:
        connection.execute(f"SET partitioned_write_max_open_files = {FAN_OUT}")
        connection.execute(
            f"""COPY (
                SELECT * EXCLUDE (request_id, score)
                    REPLACE (position + {first_position} AS position),
                    (coalesce(session, visitor) >> 32) % {buckets} AS bucket
                FROM interactions
            ) TO ? (FORMAT parquet, PARTITION_BY bucket, ROW_GROUP_SIZE 20000)""",
            [str(folder)],
        )
    files = sorted(folder.glob("*/*"))
    uploaded: dict[int, list[str]] = {}
    for file, path in zip(files, scratch.upload(files), strict=True):
        uploaded.setdefault(int(file.parent.name.removeprefix("bucket=")), []).append(path)
    return uploaded
