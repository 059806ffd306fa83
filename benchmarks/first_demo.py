"""`coview demo` with no kernel compiled, as after a fresh install, beside an older checkout's."""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.support.load import python_of
from benchmarks.support.report import report


def first_demo(checkout):
    """Seconds by the clock, and of processor time."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache, "XDG_CACHE_HOME": cache}
        began, used = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [python_of(checkout), "-m", "coview.cli", "demo"]
        subprocess.run(
            command, cwd=checkout, env=environment, input=b"", capture_output=True, check=True
        )
    return time.monotonic() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="an older checkout, with its own .venv")
    times = {"coview": first_demo(None), "The older one": first_demo(parser.parse_args().checkout)}
    older = times["The older one"][0]
    rows = [
        [name, f"{clock:.0f} s", f"{processor:.0f} s", f"{clock / older:.0%}"]
        for name, (clock, processor) in times.items()
    ]
    report("The first demo", ["", "Time", "Processor time", "Share of the older one's"], rows)


if __name__ == "__main__":
    main()
