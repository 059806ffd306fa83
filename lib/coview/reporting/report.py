"""What a report holds. The terminal and the page show the same one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from coview.core.intervals import Estimate

NOT_MEASURED = "not measured"


class Cell(NamedTuple):
    """A figure, and in smaller type its interval or unit."""

    text: str
    aside: str = ""
    tone: str = ""  # good, bad or faint, for a status

    def __str__(self) -> str:
        return f"{self.text} ({self.aside})" if self.aside else self.text


def percent(estimate: Estimate | None, sign: str = "") -> Cell:
    """`sign` is + for a difference."""
    if estimate is None:
        return Cell(NOT_MEASURED)
    value, low, high = (f"{100 * part:{sign}.1f}" for part in estimate)
    return Cell(value, f"{low} to {high}")


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    # The first cell of a row names it.
    rows: Sequence[Sequence[str | Cell]]
    stressed: str | None = None  # the name of the row to stand out


@dataclass(frozen=True)
class Bars:
    """A bar for each name: its value, and the two ends of its interval."""

    title: str
    bars: Mapping[str, tuple[float, float, float] | None]
    stressed: str | None = None
    percent: bool = True


@dataclass(frozen=True)
class Lines:
    """A line for each name. The first stands out."""

    title: str
    x_label: str
    x: Sequence[Any]
    lines: Mapping[str, Sequence[float]]
    percent: bool = True


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    table: Table | None = None
    plots: Sequence[Bars | Lines] = ()
    footnotes: Sequence[str] = ()


@dataclass(frozen=True)
class Report:
    title: str
    verdict: str
    notes: Sequence[str]
    sections: Sequence[Section]
    # The verdict is bad news.
    alarm: bool = False
