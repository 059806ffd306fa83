"""Writing many strips to one Parquet or CSV file."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from coview.core.errors import InputError
from coview.storage.locations import draft_in

_TABLES_IN_A_ROW_GROUP = 40
# A spreadsheet would run such a cell as a formula, unless it is a plain number.
_FORMULA, _NUMBER = r"^[=+\-@\t\r]", r"^[+-]?\d+(\.\d+)?$"


def write_strips(tables: Iterator[pa.Table], path: Path) -> int:
    """Replaces an earlier file of strips whole, and no other file. Returns how many rows it has."""
    is_csv = path.suffix.lower() == ".csv"
    if not is_csv and path.suffix.lower() != ".parquet":
        raise InputError("--out must end in .parquet or .csv")
    if path.exists() and not _holds_strips(path, is_csv):
        raise InputError(f"{path} exists and is not a file of strips; choose another --out.")
    tables = map(_for_csv, tables) if is_csv else tables
    first, rows = next(tables), 0
    tables = chain([first], tables)
    with draft_in(path.parent) as draft:
        with (csv.CSVWriter if is_csv else pq.ParquetWriter)(draft, first.schema) as writer:
            while some := list(islice(tables, _TABLES_IN_A_ROW_GROUP)):
                writer.write_table(pa.concat_tables(some))
                rows += sum(map(len, some))
        draft.replace(path)
    return rows


def _for_csv(table: pa.Table) -> pa.Table:
    columns = []
    for column in table.columns:
        if pa.types.is_list(column.type):
            column = pc.binary_join(column, ";")
        if column.type == pa.string():
            is_formula = pc.and_not(
                pc.match_substring_regex(column, _FORMULA),
                pc.match_substring_regex(column, _NUMBER),
            )
            column = pc.if_else(is_formula, pc.binary_join_element_wise("'", column, ""), column)
        columns.append(column)
    return pa.table(columns, table.column_names)


def _holds_strips(path: Path, is_csv: bool) -> bool:
    """An empty file counts, as `mktemp` leaves one."""
    with suppress(OSError, pa.ArrowInvalid), path.open("rb") as file:
        if not path.stat().st_size:
            return True
        if is_csv:
            return file.readline(100).startswith(b'"anchor_id","slot",')
        return bool(pq.read_schema(file).names[:2] == ["anchor_id", "slot"])
    return False
