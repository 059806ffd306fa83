"""Drawing each listing towards those that it was viewed with.

Descent fits a listing of few sessions to the chance of those sessions. The vectors around it rest
on many more, so their mean is the steadier guide.
"""

import numpy as np

from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import borrowed
from coview.core.kernels.vectors import (
    aligned_zeros,
    as_vectors,
    load,
    prefetch_vector,
    store,
    unit,
    zero,
)
from coview.core.parts import Array
from coview.indexer.behaviour.softmax import DECAY, WINDOW
from coview.indexer.sessions.sessions import Sessions

# The mean counts this many times the vector of a listing that was barely seen, and half as much
# for one with _HALF_SESSIONS. More, or a second pass, blurs the order within a small market.
_PULL, _HALF_SESSIONS = 1.5, 30


def smooth(table: Array, sessions: Sessions, counts: Array) -> None:
    """Change `table`, of unit rows. `counts` are each listing's sessions, by their weights."""
    pulls = (_PULL * _HALF_SESSIONS / (_HALF_SESSIONS + counts)).astype(np.float32)
    sums = as_vectors(aligned_zeros(*table.shape))
    _smooth(as_vectors(table), sessions.starts, sessions.rows, sessions.weights, pulls, sums)


@kernel(nogil=True, fastmath=True)
def _smooth(
    table: Array, starts: Array, rows: Array, weights: Array, pulls: Array, sums: Array
) -> None:
    table, rows, sums = borrowed((table, rows, sums))
    for session in range(len(weights)):
        first, stop = starts[session], starts[session + 1]
        for view in range(first, stop):
            ahead = rows[min(view + 2 * WINDOW, len(rows) - 1)]
            prefetch_vector(table, ahead)
            prefetch_vector(sums, ahead)
            around = zero(table)
            for other in range(max(first, view - WINDOW), min(stop, view + WINDOW + 1)):
                if rows[other] != rows[view]:
                    around = around + DECAY[abs(other - view)] * load(table, rows[other])
            store(sums, rows[view], load(sums, rows[view]) + weights[session] * unit(around))
    for row in range(len(table)):
        store(table, row, unit(load(table, row) + pulls[row] * unit(load(sums, row))))
