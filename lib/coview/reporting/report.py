"""What a report holds. The terminal and the page show the same one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from coview.core.intervals import Estimate

NOT_MEASURED = "not measured"
# Good news, bad news, or neither.
Tone = Literal["good", "bad", "faint"]


class Cell(NamedTuple):
    """A figure, and in smaller type its interval or unit."""

    text: str
    aside: str = ""
    tone: Tone | None = None

    def __str__(self) -> str:
        return f"{self.text} ({self.aside})" if self.aside else self.text


class Headline(NamedTuple):
    """Who wins, in a few words, and then the figures that say so."""

    text: str
    tone: Tone
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.detail}".strip()


def tone_of(low: float, high: float) -> Tone:
    """Of a gain with this interval."""
    return "good" if low > 0 else "bad" if high < 0 else "faint"


def who_wins(ours: str, rival: str, lead: Estimate, detail: str) -> Headline:
    words = {
        "good": f"{ours} beats {rival}.",
        "bad": f"{ours} loses to {rival}.",
        "faint": f"{ours} is level with {rival}.",
    }
    tone = tone_of(lead.low, lead.high)
    return Headline(words[tone], tone, f"{detail} The lead in points is {percent(lead, '+')}.")


def percent(estimate: Estimate | None, sign: str = "") -> Cell:
    """`sign` is + for a gain, which is then marked as good or bad news if it is beyond chance."""
    if estimate is None:
        return Cell(NOT_MEASURED)
    value, low, high = (f"{100 * part:{sign}.1f}" for part in estimate)
    return Cell(value, f"{low} to {high}", tone_of(estimate.low, estimate.high) if sign else None)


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
    headline: Headline
    notes: Sequence[str]
    sections: Sequence[Section]
