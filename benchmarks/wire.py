"""Single dated gRPC requests in markets of 15,000, logging on, beside an empty grpcio handler."""

import tempfile
from pathlib import Path

import pyarrow.dataset

from benchmarks.support.load import compare, coview_server, empty_server
from benchmarks.support.reference import open_reference, reference_store, requests_for
from benchmarks.support.report import report


def main():
    store = reference_store()
    requests = requests_for(open_reference(store), 15_000, 20_000)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with empty_server(folder) as empty, coview_server(folder, store, requests) as coview:
            loads = compare({"Empty handler": empty, "coview": coview}, requests[0], seconds=5)
            coview.stop()
        logged = pyarrow.dataset.dataset(folder / "strips").count_rows()
    ceiling = loads["Empty handler"].rate
    rows = [[name, f"{x.rate:,.0f}", f"{x.rate / ceiling:.0%}"] for name, x in loads.items()]
    report(
        f"One server core; {logged:,} strips logged", ["Server", "Requests a second", "Share"], rows
    )


if __name__ == "__main__":
    main()
