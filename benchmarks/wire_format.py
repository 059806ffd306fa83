"""What `strip.wire` gains by writing a strip's slots as protobuf bytes in a kernel.

The alternative adds ten messages from Python. Both are set beside the time of a whole strip.
"""

import numpy as np

from benchmarks.support.reference import open_reference, reference_store, requests_for
from benchmarks.support.report import median_times, report
from coview.core.ranking.reasons import REASONS
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.core.strip.wire import encode
from coview.v1.similar_pb2 import GetSimilarListingsResponse

PHRASES = list(REASONS.items())
COLUMNS = ["score", "probability", "nightly_price", "total_price", "id_length", "digits", "reason"]


def from_kernel(records, ids):
    return GetSimilarListingsResponse.FromString(encode(records, ids))


def from_python(records, ids):
    """At its best: it knows that every slot has its prices, in euros."""
    answer, ids, start = GetSimilarListingsResponse(), ids.tobytes(), 0
    add, columns = answer.listings.add, [records[name].tolist() for name in COLUMNS]
    for score, probability, nightly, total, length, digits, reason in zip(*columns, strict=True):
        slot = add()
        slot.listing_id, slot.currency = ids[start : start + length], "EUR"
        slot.score, slot.probability = score, probability
        slot.nightly_price, slot.total_price = f"{nightly:.{digits}f}", f"{total:.{digits}f}"
        slot.reason_code, slot.reason = PHRASES[reason]
        start += length
    return answer


def main():
    index = open_reference(reference_store((15_000,) * 40))
    recommender, requests = Recommender(StripSettings()), requests_for(index, 15_000, 2000)
    slots = [recommender.strip(index, request).slots for request in requests]
    filled = [(each.records.copy(), np.frombuffer(each.ids, np.uint8).copy()) for each in slots]
    calls = {
        "A whole strip": lambda number: recommender.strip(index, requests[number]),
        "Its slots, from a kernel": lambda number: from_kernel(*filled[number]),
        "Its slots, from Python": lambda number: from_python(*filled[number]),
    }
    times = median_times(calls, range(len(requests)))
    rows = [[name, f"{x:.1f} µs", f"{x / times['A whole strip']:.0%}"] for name, x in times.items()]
    report("Median", ["", "Time", "Of a whole strip"], rows)


if __name__ == "__main__":
    main()
