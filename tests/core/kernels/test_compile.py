import os
import subprocess
import sys

import numpy as np
import pytest
from numba import TypingError

from coview.core.errors import CoviewError
from coview.core.index.coviews import place_of
from coview.core.index.masks import has, rows_of
from coview.server.serve import serve

CALLER = """
from coview.core.kernels.compile import kernel
{statement}

@kernel()
def value():
    return {expression}

print(value(), sum(value.stats.cache_hits.values()))
"""


@pytest.mark.parametrize(
    ("statement", "expression"),
    [
        ("from coview.trial.constant import VALUE", "VALUE"),
        ("from coview.trial import (\n    constant,\n)", "constant.VALUE"),
        ("import coview.trial.constant as constant", "constant.VALUE"),
    ],
)
def test_a_cached_kernel_is_compiled_again_when_a_constant_that_it_imports_changes(
    tmp_path, statement, expression
):
    constant = tmp_path / "coview" / "trial" / "constant.py"
    constant.parent.mkdir(parents=True)
    (tmp_path / "caller.py").write_text(CALLER.format(statement=statement, expression=expression))

    def value_and_cache_hits():
        command = [sys.executable, "-B", tmp_path / "caller.py"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
        return subprocess.check_output(command, env=environment).split()

    constant.write_text("VALUE = 1")
    assert [value_and_cache_hits(), value_and_cache_hits()] == [[b"1", b"0"], [b"1", b"1"]]
    constant.write_text("VALUE = 2")
    assert value_and_cache_hits() == [b"2", b"0"]


def test_a_kernel_never_misreads_an_array_of_another_type():
    mask = np.array([5], np.uint64)
    assert rows_of(mask).tolist() == [0, 2]
    with pytest.raises(TypingError):
        has(mask.astype(np.float64), 0)
    assert place_of(np.int32([1, 5, 9]), 5) == place_of(np.float32([1, 5, 9]), 5) == 1


def test_serving_is_refused_without_the_gil(monkeypatch):
    monkeypatch.setattr(sys, "_is_gil_enabled", lambda: False, raising=False)
    with pytest.raises(CoviewError, match="PYTHON_GIL=1"):
        serve(None, print)
