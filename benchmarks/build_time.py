"""A whole default build, from starting the command to its exit, beside a baseline.

    python -m benchmarks.build_time [--data DATA_FOLDER] [--against OLDER_CHECKOUT] [--work FOLDER]

With --data, Diginetica beside gensim's skip-gram alone: 32 wide, 16 epochs, two threads, timed on
`train` in the faster of its two modes. With --against, a simulated site of 50,000 listings and 3.5
million interactions beside that checkout. Compile the kernels first, with `coview demo`.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from datetime import date
from pathlib import Path

from benchmarks.support.load import python_of
from benchmarks.support.report import report
from benchmarks.support.versions import add_against
from benchmarks.training import gensim, real
from coview.lab.simulator.files import write_files
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.simulation import Simulation

TODAY = date(2027, 1, 1)


def build_seconds(checkout, store, **flags):
    shutil.rmtree(store, ignore_errors=True)
    command = [python_of(checkout), "-m", "coview.cli", "build", f"--store={store}"]
    command += [f"--{name}={value}" for name, value in flags.items()]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, cwd=store.parent)
    return time.perf_counter() - start


def diginetica(folder, work):
    files = {"listings": folder / "listings.csv.gz", "interactions": folder / "train.csv.gz"}
    ours = build_seconds(None, work / "diginetica", **files)
    listings, sessions, _ = real(folder)
    modes = {mode: gensim(sessions, len(listings), 1, 2, mode)[1] for mode in (False, True)}
    _, theirs = gensim(sessions, len(listings), 16, 2, min(modes, key=modes.get))
    return "Diginetica", ours, "gensim's skip-gram", theirs


def simulated(checkout, work):
    site = work / "site"
    if not site.exists():
        sizes = SimulationSettings(listings=50_000, sessions=500_000, world="simple")
        write_files(Simulation(sizes, TODAY), site)
    files = {name: site / f"{name}.parquet" for name in ("listings", "blocks", "interactions")}
    ours, theirs = (
        build_seconds(x, work / "store", today=TODAY, **files) for x in (None, checkout)
    )
    return "50,000 listings, simulated", ours, "the older checkout", theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path)
    add_against(parser)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "coview-builds"))
    options = parser.parse_args()
    work, runs = options.work.resolve(), []
    work.mkdir(parents=True, exist_ok=True)
    if options.data:
        runs.append(diginetica(options.data.resolve() / "diginetica", work))
    if options.against:
        runs.append(simulated(options.against, work))
    rows = [(name, f"{a:.1f}", peer, f"{b:.1f}", f"{a / b:.2f}x") for name, a, peer, b in runs]
    report("Seconds for a build", ("Log", "coview", "Baseline", "Its time", "Ratio"), rows)


if __name__ == "__main__":
    main()
