"""Two regions under every fault, while a bad caller does its worst.

It fails on a wrong strip or a lost event, or if memory grows. The first region's server and
consumer are never restarted, so theirs is the memory that is measured.
"""

import argparse
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.support.bad_callers import BadCaller, SlowCluster
from benchmarks.support.report import report

# The last third of the run may peak this much higher than the middle third.
GROWTH = 1.1


class TwoRegions(SlowCluster):
    regions, replicas_in_a_region, spared = ("east", "west"), 1, 1


def misbehave(caller, over):
    outcomes = defaultdict(Counter)
    while True:
        for way in caller.ways:
            if over.wait(2):
                return outcomes
            # Its channel is closed when the run ends.
            with suppress(ValueError):
                outcomes[way.__name__] += way()


def watch_memory(processes, over):
    """Each second, in megabytes. Mapped files do not count, as the kernel can drop them."""
    samples = {name: [] for name in processes}
    while not over.wait(1):
        for name, process in processes.items():
            memory = psutil.Process(process.pid).memory_info()
            samples[name].append((memory.rss - memory.shared) / 1e6)
    return samples


def thirds(samples):
    size = len(samples) // 3
    return [max(samples[first : first + size]) for first in (0, size, len(samples) - size)]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pace", type=float, default=0.3, help="Scales the rate of calls.")
    parser.add_argument("--folder", type=Path, help="Keep the store and the logs here.")
    options, recoveries, over = parser.parse_args(), defaultdict(list), threading.Event()
    limits = {"max_sessions": 5000, "max_unknown_events": 5000}
    with (
        tempfile.TemporaryDirectory() as folder,
        TwoRegions(options.folder or Path(folder), options.seed, 3, **limits) as cluster,
        ThreadPoolExecutor() as pool,
    ):
        cluster.start(options.pace)
        watched = {"server": cluster.replicas[0], "consumer": cluster.consumers[0]}
        memory = pool.submit(watch_memory, watched, over)
        caller = BadCaller(cluster, seconds=2)
        outcomes = pool.submit(misbehave, caller, over)
        end, due = time.monotonic() + options.seconds, []
        try:
            while time.monotonic() < end:
                due = due or cluster.rng.sample(cluster.faults, len(cluster.faults))
                (fault := due.pop())()
                recoveries[fault.__name__].append(cluster.recover())
                time.sleep(cluster.outage_seconds)
        finally:
            over.set()
            caller.channel.close()
        outcomes, peaks = outcomes.result(), {k: thirds(v) for k, v in memory.result().items()}
        history = cluster.finish()

    rows = [(name, len(taken), f"{max(taken):.1f}") for name, taken in recoveries.items()]
    report("Faults", ["Fault", "Times", "Longest recovery, s"], rows)
    rows = [(name, ", ".join(f"{n} {k}" for k, n in own.items())) for name, own in outcomes.items()]
    report("The bad caller", ["Way", "Its calls"], rows)
    rows = [(name, *(f"{peak:.0f}" for peak in own)) for name, own in peaks.items()]
    report("Peak memory in each third, MB", ["Process", "First", "Middle", "Last"], rows)
    checked, violations = history.check()
    counts = sum(map(len, history.writes.values())), len(history.reads), checked, len(violations)
    report(
        "History", ["Events", "Strips", "Answers checked", "Wrong"], [[f"{n:,}" for n in counts]]
    )
    for what, home, read in violations[:5]:
        print(f"Region {read.region} {what}: {home}")
    return bool(violations) or any(last > GROWTH * middle for _, middle, last in peaks.values())


if __name__ == "__main__":
    sys.exit(main())
