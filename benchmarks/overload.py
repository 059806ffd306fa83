"""Strips served while h2load sends far too many calls.

It either sends at a fixed rate, as a site's visitors do, or keeps a number of calls in flight and
resends each refused one at once. A response that misses its deadline does not count.
"""

import re
import statistics
import tempfile
from pathlib import Path

from benchmarks.support.load import coview_server, h2load
from benchmarks.support.reference import open_reference, reference_store, requests_for
from benchmarks.support.report import report
from coview.client import Client

SECONDS = 4
# Connections, calls in flight on each, and the deadline in milliseconds.
USUAL = 4, 8, 5000
FLOODS = (4, 250, 5000), (4, 250, 250), (40, 250, 5000)
# Times the usual rate, and the deadline.
SURGES = (1.5, 250), (3, 250), (1.5, 100)


def main():
    store = reference_store((15_000,) * 40)
    requests = requests_for(open_reference(store), 15_000, 3000)
    with (
        tempfile.TemporaryDirectory() as scratch,
        coview_server(Path(scratch), store, requests, one_core=False) as server,
    ):
        with Client(f"127.0.0.1:{server.port}") as client:
            # With gRPC's five bytes of framing. A refusal has no body, so bytes count the strips.
            size = statistics.mean(client.similar(0).ByteSize() + 5 for _ in range(200))

        def strips(clients, streams, deadline, *flags):
            flags += "-c", clients, "-m", streams, "-H", f"grpc-timeout: {deadline}m"
            said = h2load(server, requests[0], SECONDS, flags)
            calls = float(re.search(r"([\d.]+) req/s", said)[1])
            return deadline, calls, int(re.search(r"\((\d+)\) data", said)[1]) / size / SECONDS

        loads = [("32 in flight", *strips(*USUAL))]
        usual = loads[0][-1]
        for times, deadline in SURGES:
            each = round(times * usual / 40)
            loads.append((f"{times}x, from 40", *strips(40, 250, deadline, "--rps", each)))
        loads += [
            (f"{one[0] * one[1]:,} in flight, from {one[0]}", *strips(*one)) for one in FLOODS
        ]
    rows = [
        [name, f"{deadline:,}", f"{calls:,.0f}", f"{rate:,.0f}", f"{rate / usual:.0%}"]
        for name, deadline, calls, rate in loads
    ]
    headers = ["Load and connections", "Deadline, ms", "Calls a second", "Strips a second", "Share"]
    report("One worker", headers, rows)


if __name__ == "__main__":
    main()
