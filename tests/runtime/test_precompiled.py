import os

import llvmlite.binding
import pytest

from coview.runtime import precompiled

V2 = "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3"
V3 = f"{V2} avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts on a processor with these features, in an image with two levels."""
    for level in "x86-64-v3", "x86-64-v2":
        (tmp_path / "image" / level).mkdir(parents=True)
        (tmp_path / "image" / level / "kernel").write_text(level)
    monkeypatch.setattr(precompiled, "FOLDER", tmp_path / "image")

    def start(features, **environment):
        present = {"avx2": False} | dict.fromkeys(features.split(), True)
        monkeypatch.setattr(llvmlite.binding, "get_host_cpu_features", lambda: present)
        monkeypatch.setattr(os, "environ", {"NUMBA_CACHE_DIR": str(tmp_path / "pod")} | environment)
        precompiled.use_precompiled_kernels()
        return os.environ.get("NUMBA_CPU_NAME")

    return start


@pytest.mark.parametrize(
    ("features", "level"),
    [
        (f"{V3} avx512bw avx512cd avx512dq avx512f avx512vl", "x86-64-v3"),
        (V3, "x86-64-v3"),
        (V3.replace("avx2", ""), "x86-64-v2"),
    ],
)
def test_a_pod_copies_the_best_level_that_it_can_run(start, tmp_path, features, level):
    assert start(features) == start(features) == level
    [copy] = (tmp_path / "pod").iterdir()
    assert os.environ["NUMBA_CACHE_DIR"] == str(copy) and (copy / "kernel").read_text() == level


def test_a_pod_compiles_for_itself_if_no_level_fits_or_the_operator_says_so(start):
    assert start("sse3") is None
    assert start(V3, NUMBA_CPU_NAME="znver4") == "znver4"
