"""What a session has viewed, gathered from whichever markets it lies in."""

from typing import NamedTuple

import numpy as np

from coview.core.index.columns import Columns
from coview.core.index.coviews import place_of
from coview.core.index.ids import MISSING
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.parts import Array


class AllLines(NamedTuple):
    """The lines of every market, as they were joined."""

    lines: Array
    # For each market: its first row in the export, and in `lines`.
    firsts: Array
    starts: Array


@kernel()
def gather(columns: Columns, everything: AllLines, export_rows: Array) -> tuple[Array, Array]:
    """Each listing's row in this market or MISSING, and its line, which is zero if unknown."""
    rows = np.empty(len(export_rows), np.int32)
    lines = np.zeros((len(rows), columns.lines.shape[1]), np.int8)
    for place in range(len(rows)):
        row = export_rows[place] - columns.first
        rows[place] = row if 0 <= row < columns.exported else MISSING
        prefetch(columns.lines, rows[place])
    for place, export_row in enumerate(export_rows):
        source, row = columns.lines, np.int64(rows[place])
        if export_row == MISSING:
            continue
        if row == MISSING:
            market = place_of(everything.firsts, export_row)
            source = everything.lines
            row = everything.starts[market] + export_row - everything.firsts[market]
        for byte in range(lines.shape[1]):
            lines[place, byte] = source[row, byte]
    return rows, lines
