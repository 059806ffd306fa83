"""The one query that turns a file's cells into a table's values and marks each row's faults."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from string import Template

from coview.indexer.inputs.findings import Effect
from coview.indexer.inputs.parsing.layouts import Cell, Layout
from coview.indexer.inputs.parsing.tables import Check, Column, Table
from coview.indexer.inputs.parsing.values import DOUBTS, ID, Doubt
from coview.indexer.inputs.workspace import literal

_SHOWN_CHARACTERS = 80


@dataclass(frozen=True)
class Query:
    table: Table
    layout: Layout
    cells: Mapping[str, Cell]
    # The answers to those doubts that have one, by setting.
    settled: Mapping[str, str | None]

    @cached_property
    def checks(self) -> list[Check]:
        """Bit `i` of a row's `_faults` is set if it fails check `i`."""
        table, layout = self.table, self.layout
        empty = " AND ".join(f"{name}_cell IS NULL" for name in self.cells)
        # Files that were joined end to end have their header again in the middle.
        header = " AND ".join(
            f"{name}_cell = {literal(cell.header)}" for name, cell in self.cells.items()
        )
        checks = [
            Check(Effect.EMPTY, None, f"NOT _misshapen AND {empty}", ""),
            Check(Effect.EMPTY, None, header if layout.header_row else "false", ""),
            Check(
                Effect.REFUSED,
                None,
                # Long prose beside few columns can look like whole rows.
                "false" if table.name == "reviews" else "_unclosed_quote",
                "has a quote that is never closed, and swallows the rows after it",
                "Close the quote, or remove it.",
            ),
            Check(
                table.malformed,
                None,
                "_misshapen",
                "has more cells than the header" if layout.header_row else "is not valid JSON",
                "Put quotes around text that holds the separator." if layout.header_row else "",
            ),
        ]
        if layout.header_row:
            totals = "listing_id_cell IN ('Total', 'TOTAL', 'Totals', 'Grand Total')"
            checks.append(Check(Effect.IGNORED, "listing_id", totals, "begins a row of totals"))
        for column in table.columns:
            if column.name in self.cells:
                checks += self._checks_of(column)
        checks += table.checks
        if table.name != "listings":
            remedy = "Check that both tables are of one export, and write their ids alike."
            problem = "is not among the listings"
            checks.append(Check(Effect.UNKNOWN, "listing_id", "row IS NULL", problem, remedy))
        return sorted(checks, key=lambda check: list(Effect).index(check.effect))

    def rows(self, first_position: int) -> str:
        """Every row, with `position`, `_faults`, `_kept` and, if it has faults, `_shown` cells."""
        columns, checks = self.table.columns, self.checks
        read = ", ".join(f"{self._read(column)} AS {column.name}_read" for column in columns)
        valid = ", ".join(f"{self._valid(column)} AS {column.name}" for column in columns)
        join = "" if self.table.name == "listings" else "LEFT JOIN listing_ids USING (listing_id)"
        faults = " + ".join(
            f"CASE WHEN {check.when} THEN {1 << bit} ELSE 0 END::BIGINT"
            for bit, check in enumerate(checks)
        )
        harmless = sum(
            1 << bit for bit, check in enumerate(checks) if check.effect == Effect.UNREADABLE
        )
        shown = ", ".join(f"left({name}_cell::VARCHAR, {_SHOWN_CHARACTERS})" for name in self.cells)
        return f"""
            SELECT {self.table.select}, {first_position} + _record AS position,
                _faults, _faults & ~{harmless}::BIGINT = 0 AS _kept,
                CASE WHEN _faults <> 0 THEN [{shown}] END AS _shown
            FROM (SELECT *, {faults} AS _faults
                FROM (SELECT *, {valid} FROM (SELECT *, {read} FROM ({self._cells()}))) {join})
        """

    def counted(self, faults: int) -> list[int]:
        """The checks that a row counts under: the worst, or each one if the row is kept."""
        failed = [bit for bit in range(len(self.checks)) if faults >> bit & 1]
        return failed if self.checks[failed[0]].effect == Effect.UNREADABLE else failed[:1]

    def evidence(self, doubt: Doubt) -> str:
        """The answers that the file shows: in the columns that are in doubt, and in the others."""
        shown: dict[bool, list[str]] = {True: [], False: []}
        for column in filter(self._is_text, self.table.columns):
            if sql := column.value.shows.get(doubt.setting):
                answers = f"list(DISTINCT {self._fill(sql, f'{column.name}_cell')})"
                shown[doubt in column.value.doubts].append(answers)
        lists = (f"flatten([{', '.join(answers)}]::VARCHAR[][])" for answers in shown.values())
        return f"SELECT {', '.join(lists)} FROM ({self._cells()})"

    def _cells(self) -> str:
        cells = ", ".join(
            f"{self._cell(column)} AS {column.name}_cell" for column in self.table.columns
        )
        return f"""
            SELECT {cells}, _record, coalesce({self.layout.misshapen}, false) AS _misshapen,
                {self.layout.unclosed_quote} AS _unclosed_quote
            FROM {self.layout.relation}
        """

    def _is_text(self, column: Column) -> bool:
        cell = self.cells.get(column.name)
        return cell is not None and column.value.typed_reader(cell.type) is None

    def _cell(self, column: Column) -> str:
        """The cell, or NULL if it is blank."""
        cell = self.cells.get(column.name)
        if cell is None:
            return "NULL::VARCHAR"
        if cell.type in ("FLOAT", "DOUBLE") and not self._is_text(column):
            return f"nullif({cell.sql}, 'NaN')"
        if cell.zone and column.value.type == "DATE":
            return f"local_time({cell.sql}, {literal(cell.zone)})"
        if not self._is_text(column):
            return cell.sql
        return f"{'trimmed' if column.required else 'optional'}({cell.sql}::VARCHAR)"

    def _read(self, column: Column) -> str:
        if column.given:
            return literal(column.given)
        if column.name not in self.cells:
            return f"NULL::{column.value.type}"
        sql = column.value.typed_reader(self.cells[column.name].type) or column.value.from_text
        return f"try_cast({self._fill(sql, f'{column.name}_cell')} AS {column.value.type})"

    def _valid(self, column: Column) -> str:
        read = f"{column.name}_read"
        if column.value.valid is None:
            return read
        return f"CASE WHEN {self._fill(column.value.valid, read)} THEN {read} END"

    def _checks_of(self, column: Column) -> list[Check]:
        name, value, cell = column.name, column.value, f"{column.name}_cell"
        if value.expected is None:
            return []
        effect = self.table.malformed if column.required else Effect.UNREADABLE
        unread = f"{cell} IS NOT NULL AND {name} IS NULL"
        checks = []
        if column.required:
            checks.append(Check(effect, name, f"{cell} IS NULL", "is empty", "Fill it in."))
        for doubt in value.doubts if self._is_text(column) else ():
            if not self.settled.get(doubt.setting):
                unclear = f"CASE WHEN {unread} THEN {self._fill(doubt.unclear, cell)} END"
                checks.append(Check(Effect.UNCLEAR, name, unclear, doubt.problem, doubt.remedy))
        if value is ID:
            rounded = f"is_rounded({cell})" if self._is_text(column) else "true"
            checks.append(
                Check(
                    effect,
                    name,
                    f"CASE WHEN {unread} THEN {rounded} END",
                    "is an id that a spreadsheet or a column of floats has rounded",
                    "Its digits are lost: export the table again with this column as text.",
                )
            )
            unread += f" AND NOT {rounded}"
        return [*checks, Check(effect, name, unread, f"is not {value.expected}", "Correct it.")]

    def _fill(self, sql: str, cell: str) -> str:
        answers = {
            doubt.setting: literal(self.settled.get(doubt.setting) or "") for doubt in DOUBTS
        }
        return Template(sql).safe_substitute(answers, v=cell)
