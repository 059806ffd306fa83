import json
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture
def released(tmp_path):
    """What 0.1.0 stored, unpacked. `write_store.py` says what is in it."""
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    answers = json.loads((tmp_path / "answers.json").read_text())
    return SimpleNamespace(folder=tmp_path, store=tmp_path / "store", **answers)
