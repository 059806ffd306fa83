"""With no --as-of, a table dates from the moment when coview first read its content."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.export import Export
from coview.core.chunked import rows_in
from coview.core.ledger.runs import hashes_of
from coview.core.parts import Array


def with_first_reads(export: Export, served: Export | None) -> Export:
    """Give an export the served one's time for each table that has not changed.

    Otherwise a build from the same files would look newer than every event, and overrule them.
    Only the listings that both exports have are compared.
    """
    if served is None or export.as_of:
        return export
    places = rows_in(served.listings["listing_id"], export.listings["listing_id"])
    old_rows = np.flatnonzero(places >= 0)
    new_rows = places[old_rows]
    unchanged = []
    old, new = served.calendar, export.calendar
    if old and new and old.span == new.span:
        closures = zip(_closures(served, old_rows), _closures(export, new_rows), strict=True)
        unchanged += ["calendar"] if all(np.array_equal(*pair) for pair in closures) else []
    if served.blocks is not None and export.blocks is not None:
        before, after = _blocks_of(served.blocks, old_rows), _blocks_of(export.blocks, new_rows)
        unchanged += ["blocks"] if before.equals(after) else []
    return replace(export, first_read={table: served.moment_of(table) for table in unchanged})


def _closures(export: Export, rows: Array) -> Iterator[Array]:
    """All that a calendar has to close the dates of some rows with."""
    for dates in export.calendar, export.closed_to_arrival, export.closed_to_departure:
        yield dates.open[rows] if dates else rows[:0]
    if export.calendar:
        yield hashes_of(export.units_left, len(export.listings), export.calendar.span)[rows]


def _blocks_of(blocks: pa.Table, rows: Array) -> pa.Table:
    """The blocks of some rows, in an order that depends on their content alone."""
    places = pc.index_in(blocks["row"], pa.array(rows, pa.int32()))
    compared = blocks.drop_columns(["row", "kind"]).append_column("place", places)
    return compared.filter(places.is_valid()).sort_by(
        [("place", "ascending"), ("block_id", "ascending")]
    )
