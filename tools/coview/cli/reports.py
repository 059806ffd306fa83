"""A report in the terminal: its words and tables, without its plots."""

import textwrap

from coview.cli.output import print_table, say
from coview.stores.pages.report import Report

_WIDTH = 100


def print_report(report: Report) -> None:
    say(textwrap.fill(report.verdict, _WIDTH) + "\n")
    for note in report.notes:
        say(textwrap.fill(note, _WIDTH, initial_indent="- ", subsequent_indent="  "))
    for section in report.sections:
        say(f"\n{section.title.upper()}")
        say(textwrap.fill(" ".join(section.paragraphs), _WIDTH) + "\n")
        if section.table:
            print_table(section.table.headers, section.table.rows)
