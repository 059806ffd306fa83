"""What a table must hold, and which of a file's columns hold it."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from coview.core.errors import InputError
from coview.indexer.inputs.findings import Effect
from coview.indexer.inputs.parsing.files import File
from coview.indexer.inputs.parsing.layouts import FileColumn, FileLayout, header_key
from coview.indexer.inputs.parsing.values import ValueReader
from coview.indexer.inputs.settings import Source, TableName


class InputColumn(NamedTuple):
    name: str
    value: ValueReader
    required: bool = False
    # Other headers, for a file that has none by this name.
    aliases: tuple[str, ...] = ()
    # The value of every row, whatever the file says.
    given: str | None = None
    # For messages: what follows from a value that cannot be read.
    if_unreadable: str = ""
    # The one header that the user named for it, in place of its name and aliases.
    header: str | None = None


class RowCheck(NamedTuple):
    """A fault that a row can have. `when` is SQL over the columns and their `<name>_cell`."""

    effect: Effect
    column: str | None
    when: str
    problem: str
    remedy: str = ""


class MissingColumnError(InputError):
    """A file lacks a column. The stager adds the advice, since it can look into the file."""

    def __init__(self, column: InputColumn, header: str, why: str = "") -> None:
        self.column, self.header, self.why = column, header, why

    def advice(self, table: str, cells: Sequence[FileColumn], nested: Sequence[str]) -> str:
        name = self.column.name
        structures = {path.partition(".")[0] for path in nested}
        headers = [cell.header[:40] for cell in cells if cell.header not in structures]
        headers = list(dict.fromkeys([*headers, *nested]))
        endings = {header_key(each) for each in (name, *self.column.aliases)}
        guesses = [path for path in nested if header_key(path.rpartition(".")[2]) in endings]
        guesses += [*difflib.get_close_matches(self.header, headers, 1), "your header"]
        flag = f"pass --{name} to set it for every row, " if name == "market" else ""
        return (
            f"no column {self.header!r} among {', '.join(map(repr, headers[:12]))}"
            f"{', ...' * (len(headers) > 12)}. Add it, {flag}or map it in coview.toml: "
            f'columns.{table}.{name} = "{guesses[0]}". {self.why}'
        ).strip()


@dataclass(frozen=True)
class InputTable:
    name: TableName
    columns: Sequence[InputColumn]
    # SQL for what is kept of each row. `row` is the listing's, in every table but the listings.
    select: str
    malformed: Effect = Effect.MALFORMED
    checks: Sequence[RowCheck] = ()
    # Of all its files together.
    most_rows: int | None = None
    # The columns that name a night. An instant in them is read in the listing's time zone.
    stay_dates: tuple[str, ...] = ()
    # SQL for the currency of a row's amounts.
    currency: str = "_currency"
    # Whether to look for a listing whose id has lost its leading zeros or its case.
    matches_loosely: bool = False
    # A column and SQL for one of its values. Such rows are not wanted, and are not parsed.
    unwanted: tuple[str, str] | None = None

    @property
    def is_log(self) -> bool:
        """A log may have empty files, and a few bad rows in it open no night."""
        return self.name in ("interactions", "reviews")

    def known_headers(self, mapping: Mapping[str, str]) -> set[str]:
        names = (name for column in self.columns for name in (column.name, *column.aliases))
        return {header_key(name) for name in (*names, *self.named_headers(mapping))}

    def named_headers(self, mapping: Mapping[str, str]) -> list[str]:
        """Those that the user named in the settings."""
        return [*mapping.values(), *(column.header for column in self.columns if column.header)]

    def match(self, layout: FileLayout, source: Source, file: File) -> dict[str, FileColumn]:
        """The file's own column for each of the table's that it has."""
        mapping = source.columns.get(self.name, {})
        names = [column.name for column in self.columns if not column.header]
        if strange := sorted(mapping.keys() - set(names)):
            raise InputError(
                f"columns.{self.name}: {strange[0]!r} is no column of the {self.name}. Write "
                f'ours = "yours", where ours is one of {", ".join(names)}.'
            )
        matched = {}
        for column in self.columns:
            if cell := self.find(column.name, layout, source, file):
                matched[column.name] = cell
            elif column.required or column.name in mapping:
                raise MissingColumnError(column, mapping.get(column.name, column.name))
        return matched

    def column(self, name: str) -> InputColumn:
        return next(column for column in self.columns if column.name == name)

    def find(self, name: str, layout: FileLayout, source: Source, file: File) -> FileColumn | None:
        """A header that the user mapped comes first. A folder's key never replaces a column."""
        column, mapping = self.column(name), source.columns.get(self.name, {})
        taken = {header_key(header) for header in mapping.values()}
        mapped = [mapping[name]] if name in mapping else []
        usual = [each for each in (name, *column.aliases) if header_key(each) not in taken]
        own = [cell for cell in layout.cells if not cell.is_folder_key]
        keys = [cell for cell in layout.cells if cell.is_folder_key]
        for headers, cells in product(
            (mapped, [column.header] if column.header else usual), (own, keys)
        ):
            if cell := _find(cells, headers, file.name):
                return cell
        return None


def are_read(columns: Iterable[str]) -> str:
    """SQL: each of these columns is blank, or could be read."""
    return " AND ".join(f"({name} IS NOT NULL OR {name}_cell IS NULL)" for name in columns)


def _find(cells: Sequence[FileColumn], headers: Sequence[str], file: str) -> FileColumn | None:
    for header in headers:
        alike = [cell for cell in cells if header_key(cell.header) == header_key(header)]
        found = [cell for cell in alike if cell.header == header] or alike
        if len(found) > 1:
            raise InputError(
                f"{file}: the columns {found[0].header!r} and {found[1].header!r} could both be "
                f"{header}. Rename or remove one."
            )
        if found:
            return found[0]
    return None
