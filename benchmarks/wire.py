"""Single dated gRPC requests in markets of 15,000, logging on, beside an empty grpcio handler."""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.support.load import compare, coview_server, empty_server
from benchmarks.support.reference import open_reference, requests_for
from benchmarks.support.report import report
from benchmarks.support.versions import add_against, checkouts_of, stores_for


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_against(parser)
    parser.add_argument("--seconds", type=float, default=3, help="for each of three rounds")
    options = parser.parse_args()
    checkouts = checkouts_of(options.against)
    with tempfile.TemporaryDirectory() as scratch:
        stores = stores_for(options.against, 40, scratch)
        requests = requests_for(open_reference(stores["coview"]), 15_000, 20_000)
        for title, one_core in ("Confined to one core", True), ("Free to use every core", False):
            with ExitStack() as stack:
                servers = {"Empty handler": empty_server(Path(scratch), one_core=one_core)}
                for name, checkout in checkouts.items():
                    folder = Path(tempfile.mkdtemp(dir=scratch))
                    servers[name] = coview_server(
                        folder, stores[name], requests, one_core=one_core, checkout=checkout
                    )
                for server in servers.values():
                    stack.enter_context(server)
                loads = compare(servers, requests[0], seconds=options.seconds)
            best = loads["Empty handler"].rate
            rows = [[name, f"{x.rate:,.0f}", f"{x.rate / best:.0%}"] for name, x in loads.items()]
            report(title, ["Server", "Requests a second", "Share"], rows)


if __name__ == "__main__":
    main()
