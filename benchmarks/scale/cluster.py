"""What a Dask worker spends on each stage, scaled to half a year of a large site's traffic."""

import tempfile
from itertools import pairwise
from pathlib import Path
from unittest import mock

import psutil

from benchmarks.support.reference import TODAY
from benchmarks.support.report import report
from coview.indexer.distributed.preparer import on_cluster
from coview.indexer.inputs.read import read_inputs
from coview.indexer.settings import BuildSettings
from tests.support.dask import DaskCluster

_FULL_LOG = 18e9


def cluster(marketplace):
    rows = marketplace.rows("interactions")
    with (
        tempfile.TemporaryDirectory(dir=marketplace.folder) as folder,
        DaskCluster(Path(folder)) as dask,
        # Markets fall into as many groups as they would in the full job.
        mock.patch("coview.indexer.score.coviews._PARTITION_VIEWS", 1),
    ):
        worker = psutil.Process(dask.add_worker().wait_ready().pid)
        files = {name: marketplace.file(name) for name in ("listings", "interactions")}
        settings = BuildSettings(
            **files, store=folder, today=TODAY, scheduler=dask.address, scratch=folder
        )
        sample = max(1000, int(rows * settings.dask.sample_views / _FULL_LOG))
        settings = settings.replace(sample_views=sample)
        # The first run loads the worker's code.
        for _ in range(2):
            marks, written = _run(settings, worker)
    stages = [(name, later - spent) for (name, spent), (_, later) in pairwise(marks)]
    report(
        f"A worker's processor time for {rows:,} simulated interactions",
        ["Stage", "Interactions a core-second", "Core-hours for 18 billion"],
        [
            (name, f"{rows / seconds:,.0f}", f"{_FULL_LOG / rows * seconds / 3600:.1f}")
            for name, seconds in stages
        ],
    )
    print(f"The shared scratch holds {written / rows:.0f} bytes for each interaction.")


def _run(settings, worker):
    """The worker's processor time as each stage begins, and the bytes in the scratch folder."""
    marks = []

    def mark(stage):
        marks.append((stage.split()[0], sum(worker.cpu_times()[:2])))

    with on_cluster(settings, mark) as site, read_inputs(site.read_here) as inputs:
        sessions, *_, count = site.prepare(inputs)
        mark("Counting")
        count(sessions)
        mark("Done")
        shared = (x for x in settings.inputs.scratch.glob("coview-*/*") if not x.suffix)
        return marks, sum(file.stat().st_size for file in shared)
