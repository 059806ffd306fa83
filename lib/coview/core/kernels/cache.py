"""Where compiled kernels are kept.

numba notices a change to a kernel's own file only. It would go on running the old code of a
callee, or the old value of a constant, from another file. So each module's kernels are kept in a
folder that is named by a digest of that module and of every module of ours that it imports.
"""

import hashlib
import os
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
from platformdirs import user_cache_path

CACHE_ROOT = Path(numba.config.CACHE_DIR or user_cache_path("coview") / "kernels")
_IMPORT = re.compile(r"^(?:from|import) (coview[\w.]+)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


@cache
def cache_folder(module: str) -> Path | None:
    """The folder for the kernels of `module`, or None if it cannot be written."""
    digest = hashlib.sha256(str(numba.config.BOUNDSCHECK).encode())
    for name in sorted(_with_imports(module)):
        digest.update(_source(name).encode())
    folder = CACHE_ROOT / digest.hexdigest()[:16]
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def _with_imports(module: str) -> set[str]:
    found, waiting = set(), {module}
    while waiting:
        found.add(name := waiting.pop())
        waiting |= _imports(name) - found
    return found


@cache
def _imports(module: str) -> frozenset[str]:
    """The modules of ours that `module` imports. Generated messages hold nothing to compile."""
    names = set()
    for package, members in _IMPORT.findall(_source(module)):
        names |= {package, *(f"{package}.{member}" for member in re.findall(r"\w+", members))}
    return frozenset(name for name in names if name in sys.modules and not name.endswith("_pb2"))


@cache
def _source(module: str) -> str:
    file = sys.modules[module].__file__
    return Path(file).read_text(encoding="utf-8") if file else ""
