"""The order of the work on a cluster: read, cut, sample, and deal out by market."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from coview.core.errors import InputError
from coview.core.model.snapshot import market_starts
from coview.indexer.distributed.cluster import DaskCluster, join_cluster
from coview.indexer.distributed.counting import WholeLog
from coview.indexer.distributed.cutting import cut_bucket
from coview.indexer.distributed.reading import deal_log
from coview.indexer.distributed.sampling import sample_bucket
from coview.indexer.inputs.read import Inputs
from coview.indexer.preparer import LogPreparer, Prepared
from coview.indexer.sessions.preparation import NOTHING_LEFT_OUT, merged, page_share, timing_of
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.settings import BuildSettings


@contextmanager
def on_cluster(settings: BuildSettings, progress: Callable[[str], None]) -> Iterator[LogPreparer]:
    if "interactions" in settings.inputs.queries:
        raise InputError(
            "queries.interactions: with --scheduler the workers read the log from files. Export "
            "it, and pass --interactions."
        )
    with join_cluster(settings) as cluster:
        yield _ClusterPreparer(cluster, settings, progress)


class _ClusterPreparer:
    def __init__(
        self, cluster: DaskCluster, settings: BuildSettings, progress: Callable[[str], None]
    ) -> None:
        self._cluster, self._settings, self._progress = cluster, settings, progress
        self.workers = cluster.workers
        sources = [source.replace(interactions=[]) for source in settings.inputs.sources]
        self.read_here = settings.inputs.replace(interactions=[], sources=sources)

    def prepare(self, inputs: Inputs) -> Prepared:
        settings, progress, (workers, scratch) = self._settings, self._progress, self._cluster
        listings, counts = inputs.export.listings, Counter(NOTHING_LEFT_OUT)
        log = deal_log(self._cluster, settings.inputs, listings["listing_id"], progress)
        if log is None:
            return Prepared(Sessions.of([]), Sessions.of([]), dict(counts), inputs.report)
        tables = sorted([*inputs.report.tables, log.report], key=lambda x: x.name == "reviews")
        report = replace(inputs.report, tables=tables, interaction_kinds=log.kind_counts)

        progress(f"Cutting {log.report.kept:,} interactions into sessions")
        timing = timing_of(log.days, settings.training)
        memory = settings.inputs.memory_limit_mb
        common = scratch, settings.training, timing, page_share(log.kind_counts), memory
        cuts = list(workers.map(cut_bucket, ((paths, *common) for paths in log.buckets.values())))
        for cut in cuts:
            counts.update(cut.counts)
        fetched = workers.map(sample_bucket, ((cut.page_paths, scratch, 1) for cut in cuts))
        pages = merged([partition for some in fetched for partition in some])

        most = settings.dask.sample_views
        share = most / max(sum(cut.views for cut in cuts), most)
        progress(f"Fetching {share:.1%} of the sessions")
        samples = workers.map(sample_bucket, ((cut.paths, scratch, share) for cut in cuts))
        sessions = merged([partition for sample in samples for partition in sample])
        if share == 1 or not len(sessions):
            return Prepared(sessions, pages, dict(counts), report)

        progress("Dealing all the sessions out by market")
        counts["sessions_outside_sample"] = sum(cut.sessions for cut in cuts) - len(sessions)
        buckets = [cut.paths for cut in cuts]
        whole = WholeLog.of(self._cluster, buckets, sessions, share, market_starts(listings))
        return Prepared(sessions, pages, dict(counts), report, whole.count)
