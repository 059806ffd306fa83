"""Finding and taking rows of a large Arrow column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.parts import Array


def rows_in(ids: pa.ChunkedArray, known: pa.ChunkedArray) -> Array:
    """The row of each id among the known ones, or -1."""
    return np.asarray(pc.index_in(ids, known).fill_null(-1))


def take_rows(column: pa.ChunkedArray, rows: Array) -> pa.Array:
    """Arrow's own `take` first copies every chunk into one, however few the rows are."""
    chunks = column.chunks
    starts = np.cumsum([0, *map(len, chunks)])
    owners = starts.searchsorted(rows, "right") - 1
    taken = [chunks[one].take(rows[owners == one] - starts[one]) for one in np.unique(owners)]
    order = np.argsort(np.argsort(owners, kind="stable"))
    return pa.chunked_array(taken, column.type).combine_chunks().take(order)
