"""Strips served while h2load keeps far too many calls in flight, and resends each refused one."""

import re
import statistics
import tempfile
from pathlib import Path

from benchmarks.support.load import coview_server, h2load
from benchmarks.support.reference import open_reference, reference_store, requests_for
from benchmarks.support.report import report
from coview.client import Client

SECONDS = 4
# Connections, calls in flight on each, and the deadline in milliseconds. The first is no overload.
FLOODS = (4, 8, 5000), (4, 250, 5000), (40, 250, 5000), (4, 250, 250)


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
        rates = []
        for clients, streams, deadline in FLOODS:
            flags = "-c", clients, "-m", streams, "-H", f"grpc-timeout: {deadline}m"
            said = h2load(server, requests[0], SECONDS, flags)
            rates.append(int(re.search(r"\((\d+)\) data", said)[1]) / size / SECONDS)
    rows = [
        [f"{clients * streams:,}", f"{deadline:,}", f"{rate:,.0f}", f"{rate / rates[0]:.0%}"]
        for (clients, streams, deadline), rate in zip(FLOODS, rates, strict=True)
    ]
    report("One worker", ["Calls in flight", "Deadline, ms", "Strips a second", "Share"], rows)


if __name__ == "__main__":
    main()
