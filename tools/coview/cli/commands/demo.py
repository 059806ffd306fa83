"""Simulate a marketplace, build, serve, and ask for a strip over gRPC.

In a terminal the server then runs until you press Enter. Nothing is left on disk.

Examples:
  coview demo
  coview demo --cluster
"""

import tempfile
from pathlib import Path

from coview.cli.options import CommandOptions


class DemoOptions(CommandOptions):
    everyday = ("cluster",)

    cluster: bool = False
    """Start two regions, book a home, swap the model under load, and lose a region."""


def run(options: DemoOptions, as_json: bool) -> None:
    from coview.cli.demo.cluster import check_cluster_extra, run_cluster_demo
    from coview.cli.demo.compiling import compile_in_background
    from coview.cli.demo.marketplace import Marketplace
    from coview.cli.demo.single import tour
    from coview.core.strip.warming import compile_strip

    if options.cluster:
        check_cluster_extra()
    with tempfile.TemporaryDirectory(prefix="coview-demo-") as scratch:
        with compile_in_background():
            marketplace = Marketplace(Path(scratch), options.today)
            compile_strip(reads_sessions=True)
        if not options.cluster:
            tour(marketplace, as_json)
            return
        request = marketplace.request(marketplace.open())
        run_cluster_demo(
            marketplace.folder / "cluster",
            marketplace.store,
            request,
            lambda: marketplace.build(seed=1),
            options.today,
            as_json,
        )
