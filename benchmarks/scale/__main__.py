"""Simulate, build, serve, apply events and swap. At full size it takes about an hour.

python -m benchmarks.scale [PART ...] [--listings N] [--interactions N] [--market-size N]

The simulated files and the built store stay in --folder, so each part can be run again alone.
`build` comes first. `serve` measures a replica's start, memory, latency and swap.
`growth` builds from the newest tenth of the log, and sets that beside the last `build`.
`calls` times every RPC.
`cluster` measures what a Dask worker spends on the log.
With --against, the older checkout then builds from the same files.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.scale.building import build, growth, older_build
from benchmarks.scale.calls import calls
from benchmarks.scale.cluster import cluster
from benchmarks.scale.marketplace import Marketplace
from benchmarks.scale.serving import serve
from benchmarks.support.versions import add_against


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="[build serve]")
    parser.add_argument("--listings", type=int, default=5_000_000)
    parser.add_argument("--interactions", type=int, default=200_000_000)
    parser.add_argument("--market-size", type=int, help="cut the markets into ones this small")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()))
    parser.add_argument("--seconds", type=int, default=5, help="of each spell of load")
    parser.add_argument("--one-core", action="store_true", help="confine each server to one")
    parser.add_argument("--sessions", action="store_true", help="give each request a session id")
    add_against(parser)
    flags = parser.parse_args()
    parts = {"build": build, "growth": growth, "cluster": cluster}
    parts["calls"] = calls
    parts["serve"] = partial(
        serve, seconds=flags.seconds, one_core=flags.one_core, sessions=flags.sessions
    )
    if unknown := set(flags.parts) - parts.keys():
        parser.error(f"{', '.join(unknown)}: choose from {', '.join(parts)}")
    marketplace = Marketplace(
        flags.folder.absolute(), flags.listings, flags.interactions, flags.market_size
    )
    for name in flags.parts or ("build", "serve"):
        parts[name](marketplace)
    if flags.against:
        older_build(marketplace, flags.against)


if __name__ == "__main__":
    main()
