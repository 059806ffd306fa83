"""Reads each file once into typed Parquet in the workspace, and accounts for every row."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import resources
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from coview.core.errors import InputError
from coview.indexer.inputs.findings import SAMPLES, Effect, Finding, Sample, TableReport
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
from coview.indexer.inputs.parsing.query import UNUSUAL_SPELLING, StagingQuery
from coview.indexer.inputs.parsing.tables import InputTable, MissingColumnError
from coview.indexer.inputs.parsing.transforms import transform
from coview.indexer.inputs.parsing.values import AMBIGUITIES, AmbiguousFormat
from coview.indexer.inputs.settings import Source
from coview.indexer.inputs.workspace import Workspace, literal, literals

Progress = Callable[[str], object]
# A position is the file's number, then the record's in these low bits.
RECORD_BITS = 40
_BATCH_ROWS = 100_000
_FILES_SAMPLED = 4
# A table as it applies to one file, whose settings and headers may change it.
Adapt = Callable[[Source, File, FileLayout], InputTable]


class StagedFile(NamedTuple):
    file: File
    source: Source
    layout: FileLayout
    parquet: Path
    # The table's columns that the file has, or that a setting gives.
    columns: frozenset[str] = frozenset()


@dataclass
class Staged:
    report: TableReport
    files: list[StagedFile] = field(default_factory=list)
    # Some values of each column of the listings that was not used.
    unused_samples: dict[str, list[str]] = field(default_factory=dict)

    @property
    def every_row(self) -> str:
        paths = literals(staged.parquet for staged in self.files)
        return f"read_parquet({paths}, union_by_name = true, hive_partitioning = false)"

    @property
    def rows(self) -> str:
        """SQL for the rows that were kept."""
        return f"(SELECT * EXCLUDE (_faults, _kept, _raw_cells) FROM {self.every_row} WHERE _kept)"

    def has(self, column: str) -> bool:
        return any(column in file.columns for file in self.files)

    def lacking(self, column: str) -> str:
        """SQL: a row is from a file that lacks this column."""
        numbers = [n for n, file in enumerate(self.files) if column not in file.columns]
        return f"list_contains({numbers}::BIGINT[], position >> {RECORD_BITS})"

    def locate(self, position: int) -> Sample:
        number, record = divmod(position, 1 << RECORD_BITS)
        return Sample(self.files[number].file.name, self.files[number].layout.row_of(record))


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
        for source, file in self._files(table, staged.report.notes):
            self.progress(f"Reading {table.name} from {file.name}")
            with local_copy(file, source.encoding, self.workspace.folder) as path:
                try:
                    layout = self._layout(table, source, file, path)
                    target = StagedFile(file, source, layout, self.workspace.new_file(".parquet"))
                    self._stage_file(
                        adapt(source, file, layout) if adapt else table, target, staged
                    )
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
            files = [file for _, file in pairs]
            if table.name in source.transforms:
                self.progress(f"Transforming {table.name}")
                files = [transform(self.workspace, table, source, files)]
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

    def _stage_file(self, table: InputTable, target: StagedFile, staged: Staged) -> None:
        file, source, layout, *_ = target
        cells = table.match(layout, source, file)
        mark = source.decimal_mark or layout.decimal_mark
        query = StagingQuery(
            table, layout, cells, {"date_order": source.date_order, "decimal_mark": mark}
        )
        while True:
            try:
                rows, findings = self._run(query, target, staged)
            except duckdb.InvalidInputException as error:
                if not query.usual_only or UNUSUAL_SPELLING not in str(error):
                    raise
                query = replace(query, usual_only=False)
                continue
            if not findings or findings[0].effect != Effect.UNCLEAR:
                break
            # Rare, so the file is read again rather than surveyed beforehand every time.
            ambiguity = next(
                ambiguity for ambiguity in AMBIGUITIES if ambiguity.problem == findings[0].problem
            )
            answer = self._settle(query, ambiguity, findings[0])
            query = replace(query, settled={**query.settled, ambiguity.setting: answer})
        if refused := [finding for finding in findings if finding.effect == Effect.REFUSED]:
            raise InputError("\n".join(finding.explain() for finding in refused))

        used = {header_key(cell.header) for cell in cells.values()}
        unused = [
            cell for cell in layout.cells if cell.header and header_key(cell.header) not in used
        ]
        if table.name == "listings" and unused and len(staged.files) < _FILES_SAMPLED:
            for cell, sample in zip(unused, sample_cells(self.db, layout, unused), strict=True):
                staged.unused_samples.setdefault(cell.header, []).extend(sample)
        headers = [cell.header for cell in unused]
        given = (column.name for column in table.columns if column.given)
        staged.files.append(target._replace(columns=frozenset({*cells, *given})))
        staged.report.include(
            TableReport(table.name, [file.name], rows, 0, findings, headers, list(cells))
        )

    def _run(
        self, query: StagingQuery, target: StagedFile, staged: Staged
    ) -> tuple[int, list[Finding]]:
        """Write the file's rows. Returns how many are not empty, and their faults, worst first."""
        parquet, most = literal(target.parquet), query.table.most_rows
        before = staged.report.rows
        _refuse_too_many(query.table, target.file, before + (query.layout.records or 0))
        # A text file does not say how long it is, so it is read to one row past the limit.
        limit = "" if most is None else f"LIMIT {most - before + 1}"
        ((rows,),) = self.db.execute(f"""
            COPY ({query.rows(len(staged.files) << RECORD_BITS)} {limit}) TO {parquet}
            (FORMAT parquet, COMPRESSION lz4, ROW_GROUP_SIZE_BYTES '32MB', WRITE_BLOOM_FILTER false)
        """).fetchall()
        _refuse_too_many(query.table, target.file, before + rows)
        groups = self.db.execute(f"""
            SELECT _faults, count(*), min_by((position, _raw_cells), position, {SAMPLES})
            FROM read_parquet({parquet}, hive_partitioning = false)
            WHERE _faults IS NOT NULL GROUP BY _faults
        """).fetchall()
        findings = []
        for number, check in enumerate(query.checks):
            failed = [group for group in groups if number in query.counted(group[0])]
            count = sum(count for _, count, _ in failed)
            if check.effect == Effect.EMPTY:
                rows -= count
            elif count:
                first = sorted(row for *_, some in failed for row in some)[:SAMPLES]
                samples = [_sample(query, target.file, check.column, *row) for row in first]
                findings.append(
                    Finding(check.effect, check.column, check.problem, check.remedy, count, samples)
                )
        return rows, findings

    def _settle(self, query: StagingQuery, ambiguity: AmbiguousFormat, unclear: Finding) -> str:
        """What the file's clear values show, if they agree."""
        own, others = (
            set(shown) - {None} for shown in self.db.sql(query.evidence(ambiguity)).fetchall()[0]
        )
        answers = own or others or {ambiguity.default}
        if len(answers) > 1 or None in answers:
            raise InputError(unclear.explain())
        return str(answers.pop())


def _refuse_too_many(table: InputTable, file: File, rows: int) -> None:
    if table.most_rows is not None and rows > table.most_rows:
        raise InputError(
            f"{file.name}: over {table.most_rows:,} rows of {table.name} in all. "
            "Divide the markets among several stores."
        )


def _sample(
    query: StagingQuery, file: File, column: str | None, position: int, shown: list[str | None]
) -> Sample:
    row = query.layout.row_of(position % (1 << RECORD_BITS))
    if column is None or column not in query.cells:
        return Sample(file.name, row, column)
    return Sample(
        file.name, row, query.cells[column].header, shown[list(query.cells).index(column)]
    )


def _explain(error: duckdb.Error, file: File, source: Source) -> str:
    text = str(error)
    if "encoding found in Parquet" in text:
        return f"{file.name}: a column holds bytes that are not text. Export it as text, or as hex."
    if re.search("(?i)invalid unicode|utf-?8", text.partition("Possible")[0]):
        return not_in_encoding(file.name, source.encoding)
    if "line size" in text:
        return row_too_long(file.name)
    return f"{file.name}: cannot be read. Export it again. {text.splitlines()[0][:300]}"
