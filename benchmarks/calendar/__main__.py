"""What the live calendar costs. Name parts to run only those."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.calendar.bulk import listings, prices
from benchmarks.calendar.reads import rate, tail
from benchmarks.calendar.writes import acknowledgement, consumer
from benchmarks.support.reference import open_reference, reference_store

_ALL = acknowledgement, consumer, rate, tail, prices, listings
PARTS = {part.__name__: part for part in _ALL}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calendar", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--markets", type=int, default=10, help="Each has 15,000 listings.")
    options = parser.parse_args()
    store = reference_store((15_000,) * options.markets)
    listing_ids = open_reference(store).export.listings["listing_id"].to_pylist()
    for name in options.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder), store, listing_ids)


if __name__ == "__main__":
    main()
