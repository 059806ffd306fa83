"""Runs the user's DuckDB SQL over a table's files, which it knows as `input`."""

import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import duckdb

from coview.core.errors import InputError
from coview.indexer.inputs.findings import MAX_MALFORMED_SHARE
from coview.indexer.inputs.parsing.files import File, is_gzipped, local_copy
from coview.indexer.inputs.parsing.folders import folder_keys
from coview.indexer.inputs.parsing.layouts import (
    EmptyFileError,
    file_format,
    find_layout,
    header_key,
)
from coview.indexer.inputs.parsing.tables import InputTable
from coview.indexer.inputs.settings import Source
from coview.indexer.inputs.workspace import Connection, Workspace, literal, literals, quoted

# Types that DuckDB guesses from JSON's strings. They would lose a time's offset or an id's case.
_GUESSED = re.compile(r"\b(TIMESTAMP\w*( WITH TIME ZONE)?|DATE|TIME|UUID|JSON)(?=[,)\[]|$)")
# A column of CSV has the first of these types that keeps all its values as they were written.
_LOSSLESS = {
    "BIGINT": "bool_and(try_cast($v AS BIGINT)::VARCHAR IS NOT DISTINCT FROM $v)",
    # 1.250 alone may be a thousand and more, so another value must show that the point is decimal.
    "DOUBLE": r"""bool_and(regexp_full_match($v, '-?(0|[1-9]\d{0,12})(\.\d+)?'))
        AND bool_or(regexp_matches($v, '\.(\d\d?|\d{4,})$|^0\.'))""",
    "DATE": "bool_and(try_cast($v AS DATE)::VARCHAR IS NOT DISTINCT FROM $v)",
}
# Each file that DuckDB opens, with the user's file that it is a copy of.
Copies = list[tuple[Path, File]]


def transform(
    workspace: Workspace, table: InputTable, source: Source, files: Sequence[File], notes: list[str]
) -> Sequence[File]:
    """The result, as one file that is read like any other. Files that are all empty stay."""
    setting, result = f"transforms.{table.name}", workspace.new_file(".parquet")
    with workspace.connect() as db, ExitStack() as stack:
        # A log with no times is in the order of its rows.
        db.execute("SET preserve_insertion_order = true")
        try:
            groups: dict[tuple[str, bool], Copies] = defaultdict(list)
            for file in files:
                # A quiet hour leaves an empty file in a log.
                with suppress(EmptyFileError) if table.is_log else nullcontext():
                    path = stack.enter_context(local_copy(file, source.encoding, workspace.folder))
                    if (kind := file_format(path, file.name)) == "csv":
                        path = _csv_as_parquet(db, workspace, table, source, file, path, notes)
                    groups[kind, is_gzipped(path)].append((path, file))
            if not groups:
                return files
            scans = (_scan(db, *kind, copies) for kind, copies in groups.items())
            db.execute(f"CREATE VIEW input AS {' UNION ALL BY NAME '.join(scans)}")
            statements = db.extract_statements(source.transforms[table.name])
            if not statements or statements[-1].type != duckdb.StatementType.SELECT:
                raise InputError(f"{setting}: must be a SELECT from input.")
            rows = db.sql(source.transforms[table.name])
            columns = (
                f"{quoted(name)} ->> '$' AS {quoted(name)}" if kind == "JSON" else quoted(name)
                for name, kind in zip(rows.columns, map(str, rows.types), strict=True)
            )
            rows.select(", ".join(columns)).write_parquet(str(result), compression="lz4")
        except duckdb.OutOfMemoryException:
            raise
        except duckdb.Error as error:
            raise InputError(f"{setting}: {str(error)[:1000]}") from None
    return [replace(files[0], name=setting, result=result)]


def _scan(db: Connection, kind: str, gzipped: bool, copies: Copies) -> str:
    files = f"{literals(glob.escape(str(path)) for path, _ in copies)}, hive_partitioning = false"
    if kind == "json":
        files += f", compression = '{'gzip' if gzipped else 'none'}'"
        # Every line is looked at, since a field may first appear in the last.
        described = db.execute(f"""
            DESCRIBE FROM read_json({files}, union_by_name = true, sample_size = -1,
                field_appearance_threshold = 0, map_inference_threshold = -1)
        """).fetchall()
        types = (f"{literal(n)}: {literal(_GUESSED.sub('VARCHAR', t))}" for n, t, *_ in described)
        scan = f"read_json({files}, columns = {{{', '.join(types)}}})"
    else:
        scan = f"read_parquet({files}, union_by_name = true, binary_as_string = true)"
    columns = {name: quoted(name) for name in db.sql(f"FROM {scan}").columns}
    if kind == "csv":
        columns = _typed(db, scan, list(columns))
    elif kind == "parquet":
        cells = find_layout(db, copies[0][0], copies[0][1].name, ()).cells
        columns |= {cell.header: cell.sql for cell in cells}
    keys = [folder_keys(file.path) for _, file in copies]
    for key in {key for each in keys for key in each}:
        if header_key(key) not in map(header_key, columns):
            texts = literals(each.get(key) or "" for each in keys)
            columns[key] = f"nullif({texts}[file_index::BIGINT + 1], '')"
    return f"SELECT {', '.join(f'{sql} AS {quoted(n)}' for n, sql in columns.items())} FROM {scan}"


def _csv_as_parquet(
    db: Connection,
    workspace: Workspace,
    table: InputTable,
    source: Source,
    file: File,
    path: Path,
    notes: list[str],
) -> Path:
    """The cells as text, under the header that is most like the names in the SQL."""
    words = re.findall(r'"[^"]+"|\w+', source.transforms[table.name])
    layout = find_layout(db, path, file.name, {*map(header_key, words)})
    broken = f"coalesce({layout.misshapen} OR {layout.unclosed_quote}, false)"
    ((rows, faults, first),) = db.execute(f"""
        SELECT count(*), count(*) FILTER (_broken), min(_record) FILTER (_broken)
        FROM (SELECT _record, {broken} AS _broken FROM {layout.relation})
    """).fetchall()
    if faults:
        fault = (
            f"{file.name}, row {layout.row_of(first)}: has more cells than the header, or a quote "
            "that is never closed. Put quotes around text that holds the separator."
        )
        if faults > MAX_MALFORMED_SHARE * rows or not table.is_log:
            raise InputError(fault)
        notes.append(f"{fault} Such rows were skipped: {faults:,}.")
    target = workspace.new_file()
    cells = [cell for cell in layout.cells if cell.header]
    texts = ", ".join(f"nullif(trim({cell.sql}), '') AS {quoted(cell.header)}" for cell in cells)
    is_header = " AND ".join(f"{cell.sql} = {literal(cell.header)}" for cell in cells)
    db.execute(f"""
        COPY (
            SELECT {texts} FROM {layout.relation}
            WHERE NOT {broken} AND ({is_header}) IS NOT true
                AND coalesce({", ".join(cell.sql for cell in cells)}) IS NOT NULL
        ) TO {literal(target)} (FORMAT parquet, COMPRESSION lz4)
    """)
    return target


def _typed(db: Connection, scan: str, names: list[str]) -> dict[str, str]:
    """SQL for each column of text, as a number or a date where all its values are one."""
    tests = " ".join(f"WHEN {test} THEN '{kind}'" for kind, test in _LOSSLESS.items())
    choice = f"CASE WHEN count($v) = 0 THEN NULL {tests} ELSE 'VARCHAR' END"
    chosen = ", ".join(choice.replace("$v", quoted(name)) for name in names)
    (kinds,) = db.execute(f"SELECT {chosen} FROM {scan}").fetchall()
    return {
        name: f"{quoted(name)}::{kind}" if kind else "NULL"
        for name, kind in zip(names, kinds, strict=True)
    }
