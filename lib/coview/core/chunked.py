"""A few rows of a large Arrow column."""

import numpy as np
import pyarrow as pa

from coview.core.parts import Array


def take_rows(column: pa.ChunkedArray, rows: Array) -> pa.Array:
    """Arrow's own `take` first copies every chunk into one, however few the rows are."""
    chunks = column.chunks
    starts = np.cumsum([0, *map(len, chunks)])
    owners = starts.searchsorted(rows, "right") - 1
    taken = [chunks[one].take(rows[owners == one] - starts[one]) for one in np.unique(owners)]
    order = np.argsort(np.argsort(owners, kind="stable"))
    return pa.chunked_array(taken, column.type).combine_chunks().take(order)
