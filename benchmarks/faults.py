"""The long fault run. It fails on any wrong strip, or on a recovery of over ten seconds."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.support.report import report
from tests.faults.deployments import WITHOUT_HEAD_READ, Cluster, Machine
from tests.faults.run import run

RECOVERY_SECONDS = 10


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--outage-seconds", type=float, default=5)
    parser.add_argument("--without-head-read", action="store_true", help="The run must then fail.")
    parser.add_argument("--one-machine", action="store_true", help="SQLite, in place of a region.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        kind = Machine if options.one_machine else Cluster
        alteration = WITHOUT_HEAD_READ if options.without_head_read else ""
        deployment = kind(Path(folder), options.seed, options.outage_seconds, alteration)
        history, recoveries = run(deployment, options.rounds)
    rows = [
        (name.replace("_", " "), len(taken), f"{statistics.median(taken):.1f}", f"{max(taken):.1f}")
        for name, taken in recoveries.items()
    ]
    report("Seconds from repair to recovery", ["Fault", "Times", "Median", "Longest"], rows)
    checked, violations = history.check()
    counts = (sum(map(len, history.writes.values())), len(history.reads), checked, len(violations))
    headers = ["Events", "Strips", "Answers checked", "Wrong"]
    report("History", headers, [[f"{count:,}" for count in counts]])
    for what, home, read in violations[:5]:
        print(f"Replica {read.replica} {what}: {home}")
    slowest = max((max(taken) for taken in recoveries.values()), default=0)
    return bool(violations) or slowest > RECOVERY_SECONDS


if __name__ == "__main__":
    sys.exit(main())
