"""What a long ledger adds to the restart of `coview serve`."""

import itertools
import time

from benchmarks.calendar.bulk import connect, serve
from benchmarks.support.bookings import bookings, new_listings, own_ledger
from benchmarks.support.reference import open_reference, requests_for
from benchmarks.support.report import report
from coview.v1.feed_pb2 import GetPopularRequest
from coview.v1.feed_pb2_grpc import FeedStub
from coview.v1.inventory_pb2 import ApplyEventsRequest
from coview.v1.inventory_pb2_grpc import InventoryStub
from coview.v1.similar_pb2_grpc import SimilarListingsStub

# One booking in four is cancelled, so these events leave 400,000 entries.
_BOOKING_EVENTS, _NEW = 500_000, 10_000


def restart(folder, store, listing_ids):
    flags = own_ledger(folder / "ledger")
    request = requests_for(open_reference(store), 15_000, 2)[1]
    rows = [("Empty", *timed(folder, store, flags, request))]
    fill(folder, store, flags, listing_ids)
    rows.append(("410,000 entries", *timed(folder, store, flags, request)))
    headers = ["Ledger", "Serving", "The first strip", "Every market applied"]
    report("Seconds from the start of the process", headers, rows)


def fill(folder, store, flags, listing_ids, **options):
    events = itertools.chain(
        itertools.islice(bookings(listing_ids), _BOOKING_EVENTS),
        new_listings(open_reference(store).listing(listing_ids[0]), _NEW),
    )
    with serve(folder, store, flags, **options) as server:
        while call := list(itertools.islice(events, 10_000)):
            InventoryStub(connect(server.port)).ApplyEvents(ApplyEventsRequest(events=call))


def timed(folder, store, flags, request, **options):
    start, moments = time.perf_counter(), []
    with serve(folder, store, flags, **options) as server, connect(server.port) as channel:
        moments.append(time.perf_counter())
        SimilarListingsStub(channel).GetSimilarListings(request)
        moments.append(time.perf_counter())
        # It may show any market, so it waits for them all.
        FeedStub(channel).GetPopular(GetPopularRequest())
        moments.append(time.perf_counter())
    return [f"{moment - start:.1f}" for moment in moments]
