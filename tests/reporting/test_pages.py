import base64
import re
from xml.etree import ElementTree

import pytest

from coview.core.intervals import Estimate
from coview.reporting.page import write_page
from coview.reporting.report import (
    Bars,
    Cell,
    Headline,
    Lines,
    Report,
    Section,
    Table,
    percent,
    who_wins,
)

AWKWARD = '<b>"Bed" & $breakfast_^$</b>'


def test_a_page_keeps_text_as_text_and_fetches_nothing(tmp_path):
    table = Table([AWKWARD, "Share"], [[AWKWARD, Cell(AWKWARD, AWKWARD)], ["b", percent(None)]])
    plots = [
        Bars(AWKWARD, {AWKWARD: Estimate(0.2, 0.1, 0.3), "unmeasured": None}),
        Lines(AWKWARD, AWKWARD, [1, 2], {AWKWARD: [0.1, 0.2]}),
    ]
    section = Section(AWKWARD, [AWKWARD], table, plots)
    report = Report(AWKWARD, Headline(AWKWARD, "good", AWKWARD), [AWKWARD], [section])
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


@pytest.mark.parametrize(
    ("lead", "tone", "words"),
    [
        (Estimate(0.02, 0.01, 0.03), "good", "coview beats counting."),
        (Estimate(-0.02, -0.03, -0.01), "bad", "coview loses to counting."),
        (Estimate(0.02, -0.01, 0.05), "faint", "coview is level with counting."),
    ],
)
def test_a_headline_says_who_wins_and_looks_like_its_news(tmp_path, lead, tone, words):
    gains = Section("Gains", table=Table(["Rung", "Gain"], [["a", percent(lead, "+")]]))
    report = Report("Title", who_wins("coview", "counting", lead, ""), [], [gains])
    write_page(report, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert f'<p class="headline {tone}"><strong>{words}</strong>' in page
    assert f'<span class="{tone}">' in page
