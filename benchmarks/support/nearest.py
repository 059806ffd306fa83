"""A bare filtered search from the strip's own kernels, to set beside a library's."""

import numpy as np

from coview.core.filters.fused import Filters, offers
from coview.core.index.masks import rows_of
from coview.core.index.scan import Scored, best, score
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import borrowed


@kernel()
def in_order(found):
    """Highest first. Counting what beats each score is quicker than a sort for a few hundred."""
    rows, scores = found
    ordered = Scored(np.empty(len(rows), np.int32), np.empty(len(rows), np.float32))
    taken = np.zeros(len(rows), np.int32)
    for place in range(len(rows)):
        rank = np.int32(0)
        for other in range(len(rows)):
            rank = np.int32(rank + np.int32(scores[other] > scores[place]))
        slot = rank + taken[rank]
        taken[rank] += 1
        ordered.rows[slot], ordered.scores[slot] = rows[place], scores[place]
    return ordered


def nearest(columns, filters, query, count):
    """The eligible rows nearest to a query by cosine alone, nearest first.

    As in a strip, records go in and out as plain tuples.
    """
    return Scored(*_nearest(columns, filters[:], query, count))


@kernel()
def _nearest(columns, arguments, query, count):
    rows = rows_of(offers(columns, Filters(*borrowed(arguments)), np.zeros(0, np.uint64)).mask)
    found = in_order(best(rows, score(columns, rows, query, 0.0), count))
    return found.rows, found.scores
