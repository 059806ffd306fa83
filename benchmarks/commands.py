"""Every command from its start to its exit, on three simulated sites.

python -m benchmarks.commands [--listings N] [--sessions N] [--warm]

Listings, sessions, logged strips and events all grow tenfold, twice. A command that took over ten
times as long would be growing faster than its job. `demo` has one size, and `consume` never exits.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import psutil
import pyarrow.parquet as pq

from benchmarks.support.report import report
from coview.client import Client
from coview.lab.services.cluster import COVIEW
from coview.lab.services.process import Process, free_port
from coview.v1.similar_pb2 import BatchGetSimilarListingsRequest

_LIBRARIES = "import duckdb, numba, pyarrow.parquet, pydantic"
# The log of interactions then goes on past the strips that are served here.
_TODAY = datetime.now(UTC).date() + timedelta(days=3)
_STAY = {"check_in": str(_TODAY + timedelta(30)), "check_out": str(_TODAY + timedelta(34))}
_SETTINGS = f"""
store = "store"
today = {_TODAY}
listings = "listings.parquet"
calendar = "calendar.parquet"
blocks = "blocks.parquet"
interactions = "interactions.parquet"
experiment = "sweep"
arms = [{{ name = "control", share = 0.5 }}, {{ name = "other", share = 0.5 }}]
"""
# `report` has others for a guardrail that is broken or cannot be judged.
_FINISHED = 0, 3, 4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listings", type=int, default=400)
    parser.add_argument("--sessions", type=int, default=1600)
    parser.add_argument("--warm", action="store_true", help="the kernels are already compiled")
    flags = parser.parse_args()
    scales = 1, 10, 100
    if not flags.warm:
        _sweep(flags.listings, flags.sessions)
    sweeps = [_sweep(flags.listings * n, flags.sessions * n) for n in scales]
    rows = []
    for name in sweeps[0]:
        costs = [sweep[name] for sweep in sweeps]
        growth = max(ten / one for one, ten in pairwise(costs))
        rows.append((name, *(f"{cost:.1f}" for cost in costs), f"{growth:.1f}x"))
    report(
        f"Processor-seconds, with {flags.sessions / flags.listings:g} sessions for each listing",
        ["Command", *(f"{flags.listings * n:,} listings" for n in scales), "Steepest growth"],
        rows,
    )


def _sweep(listings, sessions):
    costs = {"Python and the libraries": _cost([sys.executable, "-c", _LIBRARIES])}

    def run(name, *flags):
        costs[name] = _cost([*COVIEW, *name.split(), *flags])
        print(f"{listings:,} listings: {name}: {costs[name]:.1f}", file=sys.stderr)

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("coview.toml").write_text(_SETTINGS)
        run("--help")
        run("simulate", "--out", ".", "--listings", listings, "--sessions", sessions)
        ids = pq.read_table("listings.parquet")["listing_id"].to_pylist()
        run("check")
        run("build", "--as-of", datetime.now(UTC).isoformat())
        trip = [f"--{name.replace('_', '-')}={day}" for name, day in _STAY.items()]
        run("similar", ids[0], *trip)
        run("similar --all", "--out", "strips.parquet", *trip)
        run("explain", ids[0], ids[1], *trip)
        run("vectors", "--out", "vectors.parquet")
        run("evaluate", "--html", "page.html")
        _serve(ids, sessions, costs, run)
        run("report")
        run("experiment size", "--baseline", 0.05, "--std-dev", 0.3, "--effect", 0.01)
        run("experiment analyze", "--html", "page.html")
        run("erase", "a-visitor")
        run("reconcile", "--as-of", datetime.now(UTC).isoformat())
        run("exports list")
        run("exports rollback", "--force")
        for action in "list", "promote", "prune":
            run(f"snapshots {action}")
    return costs


def _serve(ids, strips, costs, run):
    """Starts a server, has it log a strip for each session, and sends a price for each listing."""
    log, port = Path("server.log"), free_port()
    command = [*COVIEW, "serve", "--port", port]
    views = pq.read_table("interactions.parquet", columns=["listing_id", "visitor_id"])
    asked = [
        {"anchor_id": view["listing_id"], "visitor_id": view["visitor_id"], "trip": _STAY}
        for view in views[-strips:].to_pylist()
    ]
    events = (
        {"listing_id": listing_id, "revision": 1, "prices": {"nightly": [99], **_STAY}}
        for listing_id in ids
    )
    Path("events.jsonl").write_text("\n".join(map(json.dumps, events)))
    with Process(command, log, lambda: "Serving gRPC" in log.read_text()) as server:
        server.wait_ready()
        spent = psutil.Process(server.pid).cpu_times()
        costs["serve, until ready"] = spent.user + spent.system
        with Client(f"127.0.0.1:{port}", timeout=60) as client:
            for first in range(0, len(asked), 500):
                batch = BatchGetSimilarListingsRequest(requests=asked[first : first + 500])
                client.similar_listings.BatchGetSimilarListings(batch)
        run("send", "events.jsonl", "--server", f"127.0.0.1:{port}")
        server.stop()


def _cost(command):
    with tempfile.TemporaryFile("w+") as said:
        child = subprocess.Popen(list(map(str, command)), stdout=said, stderr=said)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in _FINISHED:
            said.seek(0)
            sys.exit(f"{command} failed:\n{said.read()[-2000:]}")
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
