"""Many strips through `coview.api`, against the same strips from the recommender itself."""

import argparse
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


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.notebook", description=__doc__)
    parser.add_argument("--anchors", type=int, default=5000)
    count, rows = parser.parse_args().anchors, []
    store = reference_store((15_000,) * 4 + (500,) * 20)
    index, recommender = open_reference(store), Recommender(StripSettings())
    with open_store(store.url, today=TODAY) as opened:
        for size in 15_000, 500:
            anchors = [one.anchor_id for one in requests_for(index, size, count)]
            for name, trip in TRIPS.items():
                requests = [GetSimilarListingsRequest(anchor_id=one, trip=trip) for one in anchors]
                bare, api = [], []
                for _ in range(5):
                    start = time.process_time()
                    for request in requests:
                        recommender.strip(index, request)
                    middle = time.process_time()
                    opened.similar(anchors, **trip)
                    bare.append(count / (middle - start))
                    api.append(count / (time.process_time() - middle))
                bare, api = statistics.median(bare), statistics.median(api)
                rows.append([f"{size:,}", name, f"{bare:,.0f}", f"{api:,.0f}", f"{api / bare:.0%}"])
    report("Strips a second", ["Market", "Trip", "In process", "coview.api", "Share"], rows)


if __name__ == "__main__":
    main()
