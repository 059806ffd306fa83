"""Commands, each from its start to its exit, beside a Python that only imports."""

import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta

from benchmarks.scale.memory import Peak, gigabytes
from benchmarks.support.reference import TODAY
from benchmarks.support.report import report
from coview.cli.commands.report import BROKEN

_LIBRARIES = "import duckdb, numba, pyarrow.parquet, pydantic"


def commands(marketplace):
    """`calls` comes first, and leaves the strip log that some of these read."""
    store, asked = ["--store", marketplace.store.url], marketplace.requests()
    dated, log = [*store, "--today", TODAY], ["--interactions", marketplace.file("interactions")]
    files = [f"--{name}={marketplace.file(name)}" for name in ("listings", "blocks")]
    trip = ["--check-in", asked[0].trip.check_in, "--check-out", asked[0].trip.check_out]
    as_of = datetime.now(UTC) - timedelta(minutes=1)
    with tempfile.TemporaryDirectory(dir=marketplace.folder) as folder:
        html = ["--html", f"{folder}/page.html"]
        arguments = {
            "--help": [],
            "experiment size": ["--baseline", 0.05, "--std-dev", 0.3, "--effect", 0.01],
            "snapshots list": store,
            "similar": [asked[0].anchor_id, *dated, *trip],
            "explain": [asked[0].anchor_id, asked[1].anchor_id, *dated, *trip],
            "vectors": [*store, "--out", f"{folder}/vectors.parquet"],
            "check": [*files, *log, "--today", TODAY],
            "evaluate": [*store, *log, *html],
            "report": [*store, *log, *html],
            "erase": ["visitor-0", *store],
            "reconcile": [*files, *dated, "--as-of", as_of.isoformat()],
            "snapshots prune": store,
        }
        runs = {"Python and the libraries": _run(["-c", _LIBRARIES])} | {
            name: _run(["-m", "coview.cli", *name.split(), *own]) for name, own in arguments.items()
        }
    floor = next(iter(runs.values()))[0]
    report(
        f"Commands on {marketplace.rows('listings'):,} listings and "
        f"{marketplace.rows('interactions'):,} interactions, simulated",
        ["Command", "Seconds", "Ratio", "Peak GB"],
        [
            (name, f"{seconds:.2f}", f"{seconds / floor:.1f}x", gigabytes(peak))
            for name, (seconds, peak) in runs.items()
        ],
    )


def _run(arguments):
    command, start = [sys.executable, *map(str, arguments)], time.monotonic()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    with child, Peak(child.pid) as peak:
        said = child.communicate()[1]
        seconds = time.monotonic() - start
    if child.returncode not in (0, BROKEN):
        sys.exit(f"{' '.join(command)} failed:\n{said[-2000:]}")
    return seconds, peak.take().resident
