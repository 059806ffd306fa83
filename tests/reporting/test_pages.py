import base64
import re
from xml.etree import ElementTree

from coview.core.intervals import Estimate
from coview.reporting.page import write_page
from coview.reporting.report import Bars, Cell, Lines, Report, Section, Table, percent

AWKWARD = '<b>"Bed" & $breakfast_^$</b>'


def test_a_page_keeps_text_as_text_and_fetches_nothing(tmp_path):
    table = Table([AWKWARD, "Share"], [[AWKWARD, Cell(AWKWARD, AWKWARD)], ["b", percent(None)]])
    plots = [
        Bars(AWKWARD, {AWKWARD: Estimate(0.2, 0.1, 0.3), "unmeasured": None}),
        Lines(AWKWARD, AWKWARD, [1, 2], {AWKWARD: [0.1, 0.2]}),
    ]
    report = Report(AWKWARD, AWKWARD, [AWKWARD], [Section(AWKWARD, [AWKWARD], table, plots)])
    write_page(report, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "<b>" not in page
    assert "&lt;b&gt;" in page
    assert "not measured" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == len(plots)
    for source in sources:
        image = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))
        assert ElementTree.fromstring(image).tag.endswith("svg")
