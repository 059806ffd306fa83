"""A table whose files have been read into typed Parquet in the workspace."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from coview.indexer.inputs.findings import Sample, TableReport
from coview.indexer.inputs.parsing.files import File
from coview.indexer.inputs.parsing.layouts import FileLayout
from coview.indexer.inputs.settings import Source
from coview.indexer.inputs.workspace import literals

# A position is the file's number, then the record's in these low bits.
RECORD_BITS = 40


class StagedFile(NamedTuple):
    file: File
    source: Source
    layout: FileLayout
    # The table's columns that the file has, or that a setting gives.
    columns: frozenset[str]


@dataclass
class Staged:
    report: TableReport
    files: list[StagedFile] = field(default_factory=list)
    parquets: list[Path] = field(default_factory=list)
    # Some values of each column of the listings that was not used.
    unused_samples: dict[str, list[str]] = field(default_factory=dict)

    @property
    def every_row(self) -> str:
        paths = literals(self.parquets)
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
