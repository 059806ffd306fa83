"""What a table must hold, and which of a file's columns hold it."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from coview.core.errors import InputError
from coview.indexer.inputs.findings import Effect
from coview.indexer.inputs.parsing.layouts import Cell, header_key
from coview.indexer.inputs.parsing.values import Value
from coview.indexer.inputs.settings import TableName


class Column(NamedTuple):
    name: str
    value: Value
    required: bool = False
    # Other headers, for a file that has none by this name.
    aliases: tuple[str, ...] = ()
    # The value of every row, whatever the file says.
    given: str | None = None


class Check(NamedTuple):
    """A fault that a row can have. `when` is SQL over the columns and their `<name>_cell`."""

    effect: Effect
    column: str | None
    when: str
    problem: str
    remedy: str = ""


@dataclass(frozen=True)
class Table:
    name: TableName
    columns: Sequence[Column]
    # SQL for what is kept of each row. `row` is the listing's, in every table but the listings.
    select: str
    malformed: Effect = Effect.MALFORMED
    checks: Sequence[Check] = ()
    # Of all its files together.
    most_rows: int | None = None

    def known_headers(self, mapping: Mapping[str, str]) -> set[str]:
        names = (name for column in self.columns for name in (column.name, *column.aliases))
        return {header_key(name) for name in (*names, *mapping.values())}

    def match(
        self, cells: Sequence[Cell], mapping: Mapping[str, str], file: str
    ) -> dict[str, Cell]:
        """The file's cell for each column that it has. `mapping` holds the user's own headers."""
        names = [column.name for column in self.columns]
        if strange := sorted(mapping.keys() - set(names)):
            raise InputError(
                f"columns.{self.name}: {strange[0]!r} is no column of the {self.name}. Write "
                f'ours = "yours", where ours is one of {", ".join(names)}.'
            )
        taken = {header_key(header) for header in mapping.values()}
        matched = {}
        for name, _, required, aliases, _ in self.columns:
            headers = [header for header in (name, *aliases) if header_key(header) not in taken]
            if name in mapping:
                headers.insert(0, mapping[name])
            if cell := _find(cells, headers, file):
                matched[name] = cell
            elif required or name in mapping:
                raise InputError(self.lacks(mapping.get(name, name), name, cells, file))
        return matched

    def lacks(self, header: str, name: str, cells: Sequence[Cell], file: str) -> str:
        headers = [cell.header[:40] for cell in cells]
        guess = next(iter(difflib.get_close_matches(header, headers, 1)), "your header")
        flag = f"pass --{name} to set it for every row, " if name == "market" else ""
        return (
            f"{file}: no column {header!r} among {', '.join(map(repr, headers[:12]))}"
            f"{', ...' * (len(headers) > 12)}. Add it, {flag}or map it in coview.toml: "
            f'columns.{self.name}.{name} = "{guess}".'
        )


def _find(cells: Sequence[Cell], headers: Sequence[str], file: str) -> Cell | None:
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
