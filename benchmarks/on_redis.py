"""Strips on Redis at 1,600 a second, against a stock gRPC handler that makes one Redis call."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks.support.bookings import bookings
from benchmarks.support.caller import WARM_UP_SECONDS
from benchmarks.support.load import (
    coview_server,
    empty_server,
    give_way,
    off_the_servers_core,
    paced,
)
from benchmarks.support.meanwhile import REQUESTS_A_SECOND, by_kafka, flowing
from benchmarks.support.reference import TODAY, open_reference, reference_store, requests_for
from benchmarks.support.report import report
from tests.support.processes import Services

MARKET, EVENTS_A_SECOND = 15_000, 50


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.on_redis", description=__doc__)
    parser.add_argument("--markets", type=int, default=334, help="Each has 15,000 listings.")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rates", type=int, nargs="+", default=[REQUESTS_A_SECOND])
    parser.add_argument("--sessions", action="store_true", help="Give every request a session.")
    options = parser.parse_args()
    store = reference_store((MARKET,) * options.markets)
    requests = requests_for(open_reference(store), MARKET, 5000)
    for number, request in enumerate(requests if options.sessions else ()):
        request.session_id, request.visitor_id = f"session-{number % 1999}", str(number % 1999)
    events = bookings([request.anchor_id for request in requests])
    with (
        off_the_servers_core(),
        tempfile.TemporaryDirectory() as folder,
        Services(Path(folder), store, TODAY) as services,
    ):
        give_way(services.consumer().pid)
        stock = services.enter_context(empty_server(Path(folder), services.redis.url))
        coview = services.enter_context(
            coview_server(Path(folder), store, requests, *services.region_flags)
        )
        flow = partial(flowing, partial(by_kafka, services), coview, events, EVENTS_A_SECOND)
        # Each market is opened by its first request.
        paced(coview, requests[0], 2, REQUESTS_A_SECOND / 4)
        rows = []
        for rate in options.rates:
            spells = [], []
            for _ in range(options.rounds):
                # The stock handler is timed with no events, or coview would take its core.
                spells[0].append(spell(stock, requests[0], rate))
                with flow():
                    spells[1].append(spell(coview, requests[0], rate))
            floor, ours = np.median(spells, axis=1)
            against = [
                f"{own:,.0f} ({own / base:.2f}x)" for own, base in zip(ours, floor, strict=True)
            ]
            rows.append((f"{rate:,}", "A stock handler", *(f"{base:,.0f}" for base in floor)))
            rows.append((f"{rate:,}", "coview", *against))
    title = f"{options.markets * MARKET:,} listings (p50 at most 1.5x, and p99 2x)"
    report(title, ["Requests a second", "", "p50 µs", "p99 µs", "Processor µs a call"], rows)


def spell(server, request, rate):
    """Five seconds, so that every spell holds one write of the strip log."""
    times = psutil.Process(server.pid).cpu_times
    before, taken = sum(times()[:2]), paced(server, request, 5, rate)
    return taken.p50, taken.p99, 1e6 * (sum(times()[:2]) - before) / (rate * (5 + WARM_UP_SECONDS))


if __name__ == "__main__":
    main()
