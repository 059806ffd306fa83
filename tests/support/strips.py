"""Made-up rows of the strip log, and reading the log back."""

import uuid
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq

from coview.storage.strips.log import STRIPS


def strips_of(*rows, count=None):
    """Each row is a dict of columns. `count` makes that many plain ones instead."""
    filled = [
        {"request_id": uuid.uuid4().hex, "served_at": datetime.now(UTC)} | row
        for row in (rows or [{}] * count)
    ]
    return pa.Table.from_pylist(filled, STRIPS)


def logged(place, column="request_id"):
    days = [place / day for day in place.names() if day.startswith("day=")]
    files = [day.read(name) for day in days for name in day.names() if name.endswith(".parquet")]
    tables = [pq.read_table(pa.BufferReader(file)) for file in files]
    return [value for table in tables for value in table[column].to_pylist()]
