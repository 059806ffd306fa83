"""`coview build` with its defaults, timed by the lines of its progress."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.scale.memory import Memory, Peak
from benchmarks.support.load import python_of
from benchmarks.support.reference import TODAY
from benchmarks.support.report import report
from coview.cli.output import progress


def build(marketplace):
    """Run again, it builds over the last one, as a daily build does."""
    seconds = _timed_build(marketplace, marketplace.file("interactions"), marketplace.store.url)
    (marketplace.folder / "build-seconds").write_text(str(seconds))


def older_build(marketplace, checkout):
    with tempfile.TemporaryDirectory(dir=marketplace.folder) as folder:
        _timed_build(marketplace, marketplace.file("interactions"), Path(folder, "store"), checkout)


def growth(marketplace):
    whole = float((marketplace.folder / "build-seconds").read_text())
    log = pq.ParquetFile(marketplace.file("interactions"))
    with tempfile.TemporaryDirectory(dir=marketplace.folder) as folder:
        tenth, skipped = Path(folder) / "tenth.parquet", log.metadata.num_rows * 9 // 10
        with pq.ParquetWriter(tenth, log.schema_arrow) as writer:
            for batch in log.iter_batches(500_000):
                if skipped < len(batch):
                    writer.write_batch(batch[max(skipped, 0) :])
                skipped -= len(batch)
        seconds = _timed_build(marketplace, tenth, Path(folder) / "store")
    print(f"\nTen times the interactions take {whole / seconds:.1f}x the time (at most 12x)")


def _timed_build(marketplace, interactions, store, checkout=None):
    files = {name: marketplace.file(name) for name in ("listings", "blocks")}
    flags = files | {"interactions": interactions, "store": store, "today": TODAY}
    command = [python_of(checkout), "-m", "coview.cli", "build", "--json"]
    command += [f"--{name}={value}" for name, value in flags.items()]
    stages = []
    with tempfile.TemporaryFile() as printed:
        child = subprocess.Popen(command, stdout=printed, stderr=subprocess.PIPE, text=True)
        with child, Peak(child.pid) as peak:
            stage, since = "Starting", time.monotonic()
            for line in child.stderr:
                progress(line.rstrip())
                if not re.fullmatch(r"\s*\d+%\s*", line):
                    stages.append((stage, time.monotonic() - since, peak.take()))
                    stage, since = re.sub(r" (from|to) /.*", "", line.rstrip()), time.monotonic()
            stages.append((stage, time.monotonic() - since, peak.take()))
        if child.returncode:
            sys.exit(f"The build failed, with status {child.returncode}.")
        printed.seek(0)
        built = json.load(printed)
    _, times, peaks = zip(*stages, strict=True)
    stages.append(("The whole build", sum(times), Memory(*map(max, zip(*peaks, strict=True)))))
    report(
        f"Building from {marketplace.rows('listings'):,} listings, {marketplace.rows('blocks'):,} "
        f"blocks and {pq.read_metadata(interactions).num_rows:,} interactions, simulated, "
        f"by {'the older checkout' if checkout else 'coview'}",
        ["Stage", "Seconds", "Peak resident GB", "Anonymous GB"],
        [(name, f"{seconds:.1f}", *memory.cells()) for name, seconds, memory in stages],
    )
    print(f"Held out: {built['metrics']}")
    return sum(times)
