import os
import subprocess
import sys

import pytest

from coview.runtime import cores as quota


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "9900000 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_a_containers_quota_bounds_the_threads(tmp_path, monkeypatch, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(quota, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert quota.cores() == cores


_COUNT_THREADS = """
from coview.runtime import cores
cores.cores = lambda: 1
from coview.cli.main import main
main(["snapshots", "list", "--store", "absent"])
import numpy, pyarrow, threadpoolctl
print(pyarrow.cpu_count(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info()))
"""


def test_a_commands_libraries_keep_to_the_quota_too(tmp_path):
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    command = [sys.executable, "-c", _COUNT_THREADS]
    said = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    counts = said.splitlines()[-1].split()
    assert len(counts) > 1 and set(counts) == {"1"}
