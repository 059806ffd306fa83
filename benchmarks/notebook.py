"""Many strips through `coview.api`, against the same strips from the recommender itself."""

import statistics
import time

from benchmarks.support.reference import TODAY, open_reference, reference_store, requests_for
from benchmarks.support.report import report
from coview.api import open_store
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.v1.similar_pb2 import GetSimilarListingsRequest

TRIPS = {
    "No dates": {},
    "Dates, party and price": {"check_in": "2027-03-04", "check_out": "2027-03-08", "guests": 3}
    | {"min_price": "80", "max_price": "194"},
}
ANCHORS = 1, 10, 1000, 10_000
# A small call is repeated until a round has made so many strips.
_STRIPS = 500


def main():
    store, rows = reference_store((15_000,) * 4 + (500,) * 20), []
    index = open_reference(store)
    with open_store(store.url, today=TODAY) as opened:
        for size in 15_000, 500:
            anchors = [one.anchor_id for one in requests_for(index, size, max(ANCHORS))]
            for name, trip in TRIPS.items():
                cells = [_compare(opened, index, anchors, count, trip) for count in ANCHORS]
                rows.append([f"{size:,}", name, *cells])
    report(
        "Processor-microseconds a strip through coview.api, and its ratio to the recommender's",
        ["Market", "Trip", *(f"{count:,} in a call" for count in ANCHORS)],
        rows,
    )


def _compare(opened, index, anchors, count, trip):
    recommender, anchors = Recommender(StripSettings()), anchors[: max(count, _STRIPS)]
    requests = [GetSimilarListingsRequest(anchor_id=one, trip=trip) for one in anchors]
    bare, api = [], []
    for _ in range(3):
        start = time.process_time()
        for request in requests:
            recommender.strip(index, request)
        middle = time.process_time()
        for first in range(0, len(anchors), count):
            opened.similar(anchors[first : first + count], **trip)
        bare.append(middle - start)
        api.append(time.process_time() - middle)
    bare, api = statistics.median(bare), statistics.median(api)
    return f"{1e6 * api / len(anchors):,.0f} ({api / bare:.1f}x)"


if __name__ == "__main__":
    main()
