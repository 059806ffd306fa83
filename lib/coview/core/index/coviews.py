"""The sparse term of the score: what was seen together with a listing."""

import numpy as np

from coview.core.index.columns import Columns
from coview.core.index.ids import MISSING
from coview.core.index.masks import has
from coview.core.index.scan import Scored, empty_scored
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.parts import Array

# More than one session's worth. Positive halves sort as their bits do.
_OFTEN = np.float16(1.5).view(np.uint16)


@kernel(inline="always")
def source_of(columns: Columns, row: int) -> int:
    """A row's place in the snapshot, or MISSING."""
    return columns.snapshot_rows[columns.first + row] if 0 <= row < columns.exported else MISSING


@kernel(inline="always")
def span_of(columns: Columns, row: int) -> tuple[int, int]:
    source = source_of(columns, row)
    return (
        (0, 0)
        if source == MISSING
        else (columns.coview_starts[source], columns.coview_starts[source + 1])
    )


@kernel()
def prefetch_links(columns: Columns, rows: Array) -> None:
    """Wait for the links of many rows at once, and not for one after another."""
    for row in rows:
        start, stop = span_of(columns, row)
        for link in range(start, stop, 16):
            prefetch(columns.coview_rows, link)
            prefetch(columns.coview_terms, link)


@kernel()
def often_compared(columns: Columns, row: int) -> Array:
    """The rows that sessions really held together with a row. The term has other pairs too."""
    start, stop = span_of(columns, row) if len(columns.coview_counts) else (0, 0)
    rows, found = np.empty(stop - start, np.int32), 0
    for link in range(start, stop):
        rows[found] = columns.export_rows[columns.coview_rows[link]] - columns.first
        found += columns.coview_counts[link] >= _OFTEN
    return rows[:found]


@kernel()
def seen_with(columns: Columns, row: int) -> Scored:
    """The rows of this market that were seen with one of its rows, and their terms."""
    start, stop = span_of(columns, row)
    rows, terms = empty_scored(stop - start)
    found = 0
    for link in range(start, stop):
        rows[found] = other = columns.export_rows[columns.coview_rows[link]] - columns.first
        terms[found] = columns.coview_terms[link]
        found += (other >= 0) & (other < columns.exported)
    return Scored(rows[:found], terms[:found])


@kernel()
def add_terms(survivors: Scored, mask: Array, sparse: Scored) -> None:
    """`survivors` are the rows of `mask`, in order."""
    for link, row in enumerate(sparse.rows):
        if has(mask, row):
            survivors.scores[place_of(survivors.rows, row)] += sparse.scores[link]


@kernel(inline="always")
def place_of(rows: Array, row: int) -> int:
    """Where a row stands among sorted rows that hold it."""
    low, size = 0, len(rows)
    while size > 1:
        half = size >> 1
        low += half * (rows[low + half] <= row)
        size -= half
    return low
