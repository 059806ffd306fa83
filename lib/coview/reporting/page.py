"""A report as a page with no script, and nothing to fetch."""

from pathlib import Path

import jinja2

from coview.reporting.plots import draw
from coview.reporting.report import Cell, Report


def write_page(report: Report, path: Path) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["draw"] = draw
    templates.tests["cell"] = lambda value: isinstance(value, Cell)
    page = templates.get_template("page.html").render(report=report)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")
