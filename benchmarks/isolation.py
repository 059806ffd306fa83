"""What a second caller sees while the first misbehaves, in each of six ways.

It fails if a strip or a booking of the second caller fails, or if a strip waits 100 ms.
"""

import argparse
import itertools
import multiprocessing
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import grpc
import numpy as np

from benchmarks.support.bad_callers import MARKET_SIZE, BadCaller, SlowCluster
from benchmarks.support.report import report
from coview.v1.inventory_pb2 import ApplyEventsRequest
from coview.v1.inventory_pb2_grpc import InventoryStub
from coview.v1.similar_pb2_grpc import SimilarListingsStub
from tests.faults.traffic import STAY
from tests.support.catalogue import request
from tests.support.events import book

LIMIT_MS = 100
# The crawler fills this within seconds.
_SMALL_REDIS = "6mb"


class OneServer(SlowCluster):
    replicas_in_a_region = 1


def second_caller(target, pipe):
    """In a process of its own. Between two messages it asks for strips in Faro, and books there."""
    channel, numbers = grpc.insecure_channel(target), itertools.count()
    similar, inventory = SimilarListingsStub(channel), InventoryStub(channel)

    def strip(number):
        asked = request(f"Faro-{number % MARKET_SIZE}", **STAY, session_id=str(number % 50))
        similar.GetSimilarListings(asked, timeout=5)

    def booking(number):
        event = book(f"Faro-{number % MARKET_SIZE}", str(number), 20, 22)
        inventory.ApplyEvents(ApplyEventsRequest(events=[event]), timeout=5)

    def repeat(call, pause, times):
        while not over.wait(pause):
            start = time.perf_counter()
            try:
                call(next(numbers))
            except grpc.RpcError as error:
                failures[error.details()] += 1
            times.append(1000 * (time.perf_counter() - start))

    strip(0), booking(0)
    pipe.send("ready")
    while pipe.recv():
        over, failures, strips, bookings = threading.Event(), Counter(), [], []
        calls = (strip, 0.005, strips), (booking, 0.05, bookings)
        threads = [threading.Thread(target=repeat, args=arguments) for arguments in calls]
        for thread in threads:
            thread.start()
        pipe.recv()
        over.set()
        for thread in threads:
            thread.join()
        pipe.send((strips, bookings, failures))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.isolation", description=__doc__)
    parser.add_argument("--seconds", type=float, default=5)
    seconds, rows, has_failed = parser.parse_args().seconds, [], False
    with (
        tempfile.TemporaryDirectory() as folder,
        OneServer(Path(folder), seed=1, outage_seconds=0, max_wait_seconds=1) as cluster,
    ):
        cluster.start(pace=0.02)
        bad, redis = BadCaller(cluster, seconds), cluster.redises["east"].client()
        context = multiprocessing.get_context("spawn")
        pipe, its_end = context.Pipe()
        arguments = cluster.replicas[0].target, its_end
        context.Process(target=second_caller, args=arguments, daemon=True).start()
        its_end.close()
        pipe.recv()

        def nothing():
            time.sleep(seconds)
            return Counter()

        for way in nothing, *bad.ways:
            is_crawler = way == bad.crawler_and_unknown_listings
            redis.config_set("maxmemory", _SMALL_REDIS if is_crawler else 0)
            print(way.__name__, file=sys.stderr, flush=True)
            pipe.send(True)
            start, outcomes = time.monotonic(), way()
            taken = time.monotonic() - start
            # The consumer and the replica go on working after a bulk call has returned.
            time.sleep(1)
            pipe.send(False)
            strips, bookings, failures = pipe.recv()
            has_failed |= bool(failures) or max(strips) >= LIMIT_MS
            own = ", ".join(f"{count} {name}" for name, count in outcomes.items())
            times = [*np.percentile(strips, [50, 99, 100]), max(bookings)]
            counts = [f"{len(strips)}, {len(bookings)}", failures.total()]
            name = way.__name__.replace("_", " ")
            rows.append([name, f"{own} ({taken:.1f} s)", *counts, *(f"{t:.1f}" for t in times)])
            for message, count in failures.items():
                print(f"{name}: {count} times {message}")
        pipe.send(False)
        violations = cluster.finish().check()[1]
    headers = ["The first caller", "Its calls", "Strips, bookings", "Failed"]
    report("The second caller, in ms", [*headers, "p50", "p99", "Slowest", "Slowest booking"], rows)
    print(f"Wrong answers meanwhile: {len(violations)}")
    return has_failed or bool(violations)


if __name__ == "__main__":
    sys.exit(main())
