"""The one query that turns a file's cells into a table's values and marks each row's faults."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from string import Template

from coview.indexer.inputs.findings import Effect
from coview.indexer.inputs.parsing import money
from coview.indexer.inputs.parsing.layouts import FileColumn, FileLayout
from coview.indexer.inputs.parsing.stay_dates import in_listing_zone, needs_a_zone
from coview.indexer.inputs.parsing.tables import InputColumn, InputTable, RowCheck
from coview.indexer.inputs.parsing.values import AMBIGUITIES, FRACTION, ID, MONEY, AmbiguousFormat
from coview.indexer.inputs.workspace import literal, literals

_SAMPLE_CHARACTERS = 80
UNUSUAL_SPELLING = "an unusual spelling"


@dataclass(frozen=True)
class StagingQuery:
    table: InputTable
    layout: FileLayout
    cells: Mapping[str, FileColumn]
    # The answers to the ambiguous formats that have one, by setting.
    settled: Mapping[str, str | None]
    # Read dates and times in their usual spellings only, and fail with UNUSUAL_SPELLING at another.
    usual_only: bool = True

    @cached_property
    def checks(self) -> list[RowCheck]:
        """Worst first. A row's `_faults` holds the number of each check that it fails."""
        table, layout = self.table, self.layout
        own = {name: cell for name, cell in self.cells.items() if not cell.is_folder_key}
        empty = " AND ".join(f"{name}_cell IS NULL" for name in own) or "false"
        # Files that were joined end to end have their header again in the middle.
        header = " AND ".join(f"{name}_cell = {literal(cell.header)}" for name, cell in own.items())
        checks = [
            RowCheck(Effect.EMPTY, None, f"NOT _misshapen AND {empty}", ""),
            RowCheck(Effect.EMPTY, None, header if layout.header_row and own else "false", ""),
            RowCheck(
                Effect.REFUSED,
                None,
                # Long prose beside few columns can look like whole rows.
                "false" if table.name == "reviews" else "_unclosed_quote",
                "has a quote that is never closed, and swallows the rows after it",
                "Close the quote, or remove it.",
            ),
            RowCheck(
                table.malformed,
                None,
                "_misshapen",
                "has more cells than the header" if layout.header_row else "is not valid JSON",
                "Put quotes around text that holds the separator." if layout.header_row else "",
            ),
        ]
        if layout.header_row:
            totals = "listing_id_cell IN ('Total', 'TOTAL', 'Totals', 'Grand Total')"
            checks.append(RowCheck(Effect.IGNORED, "listing_id", totals, "begins a row of totals"))
        for column in table.columns:
            if column.name in self.cells:
                checks += self._checks_of(column)
        checks += table.checks
        if table.matches_loosely:
            problem = "is a listing's id written in another way, and is taken for it"
            checks.append(RowCheck(Effect.NOTED, "listing_id", "_loose_row IS NOT NULL", problem))
        for name, header in self._amounts.items():
            checks += money.checks(name, header, table.currency)
        required = [column.name for column in table.columns if column.required]
        checks += [needs_a_zone(name) for name in required if name in self._instants]
        if table.name != "listings":
            remedy = "Check that both tables are of one export, and write their ids alike."
            problem = "is not among the listings"
            checks.append(RowCheck(Effect.UNKNOWN, "listing_id", "row IS NULL", problem, remedy))
        return sorted(checks, key=lambda check: list(Effect).index(check.effect))

    def rows(self) -> str:
        """Every row, with `position`, `_faults`, `_kept` and, if it has faults, `_raw_cells`."""
        columns, checks = self.table.columns, self.checks
        read = ", ".join(f"{self._read(column)} AS {column.name}_read" for column in columns)
        valid = ", ".join(f"{self._valid(column)} AS {column.name}" for column in columns)
        values = f"(SELECT *, {valid} FROM (SELECT *, {read} FROM ({self._cells()})))"
        values = self._with_exact_amounts(self._with_listing(values))
        failed = (f"CASE WHEN {check.when} THEN {n} END" for n, check in enumerate(checks))
        faults = f"""CASE WHEN {" OR ".join(f"({check.when})" for check in checks)}
            THEN list_filter([{", ".join(failed)}], lambda n: n IS NOT NULL) END"""
        harmful = sum(not check.effect.keeps_row for check in checks)
        shown = ", ".join(
            f"left({name}_cell::VARCHAR, {_SAMPLE_CHARACTERS})" for name in self.cells
        )
        return f"""
            SELECT {self.table.select}, _record AS position,
                _faults, coalesce(_faults[1] >= {harmful}, true) AS _kept,
                CASE WHEN _faults IS NOT NULL THEN [{shown}] END AS _raw_cells
            FROM (SELECT *, {faults} AS _faults FROM {values})
        """

    def counted(self, faults: list[int]) -> list[int]:
        """The checks that a row counts under: the worst, or each one if the row is kept."""
        return faults if self.checks[faults[0]].effect.keeps_row else faults[:1]

    def evidence(self, ambiguity: AmbiguousFormat) -> str:
        """The answers that the file shows: in its ambiguous columns, and in the others."""
        shown: dict[bool, list[str]] = {True: [], False: []}
        for column in filter(self._is_text, self.table.columns):
            if sql := column.value.shows.get(ambiguity.setting):
                answers = f"list(DISTINCT {self._fill(sql, f'{column.name}_cell')})"
                shown[ambiguity in column.value.ambiguities].append(answers)
        lists = (f"flatten([{', '.join(answers)}]::VARCHAR[][])" for answers in shown.values())
        return f"SELECT {', '.join(lists)} FROM ({self._cells()})"

    @cached_property
    def _instants(self) -> dict[str, FileColumn]:
        """The stay dates that this file may have written as instants."""
        return {
            column.name: cell
            for column in self.table.columns
            if column.name in self.table.stay_dates and (cell := self.cells.get(column.name))
            if cell.zone or self._reads_any_spelling(column)
        }

    def _with_listing(self, rows: str) -> str:
        """Adds `row`, `_zone` and `_currency`, which are those of each row's listing."""
        if self.table.name == "listings":
            return rows
        rows = f"(FROM {rows} LEFT JOIN listing_ids USING (listing_id))"
        if self.table.matches_loosely:
            rows = f"""(
                SELECT * REPLACE (
                    coalesce(row, _loose_row) AS row, coalesce(_zone, _loose_zone) AS _zone)
                FROM {rows} LEFT JOIN (
                    SELECT loose_id(listing_id) AS _loose_id, min(row) AS _loose_row,
                        min(_zone) AS _loose_zone
                    FROM listing_ids GROUP BY ALL HAVING count(*) = 1
                ) ON _loose_id = CASE WHEN row IS NULL THEN loose_id(listing_id) END)"""
        return in_listing_zone(rows, self._instants) if self._instants else rows

    @cached_property
    def _amounts(self) -> dict[str, str]:
        """The header of each column of money."""
        names = (column.name for column in self.table.columns if column.value is MONEY)
        return {name: self.cells[name].header for name in names if name in self.cells}

    def _with_exact_amounts(self, rows: str) -> str:
        amounts = [
            f"{money.exact(name, header, self.table.currency)} AS {name}"
            for name, header in self._amounts.items()
        ]
        return f"(SELECT * REPLACE ({', '.join(amounts)}) FROM {rows})" if amounts else rows

    def _cells(self) -> str:
        cells = ", ".join(
            f"{self._cell(column)} AS {column.name}_cell" for column in self.table.columns
        )
        rows = f"""
            SELECT {cells}, _record, coalesce({self.layout.misshapen}, false) AS _misshapen,
                {self.layout.unclosed_quote} AS _unclosed_quote
            FROM {self.layout.relation}
        """
        if self.table.unwanted is None:
            return rows
        name, value = self.table.unwanted
        return f"FROM ({rows}) WHERE {self._read(self.table.column(name))} IS DISTINCT FROM {value}"

    def _is_text(self, column: InputColumn) -> bool:
        cell = self.cells.get(column.name)
        return cell is not None and column.value.typed_reader(cell.type) is None

    def _reads_any_spelling(self, column: InputColumn) -> bool:
        return self._is_text(column) and not (self.usual_only and column.value.from_usual_text)

    def _cell(self, column: InputColumn) -> str:
        """The cell, or NULL if it is blank."""
        cell = self.cells.get(column.name)
        if cell is None:
            return "NULL::VARCHAR"
        if cell.type in ("FLOAT", "DOUBLE") and not self._is_text(column):
            return f"nullif({cell.sql}, 'NaN')"
        if not self._is_text(column):
            return cell.sql
        text = f"{cell.sql}::VARCHAR"
        if words := column.value.real_words:
            return f"CASE WHEN {text} IN {literals(words)} THEN {text} ELSE optional({text}) END"
        return f"trimmed({text})" if column.required else f"optional({text})"

    def _read(self, column: InputColumn) -> str:
        if column.given:
            return f"{literal(column.given)}::{column.value.type}"
        if column.name not in self.cells:
            return f"NULL::{column.value.type}"
        cell = self.cells[column.name]
        sql = column.value.typed_reader(cell.type) or column.value.from_text
        if column.value is FRACTION and money.names_percent(cell.header):
            sql = sql.replace("$v", "rtrim($v, '%') || '%'")
        if self._is_text(column) and not self._reads_any_spelling(column):
            usual = f"coalesce({column.value.from_usual_text}, error('{UNUSUAL_SPELLING}'))"
            sql = f"CASE WHEN $v IS NOT NULL THEN {usual} END"
        elif cell.zone and column.value.type == "DATE":
            sql = f"day_in_zone($v, {literal(cell.zone)})"
        return f"try_cast({self._fill(sql, f'{column.name}_cell')} AS {column.value.type})"

    def _valid(self, column: InputColumn) -> str:
        read = f"{column.name}_read"
        if column.name not in self.cells:
            return read
        valid = self._fill(column.value.valid or "true", read)
        return f"CASE WHEN {valid} AND NOT {self._is_placeholder(column)} THEN {read} END"

    def _is_placeholder(self, column: InputColumn) -> str:
        if column.required or not column.value.placeholder:
            return "false"
        sql = column.value.placeholder.replace("$text", f"{column.name}_cell::VARCHAR")
        return f"coalesce({self._fill(sql, f'{column.name}_read')}, false)"

    def _checks_of(self, column: InputColumn) -> list[RowCheck]:
        name, value, cell = column.name, column.value, f"{column.name}_cell"
        if value.expected is None:
            return []
        effect = self.table.malformed if column.required else Effect.UNREADABLE
        unread = f"{cell} IS NOT NULL AND {name} IS NULL"
        checks = []
        if column.required:
            checks.append(RowCheck(effect, name, f"{cell} IS NULL", "is empty", "Fill it in."))
        elif value.placeholder:
            blank = self._is_placeholder(column)
            problem = "stands for nothing, and is read as blank"
            checks.append(
                RowCheck(Effect.NOTED, name, f"CASE WHEN {unread} THEN {blank} END", problem)
            )
            unread = f"CASE WHEN {unread} THEN NOT {blank} END"
        for ambiguity in value.ambiguities if self._reads_any_spelling(column) else ():
            if not self.settled.get(ambiguity.setting):
                unclear = f"CASE WHEN {unread} THEN {self._fill(ambiguity.unclear, cell)} END"
                checks.append(
                    RowCheck(Effect.UNCLEAR, name, unclear, ambiguity.problem, ambiguity.remedy)
                )
        if value.from_text == ID.from_text:
            is_float = self.cells[name].type in ("FLOAT", "DOUBLE")
            rounded = f"is_rounded({cell})" if self._is_text(column) else str(is_float)
            checks.append(
                RowCheck(
                    effect,
                    name,
                    f"CASE WHEN {unread} THEN {rounded} END",
                    "is an id that a spreadsheet or a column of floats has rounded",
                    "Its digits are lost: export the table again with this column as text.",
                )
            )
            unread = f"CASE WHEN {unread} THEN NOT {rounded} END"
        remedy = (
            f"Correct it, or {column.if_unreadable}." if column.if_unreadable else "Correct it."
        )
        return [*checks, RowCheck(effect, name, unread, f"is not {value.expected}", remedy)]

    def _fill(self, sql: str, cell: str) -> str:
        answers = {
            ambiguity.setting: literal(self.settled.get(ambiguity.setting) or "")
            for ambiguity in AMBIGUITIES
        }
        return Template(sql).safe_substitute(answers, v=cell)
