import subprocess
import sys

CALLER = """
from coview.core.kernels.compile import kernel
from coview.trial_constant import VALUE

@kernel()
def value():
    return VALUE

print(value(), sum(value.stats.cache_hits.values()))
"""


def test_a_cached_kernel_is_compiled_again_when_a_constant_that_it_imports_changes(tmp_path):
    (tmp_path / "coview").mkdir()
    (tmp_path / "caller.py").write_text(CALLER)
    constant = tmp_path / "coview" / "trial_constant.py"

    def value_and_cache_hits():
        return subprocess.check_output([sys.executable, "-B", tmp_path / "caller.py"]).split()

    constant.write_text("VALUE = 1")
    assert [value_and_cache_hits(), value_and_cache_hits()] == [[b"1", b"0"], [b"1", b"1"]]
    constant.write_text("VALUE = 22")
    assert value_and_cache_hits() == [b"22", b"0"]
