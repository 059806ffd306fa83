"""What was wrong with a table's rows, how often, and where."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from coview.core.errors import InputError

SAMPLES = 3
MAX_MALFORMED_SHARE = 0.01
MAX_UNKNOWN_SHARE = 0.5


class Effect(StrEnum):
    """What a fault does to its row. Of several in one row, the first here counts."""

    EMPTY = "empty"
    UNCLEAR = "unclear"
    IGNORED = "ignored"
    REFUSED = "refused"
    MALFORMED = "malformed"
    UNKNOWN = "unknown"
    # The row is kept, without the value.
    UNREADABLE = "unreadable"
    # The row is kept, and was read in a way that the user should know of.
    NOTED = "noted"

    @property
    def keeps_row(self) -> bool:
        return self in (Effect.UNREADABLE, Effect.NOTED)


class Sample(NamedTuple):
    file: str
    row: int
    column: str | None = None
    value: str | None = None

    def __str__(self) -> str:
        column = f", column {self.column}" if self.column else ""
        value = f": {self.value!r}" if self.value is not None else ""
        return f"{self.file}, row {self.row}{column}{value}"


@dataclass
class Finding:
    effect: Effect
    column: str | None
    problem: str
    remedy: str
    rows: int = 0
    samples: list[Sample] = field(default_factory=list)

    def explain(self) -> str:
        sample = self.samples[0]
        subject = "" if sample.value is not None else ":"
        return f"{sample}{subject} {self.problem}. {self.remedy}"


@dataclass
class TableReport:
    name: str
    files: list[str] = field(default_factory=list)
    rows: int = 0
    # Rows that say again what another row says, or that lost to it.
    repeated: int = 0
    findings: list[Finding] = field(default_factory=list)
    unused_columns: list[str] = field(default_factory=list)
    # The columns that the files have, under coview's names for them.
    columns: list[str] = field(default_factory=list)
    # About the table as a whole.
    notes: list[str] = field(default_factory=list)

    def rows_that_are(self, *effects: Effect) -> int:
        return sum(finding.rows for finding in self.findings if finding.effect in effects)

    @property
    def kept(self) -> int:
        skipped = self.rows_that_are(Effect.IGNORED, Effect.MALFORMED, Effect.UNKNOWN)
        return self.rows - skipped - self.repeated

    def add(self, found: Finding) -> None:
        for finding in self.findings:
            if (finding.column, finding.problem) == (found.column, found.problem):
                finding.rows += found.rows
                finding.samples = (finding.samples + found.samples)[:SAMPLES]
                return
        self.findings.append(found)

    def include(self, other: "TableReport") -> None:
        """Add the report on some further files of this table."""
        self.files += other.files
        self.rows += other.rows
        self.notes = list(dict.fromkeys(self.notes + other.notes))
        for finding in other.findings:
            self.add(finding)
        self.unused_columns = list(dict.fromkeys(self.unused_columns + other.unused_columns))
        self.columns = list(dict.fromkeys(self.columns + other.columns))

    def rename_columns(self, names: Mapping[str, str]) -> None:
        self.columns = [names.get(column, column) for column in self.columns]
        for finding in self.findings:
            finding.column = names.get(finding.column or "", finding.column)

    def refuse_if_unsound(self) -> None:
        """A few bad rows are noise. Many mean that the table is not what it was taken for."""
        rows = self.rows - self.rows_that_are(Effect.IGNORED)
        for effect, share, what in (
            (Effect.MALFORMED, MAX_MALFORMED_SHARE, "are malformed"),
            (Effect.UNKNOWN, MAX_UNKNOWN_SHARE, "name an unknown listing or kind"),
        ):
            if (count := self.rows_that_are(effect)) > share * rows:
                causes = [finding for finding in self.findings if finding.effect == effect]
                raise InputError(
                    f"{count:,} of {rows:,} rows of the {self.name} {what}, "
                    f"and at most {share:.0%} may.\n"
                    + "\n".join(cause.explain() for cause in causes)
                )
