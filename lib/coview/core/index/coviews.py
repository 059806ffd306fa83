"""The sparse term of the score: what was seen together with a listing."""

from typing import NamedTuple

import numpy as np

from coview.core.index.ids import MISSING
from coview.core.index.layout import Columns
from coview.core.index.scan import Scored
from coview.core.kernels.compile import kernel, leaf
from coview.core.kernels.machine import prefetch
from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array

# More than one session's worth. Positive halves sort as their bits do.
_OFTEN = np.float16(1.5).view(np.uint16)


class Links(NamedTuple):
    """A snapshot's co-views, and the maps between its rows and the export's."""

    starts: Array
    rows: Array
    terms: Array
    # uint16 views of float16: how often each pair was really seen together. Empty if unknown.
    counts: Array
    export_rows: Array  # For each row of the snapshot, or MISSING.
    snapshot_rows: Array  # For each row of the export, or MISSING.


def links_of(snapshot: Snapshot, export_rows: Array, snapshot_rows: Array) -> Links:
    counted = snapshot.models.get("counts")
    counts = counted.parts["near"] if counted else np.zeros(0, np.float16)
    return Links(*snapshot.coviews, counts.view(np.uint16), export_rows, snapshot_rows)


@kernel(inline="always")
def source_of(columns: Columns, links: Links, row: int) -> int:
    """A row's place in the snapshot, or MISSING."""
    return links.snapshot_rows[columns.first + row] if 0 <= row < columns.exported else MISSING


@kernel(inline="always")
def span_of(columns: Columns, links: Links, row: int) -> tuple[int, int]:
    source = source_of(columns, links, row)
    return (0, 0) if source == MISSING else (links.starts[source], links.starts[source + 1])


@kernel()
def prefetch_links(columns: Columns, links: Links, rows: Array) -> None:
    """Wait for the links of many rows at once, and not for one after another."""
    for row in rows:
        start, stop = span_of(columns, links, row)
        for link in range(start, stop, 16):
            prefetch(links.rows, link)
            prefetch(links.terms, link)


@kernel()
def often_compared(columns: Columns, links: Links, row: int) -> Array:
    """The rows that sessions really held together with a row. The term has other pairs too."""
    start, stop = span_of(columns, links, row) if len(links.counts) else (0, 0)
    rows, found = np.empty(stop - start, np.int32), 0
    for link in range(start, stop):
        rows[found] = links.export_rows[links.rows[link]] - columns.first
        found += links.counts[link] >= _OFTEN
    return rows[:found]


@kernel()
def seen_with(columns: Columns, links: Links, row: int) -> Scored:
    """The rows of this market that were seen with one of its rows, and their terms."""
    start, stop = span_of(columns, links, row)
    rows, terms = np.empty(stop - start, np.int32), np.empty(stop - start, np.float32)
    found = 0
    for link in range(start, stop):
        rows[found] = other = links.export_rows[links.rows[link]] - columns.first
        terms[found] = links.terms[link]
        found += (other >= 0) & (other < columns.exported)
    return Scored(rows[:found], terms[:found])


@leaf()
def add_terms(survivors: Scored, mask: Array, sparse: Scored) -> None:
    """`survivors` are the rows of `mask`, in order."""
    for link, row in enumerate(sparse.rows):
        if mask[row >> 6] >> np.uint64(row & 63) & np.uint64(1):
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
