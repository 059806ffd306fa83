"""Simulate, build, serve, apply events and swap. At full size it takes about an hour.

python -m benchmarks.scale [build] [growth] [serve] [cluster] [--listings N] [--interactions N]

The simulated files and the built store stay in --folder, so each part can be run again alone.
`growth` builds from the newest tenth of the log, and sets that beside the last `build`.
`cluster` measures what a Dask worker spends on the log.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.scale.building import build, growth
from benchmarks.scale.cluster import cluster
from benchmarks.scale.marketplace import Marketplace
from benchmarks.scale.serving import serve


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="[build serve]")
    parser.add_argument("--listings", type=int, default=5_000_000)
    parser.add_argument("--interactions", type=int, default=200_000_000)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()))
    parser.add_argument("--seconds", type=int, default=4, help="of each spell of load")
    flags = parser.parse_args()
    parts = {"build": build, "growth": growth, "cluster": cluster}
    parts["serve"] = partial(serve, seconds=flags.seconds)
    if unknown := set(flags.parts) - parts.keys():
        parser.error(f"{', '.join(unknown)}: choose from {', '.join(parts)}")
    marketplace = Marketplace(flags.folder.absolute(), flags.listings, flags.interactions)
    for name in flags.parts or ("build", "serve"):
        parts[name](marketplace)


if __name__ == "__main__":
    main()
