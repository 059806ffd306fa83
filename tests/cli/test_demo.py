"""`coview demo` with no terminal, on a smaller marketplace."""

import re
import tempfile

from coview.cli.demo import marketplace
from coview.cli.main import main
from coview.lab.simulator.settings import SimulationSettings


def test_shows_ten_homes_books_the_first_and_exits_leaving_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(marketplace, "_SIZE", SimulationSettings(listings=1000, sessions=2000))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    # Under pytest, waiting for Enter would raise.
    assert main(["demo"]) == 0

    text = capsys.readouterr().out
    strip = text[text.index("Instead of") : text.index("Now someone books")]
    homes = re.findall(r"(?m)^\d+ +(\S+) ", strip)
    booked, first = re.findall(r"books (\S+), and the next strip starts with (\S+) ", text)[0]
    assert len(set(homes)) == 10
    assert booked == homes[0] != first
    assert " Total " in strip
    assert "grpcurl -plaintext" in text
    assert not list(tmp_path.iterdir())
