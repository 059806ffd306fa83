"""A report in the terminal: its words and tables, without its plots."""

import textwrap
from pathlib import Path
from typing import Any

from coview.cli.output import print_json, print_table, progress, say, say_in_style
from coview.reporting.report import Report

_WIDTH = 100
_STYLES = {"good": "bold green", "bad": "bold red", "faint": "bold"}


def show_report(report: Report, as_json: dict[str, Any] | None, html: Path | None) -> None:
    """Print the JSON if there is any, or else the report. `html` gets it as a page too."""
    if html:
        from coview.reporting.page import write_page

        write_page(report, html)
        progress(f"Wrote {html}")
    if as_json is None:
        print_report(report)
    else:
        print_json(as_json)


def print_report(report: Report) -> None:
    say_in_style(report.headline.text, _STYLES[report.headline.tone])
    say(textwrap.fill(report.headline.detail, _WIDTH) + "\n")
    for note in report.notes:
        say(textwrap.fill(note, _WIDTH, initial_indent="- ", subsequent_indent="  "))
    for section in report.sections:
        say(f"\n{section.title.upper()}")
        for paragraph in section.paragraphs:
            say(textwrap.fill(paragraph, _WIDTH))
        if section.table:
            say()
            print_table(section.table.headers, section.table.rows)
        for footnote in section.footnotes:
            say(textwrap.fill(footnote, _WIDTH, initial_indent="- ", subsequent_indent="  "))
