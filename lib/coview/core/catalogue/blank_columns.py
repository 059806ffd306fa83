"""Columns with no value, which an export neither stores nor spends memory on."""

import numpy as np
import pyarrow as pa


def without_blank(table: pa.Table, names: list[str]) -> pa.Table:
    """Drops those of `names` that have no value."""
    return table.drop_columns([name for name in names if table[name].null_count == len(table)])


def with_blank(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The columns of `schema`, null where the table lacks them."""
    rows, given = len(table), table.column_names
    # The system gives zeroed pages no memory until they are written to.
    zeros = pa.py_buffer(np.zeros(rows + 1, np.int64))
    columns = [
        table[field.name] if field.name in given else _nulls(field.type, rows, zeros)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def _nulls(kind: pa.DataType, rows: int, zeros: pa.Buffer) -> pa.Array:
    children = [pa.array([], kind.value_type)] if pa.types.is_list(kind) else None
    return pa.Array.from_buffers(kind, rows, [zeros] * kind.num_buffers, rows, children=children)
