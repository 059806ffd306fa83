import os
import subprocess
import sys

import pytest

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
