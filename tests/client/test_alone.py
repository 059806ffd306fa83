"""The client's own package, installed where there is no coview."""

import subprocess
import sys
import tomllib
from pathlib import Path

from tests.support.calls import serving_both

ROOT = Path(__file__).parents[2]
BOUNDS = tomllib.loads((ROOT / "clients/python/pyproject.toml").read_text())["project"][
    "dependencies"
]
CALLS = """
import asyncio, importlib.util, sys
from coview.client import AsyncClient, Client
assert importlib.util.find_spec("coview.core") is None
Client(sys.argv[1], timeout=60).apply_events([{"listing_id": 1, "revision": 1, "delist": {}}])
print(asyncio.run(AsyncClient(sys.argv[1], timeout=60).similar(0)).eligible_count)
"""


def test_it_installs_in_under_60_mb_and_works_on_its_oldest_dependencies(tmp_path):
    def uv(*words):
        subprocess.run([ROOT / ".venv/bin/uv", "--quiet", *words], cwd=tmp_path, check=True)

    # This builds the wheel from the source distribution, so both must be whole.
    uv("build", ROOT / "clients/python", "--out-dir", "dist", "--python", sys.executable)
    uv("venv", "web", "--python", sys.executable)
    [wheel] = tmp_path.glob("dist/*.whl")
    uv("pip", "install", "--python", "web", "--resolution", "lowest-direct", wheel, *BOUNDS)
    installed = [file for file in (tmp_path / "web/lib").rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in installed) < 60e6

    with serving_both(tmp_path / "store") as api:
        command = [tmp_path / "web/bin/python", "-I", "-c", CALLS, api.target]
        assert subprocess.check_output(command, text=True) == "18\n"
