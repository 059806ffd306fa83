"""The stated limits of photos, the simulator and the strip log."""

import threading
from contextlib import closing

import pyarrow as pa
import pytest
from PIL import Image
from prometheus_client import REGISTRY

from coview.cli.main import main
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.indexer.content.embeddings import _photos
from coview.indexer.inputs.photos import open_photo
from coview.storage.strips import log as strip_log
from tests.support.catalogue import homes, index_of, request


def test_a_photo_past_64_megapixels_is_not_decoded(tmp_path):
    for name, height in ("small.png", 10), ("huge.png", 8001):
        Image.new("1", (8000, height)).save(tmp_path / name)
    assert open_photo(tmp_path / "small.png", 256) is not None
    assert open_photo(tmp_path / "huge.png", 256) is None


def test_a_photo_past_64_mb_is_not_read(tmp_path):
    files = {tmp_path / "huge.jpg": (64 << 20) + 1, tmp_path / "small.jpg": 10}
    for file, size in files.items():
        with file.open("wb") as stream:
            stream.truncate(size)
    assert [row for row, *_ in _photos(pa.table({"photo": list(map(str, files))}))] == [1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--listings 20000001", "20000000"),
        ("--sessions 100000001", "100000000"),
        ("--sessions 1000001 --days 1", "1,000,000 sessions"),
    ],
)
def test_a_simulation_past_its_size_is_refused(tmp_path, capsys, flags, message):
    assert main(["simulate", "--out", str(tmp_path), *flags.split()]) == 1
    assert message in capsys.readouterr().err


def test_strips_past_those_that_may_wait_for_the_log_are_dropped_and_counted(monkeypatch):
    monkeypatch.setattr(strip_log, "_MAX_WAITING", 5)
    index, written = index_of(homes(3)), []
    strip = Recommender(StripSettings()).strip(index, request("0"))
    writing, freed = threading.Event(), threading.Event()

    def stuck(table):
        writing.set()
        freed.wait(60)
        written.append(len(table))

    def dropped():
        return REGISTRY.get_sample_value("coview_strips_dropped_total")

    before = dropped()
    with closing(strip_log.StripLog(stuck, "here", 0.01)) as log:
        log.add(strip, index, "", 0)
        assert writing.wait(60)
        for _ in range(8):
            log.add(strip, index, "", 0)
        freed.set()
    assert (written, dropped() - before) == ([1, 5], 3)
