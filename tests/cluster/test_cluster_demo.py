"""`coview demo --cluster` with no terminal, on a smaller marketplace."""

import re
import signal

from coview.cli.demo import cluster, marketplace
from coview.cli.main import main
from coview.lab.simulator.settings import SimulationSettings


def test_it_books_swaps_loses_a_region_and_exits(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(marketplace, "_SIZE", SimulationSettings(listings=500, sessions=500))
    monkeypatch.setattr(cluster, "_CALLS", 30)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    # An operator's shell holds the settings of their real servers.
    monkeypatch.setenv("COVIEW_STRIP_LOG", str(tmp_path / "real-log"))
    monkeypatch.setenv("COVIEW_READ_TOKEN", "of-the-real-servers")
    # Under pytest, waiting for Enter would raise.
    assert main(["demo", "--cluster"]) == 0

    text = capsys.readouterr().out
    (booked,) = re.findall(r"(\S+) is booked", text)
    east, west = (re.findall(rf"(?m)^ +{name}: (.*)", text) for name in ("east", "west"))
    assert east == west and [booked in strip.split() for strip in east] == [True, False, False]
    (versions,) = re.findall(r"went from (\S+) to (\S+)\.", text)
    tallies = re.findall(r"Answers: (.*)\. Failed calls: 0\.", text)
    swap, failover = (set(re.findall(r"from ([^,]+)", tally)) for tally in tallies)
    assert swap == set(versions) and len(swap) == 2 and failover == {"east", "west"}
    assert not list(tmp_path.iterdir())
