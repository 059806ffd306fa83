"""One name has one meaning, so that a search for it finds one thing."""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_no_class_name_is_defined_twice():
    places = defaultdict(list)
    for folder in "lib", "indexer", "consumer", "server", "tools":
        for file in (ROOT / folder).rglob("*.py"):
            for name in re.findall(r"^class (\w+)", file.read_text(), re.M):
                places[name].append(file.relative_to(ROOT).as_posix())
    assert len(places) > 100
    assert {name: files for name, files in places.items() if len(files) > 1} == {}
