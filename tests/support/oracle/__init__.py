"""A slow second opinion on strips, written from the rules alone.

It reads the raw files with the csv module, counts money in exact fractions, and shares no code
with the product. It knows tidy comma-separated files and Inside Airbnb's, with one currency and a
pinned date.
"""

from tests.support.oracle.strips import Oracle, Question

__all__ = ["Oracle", "Question"]
