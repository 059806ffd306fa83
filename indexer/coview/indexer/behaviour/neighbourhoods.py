"""Hard negatives: the listings of a market whose vectors lie near a target's.

Of a large market, a few random listings are all easy to tell from the target, and teach nothing
about the order of the nearest hundred. So each market is cut into neighbourhoods of vectors.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from coview.core.parts import Array
from coview.indexer.behaviour.sampler import Sampler
from coview.indexer.sessions.sessions import offsets

SIZE = 200
# A larger market has larger neighbourhoods, so that the cost grows only linearly.
_MOST_IN_MARKET = 256
_BLOCK = 4096


class Neighbourhoods(NamedTuple):
    numbers: Array  # int32[listings]: the neighbourhood of each
    members: Array  # int32[listings]: rows, with each neighbourhood's together
    # Draws places in `members`. Its markets are the neighbourhoods.
    sampler: Sampler

    @classmethod
    def of(
        cls, table: Array, counts: Array, market_starts: Array, random: np.random.Generator
    ) -> "Neighbourhoods":
        """Each listing joins the nearest of some random listings of its market."""
        numbers, taken = np.empty(len(table), np.int32), 0
        for first, stop in pairwise(market_starts.tolist()):
            count = min(max((stop - first) // SIZE, 1), _MOST_IN_MARKET)
            numbers[first:stop] = taken
            if count > 1:
                centres = table[random.integers(first, stop, count)].T
                for start in range(first, stop, _BLOCK):
                    rows = slice(start, min(start + _BLOCK, stop))
                    numbers[rows] += (table[rows] @ centres).argmax(axis=1)
            taken += count
        members, sizes = np.argsort(numbers, kind="stable").astype(np.int32), np.bincount(numbers)
        sampler = Sampler.of(counts[members], offsets(sizes[sizes > 0]))
        numbers[members] = sampler.markets
        return cls(numbers, members, sampler)
