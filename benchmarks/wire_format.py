"""What `strip.wire` gains by writing a strip's slots as protobuf bytes in a kernel.

The alternative adds ten messages from Python. Both are timed inside a whole strip.
"""

from unittest.mock import patch

from benchmarks.support.reference import open_reference, reference_store, requests_for
from benchmarks.support.report import median_times, report
from coview.core.ranking.reasons import REASONS
from coview.core.strip import response
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.v1.similar_pb2 import GetSimilarListingsResponse

PHRASES = list(REASONS.items())
COLUMNS = ["score", "probability", "nightly_price", "total_price", "id_length", "digits", "reason"]


def from_python(slots, others):
    """At its best: it knows that every slot has its prices, in euros."""
    answer, ids, start = GetSimilarListingsResponse.FromString(others), slots.ids.tobytes(), 0
    add, columns = answer.listings.add, [slots.records[name].tolist() for name in COLUMNS]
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
    times = {}
    for name, write in {"A kernel": response.response_with, "Python": from_python}.items():
        with patch.object(response, "response_with", write):
            times |= median_times({name: lambda x: recommender.strip(index, x)}, requests)
    rows = [[name, f"{x:.1f} µs", f"{x / times['A kernel']:.2f}x"] for name, x in times.items()]
    report("A whole strip, median", ["Slots written by", "Time", "Cost"], rows)


if __name__ == "__main__":
    main()
