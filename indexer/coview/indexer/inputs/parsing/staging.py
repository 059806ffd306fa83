"""Reads each file once into typed Parquet in the workspace, and accounts for every row."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib import resources
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from coview.core.errors import InputError
from coview.indexer.inputs.findings import TableReport
from coview.indexer.inputs.parsing.batches import BatchParser
from coview.indexer.inputs.parsing.files import File, find_files, local_copy, not_in_encoding
from coview.indexer.inputs.parsing.folders import folder_keys
from coview.indexer.inputs.parsing.layouts import (
    MAX_COLUMNS,
    EmptyFileError,
    FileColumn,
    FileLayout,
    find_layout,
    header_key,
    row_too_long,
    sample_cells,
)
from coview.indexer.inputs.parsing.nested import nested_cells, nested_headers
from coview.indexer.inputs.parsing.query import StagingQuery
from coview.indexer.inputs.parsing.staged import Staged, StagedFile
from coview.indexer.inputs.parsing.tables import InputTable, MissingColumnError
from coview.indexer.inputs.parsing.transforms import transform
from coview.indexer.inputs.settings import Source
from coview.indexer.inputs.workspace import Workspace, literal

Progress = Callable[[str], object]
_BATCH_ROWS = 100_000
_FILES_SAMPLED = 4
# A table as it applies to one file, whose settings and headers may change it.
Adapt = Callable[[Source, File, FileLayout], InputTable]


def files_of(
    sources: Sequence[Source],
    table: str,
    results: Sequence[File] = (),
    notes: list[str] | None = None,
) -> Iterator[tuple[Source, File]]:
    """A source may name one of `results`, which are those of queries, in place of a pattern."""
    named, seen = {file.name: file for file in results}, set()
    for source in sources:
        for pattern in getattr(source, table):
            if pattern in named:
                yield source, named[pattern]
                continue
            for file in find_files(pattern, notes):
                # Overlapping globs must not count a log twice.
                if (url := file.system.unstrip_protocol(file.path)) not in seen:
                    seen.add(url)
                    yield source, file


class Stager:
    def __init__(
        self,
        workspace: Workspace,
        sources: Sequence[Source],
        progress: Progress,
        share: Sequence[tuple[Source, File]] = (),
        results: Sequence[File] = (),
    ) -> None:
        """With a `share`, it reads only those files, and leaves the whole table to be judged."""
        self.workspace, self.sources, self.progress = workspace, sources, progress
        self.share, self._results = share, results
        self.db = workspace.connect()
        self.db.execute(resources.files(__package__).joinpath("spelling.sql").read_text("utf-8"))
        # Files are streamed past the listings' ids. DuckDB cannot know a text file's length, and
        # might otherwise hold the file in memory instead.
        self.db.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")

    def know_listings(
        self,
        listing_ids: pa.Array | pa.ChunkedArray,
        zones: pa.ChunkedArray | None = None,
        currencies: pa.ChunkedArray | None = None,
    ) -> None:
        count = len(listing_ids)
        columns = {"listing_id": listing_ids, "row": np.arange(count, dtype=np.int32)}
        for name, column in ("_zone", zones), ("_currency", currencies):
            columns[name] = pa.nulls(count, pa.string()) if column is None else column
        self.db.register("listing_ids", pa.table(columns))

    def stage(self, table: InputTable, adapt: Adapt | None = None) -> Staged | None:
        """The table from every source, or None if no source has it."""
        staged, empty = Staged(TableReport(table.name)), None
        files = list(self._files(table, staged.report.notes))
        parser = BatchParser(self.db, self.workspace, staged)
        for source, file in files:
            self.progress(f"Reading {table.name} from {file.name}")
            with local_copy(file, source.encoding, self.workspace.folder) as path:
                try:
                    layout = self._layout(table, source, file, path)
                    adapted = adapt(source, file, layout) if adapt else table
                    parser.add(self._admit(adapted, source, file, layout, staged))
                    if file is files[-1][1]:
                        # While the file is at hand, since messages count its empty lines.
                        parser.flush()
                except MissingColumnError as error:
                    advice = error.advice(table.name, layout.cells, nested_headers(self.db, layout))
                    raise InputError(f"{file.name}: {advice}") from None
                except EmptyFileError as error:
                    # A quiet hour leaves an empty file in a log. Elsewhere, it is a failed export.
                    if not table.is_log:
                        raise
                    empty = error
                except duckdb.OutOfMemoryException:
                    raise
                except duckdb.Error as error:
                    raise InputError(_explain(error, file, source)) from None
        parser.flush()
        if not self.share:
            if empty and not staged.files:
                raise empty
            staged.report.refuse_if_unsound()
        return staged if staged.files else None

    def collect(
        self,
        sql: str,
        schema: pa.Schema,
        finish: Callable[[pa.RecordBatch], pa.RecordBatch] = lambda batch: batch,
    ) -> pa.Table:
        """A query's result, kept on disk. `finish` may change each batch."""
        batches = map(finish, self.db.sql(sql).to_arrow_reader(_BATCH_ROWS))
        return self.workspace.keep(
            (batch.rename_columns(schema.names).cast(schema) for batch in batches), schema
        )

    def _files(self, table: InputTable, notes: list[str]) -> Iterator[tuple[Source, File]]:
        """The files of a source that has a transform are replaced by its result."""
        found = self.share or files_of(self.sources, table.name, self._results, notes)
        for source, pairs in groupby(found, itemgetter(0)):
            files: Sequence[File] = [file for _, file in pairs]
            if table.name in source.transforms:
                self.progress(f"Transforming {table.name}")
                files = transform(self.workspace, table, source, files, notes)
            yield from ((source, file) for file in files)

    def _layout(self, table: InputTable, source: Source, file: File, path: Path) -> FileLayout:
        """The file's own columns, the fields inside them that are mapped, and its folders' keys."""
        mapping = source.columns.get(table.name, {})
        layout = find_layout(self.db, path, file.name, table.known_headers(mapping))
        if len(layout.cells) > MAX_COLUMNS:
            raise InputError(f"{file.name}: over {MAX_COLUMNS} columns. Remove some.")
        keys = [
            FileColumn(key, literal(text or ""), is_folder_key=True)
            for key, text in folder_keys(file.path).items()
            if not file.result
        ]
        nested = nested_cells(self.db, layout, table.named_headers(mapping))
        return replace(layout, cells=[*layout.cells, *nested, *keys])

    def _admit(
        self, table: InputTable, source: Source, file: File, layout: FileLayout, staged: Staged
    ) -> StagingQuery:
        """Note a file and its columns. Returns the query that would parse it."""
        cells = table.match(layout, source, file)
        used = {header_key(cell.header) for cell in cells.values()}
        unused = [
            cell for cell in layout.cells if cell.header and header_key(cell.header) not in used
        ]
        if table.name == "listings" and unused and len(staged.files) < _FILES_SAMPLED:
            for cell, sample in zip(unused, sample_cells(self.db, layout, unused), strict=True):
                staged.unused_samples.setdefault(cell.header, []).extend(sample)
        headers = [cell.header for cell in unused]
        given = (column.name for column in table.columns if column.given)
        staged.files.append(StagedFile(file, source, layout, frozenset({*cells, *given})))
        staged.report.include(
            TableReport(table.name, [file.name], unused_columns=headers, columns=list(cells))
        )
        mark = source.decimal_mark or layout.decimal_mark
        formats = {"date_order": source.date_order, "decimal_mark": mark}
        return StagingQuery(table, layout, cells, formats)


def _explain(error: duckdb.Error, file: File, source: Source) -> str:
    text = str(error)
    if "encoding found in Parquet" in text:
        return f"{file.name}: a column holds bytes that are not text. Export it as text, or as hex."
    if re.search("(?i)invalid unicode|utf-?8", text.partition("Possible")[0]):
        return not_in_encoding(file.name, source.encoding)
    if "line size" in text:
        return row_too_long(file.name)
    return f"{file.name}: cannot be read. Export it again. {text.splitlines()[0][:300]}"
