"""The examples of docs/notebooks.md, in order."""

import re
import shlex
from pathlib import Path

from coview.cli.main import main

PAGE = Path(__file__).parents[2] / "docs/notebooks.md"


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.S):
        if language == "python":
            exec(code, names)
        else:
            for command in code.replace("\\\n", "").splitlines():
                assert main(shlex.split(command)[1:]) == 0
    assert len(names["strips"]) == 8
    assert {path.name for path in tmp_path.iterdir()} == {"store", "strips.parquet", "july.csv"}
