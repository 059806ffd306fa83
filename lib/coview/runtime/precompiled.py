"""Kernels that were compiled with the image, so that a new pod does not have to compile them.

numba loads only what was compiled for the very processor that it is told of. So the Dockerfile
compiles for standard levels of x86-64, and a process names the best level that it can run.
"""

import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

FOLDER = Path(sys.prefix, "share/coview/kernels")
_V2 = {"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}
# What each level needs, best first. "generic" is the least that its architecture guarantees.
_LEVELS = {"x86-64-v4": _V4, "x86-64-v3": _V3, "x86-64-v2": _V2, "generic": set()}


def runnable_levels() -> list[str]:
    """Those that this processor can run, best first."""
    from llvmlite.binding import get_host_cpu_features

    features = {name for name, present in get_host_cpu_features().items() if present}
    return [level for level, needs in _LEVELS.items() if needs <= features]


def use_precompiled_kernels() -> None:
    """Before numba is imported. It does nothing outside an image, or if NUMBA_CPU_NAME is set."""
    if "NUMBA_CPU_NAME" in os.environ or not FOLDER.is_dir():
        return
    level = next((each for each in runnable_levels() if (FOLDER / each).is_dir()), None)
    if level is None:
        return
    # numba reads no cache that it cannot write, and the image's files are read-only.
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("coview"))
    copy = root / f"{level}-{(FOLDER / level).stat().st_mtime:.0f}"
    if not copy.is_dir():
        # Another process may get there first.
        with suppress(OSError):
            root.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=root) as unfinished:
                Path(shutil.copytree(FOLDER / level, Path(unfinished, level))).rename(copy)
    if copy.is_dir():
        os.environ.update(NUMBA_CPU_NAME=level, NUMBA_CPU_FEATURES="", NUMBA_CACHE_DIR=str(copy))


if __name__ == "__main__":
    # Which of the levels asked for can be compiled here, since compiling a kernel also runs it.
    print(*[level for level in runnable_levels() if level in sys.argv[1:]] or ["generic"])
