"""What a long ledger adds to the restart of `coview serve`."""

import argparse
import itertools
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.calendar.bulk import connect, serve
from benchmarks.support.bookings import bookings, new_listings, own_ledger
from benchmarks.support.reference import open_reference, requests_for
from benchmarks.support.report import report
from benchmarks.support.versions import add_against, checkouts_of, stores_for
from coview.v1.feed_pb2 import GetPopularRequest
from coview.v1.feed_pb2_grpc import FeedStub
from coview.v1.inventory_pb2 import ApplyEventsRequest
from coview.v1.inventory_pb2_grpc import InventoryStub
from coview.v1.similar_pb2_grpc import SimilarListingsStub

# One booking in four is cancelled, so these events leave 400,000 entries.
_BOOKING_EVENTS, _NEW = 500_000, 10_000


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.restart", description=__doc__)
    add_against(parser)
    against, rows = parser.parse_args().against, []
    with tempfile.TemporaryDirectory() as scratch:
        stores = stores_for(against, 10, scratch)
        index = open_reference(stores["coview"])
        request = requests_for(index, 15_000, 2)[1]
        for name, checkout in checkouts_of(against).items():
            folder = Path(tempfile.mkdtemp(dir=scratch))
            flags = own_ledger(folder / "ledger")
            start = partial(serve, folder, stores[name], flags, checkout=checkout)
            # The first start makes the join.
            timed(start, request)
            rows.append((name, "Empty", *timed(start, request)))
            fill(start, index)
            rows.append((name, "410,000 entries", *timed(start, request)))
    headers = ["Version", "Ledger", "Serving", "The first strip", "Every market applied"]
    report("Seconds from the start of the process", headers, rows)


def fill(start, index):
    listing_ids = index.export.listings["listing_id"].to_pylist()
    events = itertools.chain(
        itertools.islice(bookings(listing_ids), _BOOKING_EVENTS),
        new_listings(index.listing(listing_ids[0]), _NEW),
    )
    with start() as server:
        while call := list(itertools.islice(events, 10_000)):
            InventoryStub(connect(server.port)).ApplyEvents(ApplyEventsRequest(events=call))


def timed(start, request):
    began, moments = time.perf_counter(), []
    with start() as server, connect(server.port) as channel:
        moments.append(time.perf_counter())
        SimilarListingsStub(channel).GetSimilarListings(request)
        moments.append(time.perf_counter())
        # It may show any market, so it waits for them all.
        FeedStub(channel).GetPopular(GetPopularRequest())
        moments.append(time.perf_counter())
    return [f"{moment - began:.1f}" for moment in moments]


if __name__ == "__main__":
    main()
