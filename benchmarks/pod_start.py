"""Processor time from start to ready, for a new pod and for a restart. Run it in the image."""

import argparse
import os
import shlex
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from coview.cli.output import print_table
from coview.client import Client
from coview.lab.services.process import Process, free_port
from coview.runtime.precompiled import FOLDER

COVIEW = [sys.executable, "-m", "coview.cli"]


def start(store, anchor_id, kernels, emulator):
    """The processor seconds until it was ready, and how many kernels it compiled."""
    shutil.rmtree(store / "cache", ignore_errors=True)
    port = free_port()
    log = store.parent / f"{port}.log"
    command = [*emulator, *COVIEW, "serve", "--store", store, "--port", port]
    environment = {
        "NUMBA_CACHE_DIR": str(kernels),
        "NUMBA_DEBUG_CACHE": "1",
        "PYTHONUNBUFFERED": "1",
    }
    with Process(command, log, lambda: "Serving gRPC" in log.read_text(), environment) as server:
        # Its own time and its children's: fields 14 to 17 in proc(5).
        ticks = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        with Client(f"127.0.0.1:{port}", timeout=60) as client:
            assert client.similar(anchor_id).listings
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), log.read_text().count("data saved")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="a local store, which is copied")
    parser.add_argument("anchor_id", help="one of its listings")
    parser.add_argument("--emulator", default="", help='such as "qemu-x86_64 -cpu Nehalem"')
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    starts = {"A new pod": [], "A restart, with its cache": []}
    with tempfile.TemporaryDirectory() as scratch:
        store = shutil.copytree(options.store, Path(scratch, "store"))
        for number in range(options.rounds):
            kernels = Path(scratch, f"kernels-{number}")
            for taken in starts.values():
                taken.append(
                    start(store, options.anchor_id, kernels, shlex.split(options.emulator))
                )
        print("Kernels from", FOLDER, *(copy.name for copy in kernels.glob("x86-64-*")))
    rows = [
        [name, f"{statistics.median(seconds):.2f}", max(compiled)]
        for name, taken in starts.items()
        for seconds, compiled in [zip(*taken, strict=True)]
    ]
    print_table(["Start", "Processor seconds", "Kernels compiled"], rows)


if __name__ == "__main__":
    main()
