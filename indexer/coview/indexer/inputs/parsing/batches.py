"""Parses like files together, since DuckDB takes longer to plan a query than to read a small file.

Each file's cells are first copied to Parquet as they are. That also lets every core parse a text
file, which only one can split into cells.
"""

from dataclasses import replace
from pathlib import Path

import duckdb

from coview.core.errors import InputError
from coview.indexer.inputs.findings import SAMPLES, Effect, Finding, Sample, TableReport
from coview.indexer.inputs.parsing.layouts import FileLayout
from coview.indexer.inputs.parsing.query import UNUSUAL_SPELLING, StagingQuery
from coview.indexer.inputs.parsing.staged import RECORD_BITS, Staged
from coview.indexer.inputs.parsing.values import AMBIGUITIES
from coview.indexer.inputs.workspace import Connection, Workspace, literal, literals

# A batch is parsed once it has this many rows. A Parquet file with as many is not copied.
_BATCH_ROWS = 500_000
_PARQUET = """FORMAT parquet, PARQUET_VERSION v2, COMPRESSION lz4, ROW_GROUP_SIZE_BYTES '32MB',
    WRITE_BLOOM_FILTER false"""


class BatchParser:
    def __init__(self, db: Connection, workspace: Workspace, staged: Staged) -> None:
        self._db, self._workspace, self._staged = db, workspace, staged
        # The copies that wait, and the query that suits them all.
        self._copies: list[Path] = []
        self._query: StagingQuery | None = None
        self._waiting_rows = self._all_rows = 0

    def add(self, query: StagingQuery) -> None:
        """Take the newest of the staged files, which need not exist afterwards."""
        layout, first = query.layout, len(self._staged.files) - 1 << RECORD_BITS
        rows = f"(SELECT * REPLACE ({first} + _record AS _record) FROM {layout.relation})"
        if layout.records and layout.records >= _BATCH_ROWS:
            self._count(query, layout.records)
            self._parse(replace(query, layout=replace(layout, relation=rows)))
            return
        cells = {name: cell._replace(sql=f"{name}_raw") for name, cell in query.cells.items()}
        copied = FileLayout("", [], "_overfull", "_unclosed", header_row=min(layout.header_row, 1))
        if (over_copy := replace(query, layout=copied, cells=cells)) != self._query:
            self.flush()
            self._query = over_copy
        copy, most = self._workspace.new_file(".parquet"), query.table.most_rows
        raw = ", ".join(f"{cell.sql} AS {name}_raw" for name, cell in query.cells.items())
        # A text file does not say how long it is, so it is read to one row past the limit.
        ((count,),) = self._db.execute(f"""
            COPY (
                SELECT _record, {layout.misshapen} AS _overfull,
                    {layout.unclosed_quote} AS _unclosed, {raw}
                FROM {rows} {f"LIMIT {most - self._all_rows + 1}" if most else ""}
            ) TO {literal(copy)} ({_PARQUET})
        """).fetchall()
        self._count(query, count)
        self._copies.append(copy)
        self._waiting_rows += count
        if self._waiting_rows >= _BATCH_ROWS:
            self.flush()

    def flush(self) -> None:
        copies, self._copies, self._waiting_rows = self._copies, [], 0
        if not (copies and self._query):
            return
        # Each file has its own way to write dates and numbers, where a value leaves that open.
        if not self._parse(_over(self._query, copies), may_settle=len(copies) == 1):
            for copy in copies:
                self._parse(_over(self._query, [copy]))
        for copy in copies:
            copy.unlink()

    def _count(self, query: StagingQuery, rows: int) -> None:
        self._all_rows += rows
        if (most := query.table.most_rows) and self._all_rows > most:
            raise InputError(
                f"{self._staged.files[-1].file.name}: over {most:,} rows of {query.table.name} in "
                "all. Divide the markets among several stores."
            )

    def _parse(self, query: StagingQuery, may_settle: bool = True) -> bool:
        """False if a value is ambiguous, and other values may not settle it."""
        parquet = self._workspace.new_file(".parquet")
        while True:
            try:
                rows, findings = self._run(query, parquet)
            except duckdb.InvalidInputException as error:
                if not query.usual_only or UNUSUAL_SPELLING not in str(error):
                    raise
                query = replace(query, usual_only=False)
                continue
            if not findings or findings[0].effect != Effect.UNCLEAR:
                break
            if not may_settle:
                return False
            # Rare, so the file is read again rather than surveyed beforehand every time.
            query = self._settled(query, findings[0])
        if refused := [finding for finding in findings if finding.effect == Effect.REFUSED]:
            raise InputError("\n".join(finding.explain() for finding in refused))
        self._staged.parquets.append(parquet)
        self._staged.report.include(TableReport(query.table.name, rows=rows, findings=findings))
        return True

    def _run(self, query: StagingQuery, parquet: Path) -> tuple[int, list[Finding]]:
        """Write the rows. Returns how many are not empty, and their faults, worst first."""
        copy = f"COPY ({query.rows()}) TO {literal(parquet)} ({_PARQUET})"
        ((rows,),) = self._db.execute(copy).fetchall()
        groups = self._db.execute(f"""
            SELECT _faults, count(*), min_by((position, _raw_cells), position, {SAMPLES})
            FROM read_parquet({literal(parquet)}, hive_partitioning = false)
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
                samples = [self._sample(query, check.column, *row) for row in first]
                findings.append(
                    Finding(check.effect, check.column, check.problem, check.remedy, count, samples)
                )
        return rows, findings

    def _sample(
        self, query: StagingQuery, column: str | None, position: int, cells: list[str | None]
    ) -> Sample:
        place = self._staged.locate(position)
        if column is None or column not in query.cells:
            return place._replace(column=column)
        value = cells[list(query.cells).index(column)]
        return place._replace(column=query.cells[column].header, value=value)

    def _settled(self, query: StagingQuery, unclear: Finding) -> StagingQuery:
        """With the format that the file's clear values show, if they agree."""
        ambiguity = next(each for each in AMBIGUITIES if each.problem == unclear.problem)
        own, others = (
            set(shown) - {None} for shown in self._db.sql(query.evidence(ambiguity)).fetchall()[0]
        )
        answers = own or others or {ambiguity.default}
        if len(answers) > 1 or None in answers:
            raise InputError(unclear.explain())
        return replace(query, settled={**query.settled, ambiguity.setting: answers.pop()})


def _over(query: StagingQuery, copies: list[Path]) -> StagingQuery:
    relation = f"read_parquet({literals(copies)}, hive_partitioning = false, can_have_nan = true)"
    return replace(query, layout=replace(query.layout, relation=relation))
