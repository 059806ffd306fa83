"""The decorator for compiled code."""

import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])
_IMPORT = re.compile(r"^from (coview[\w.]+) import", re.MULTILINE)


def kernel(**options: Any) -> Callable[[F], F]:
    """`numba.njit`, cached on disk. Kernels check no bounds: validate before calling one."""

    def compile_lazily(function: F) -> F:
        dispatcher = numba.njit(cache=True, error_model="numpy", **options)(function)
        if hasattr(dispatcher, "_cache"):  # A plain function under NUMBA_DISABLE_JIT.
            # numba stamps a cached kernel with its own file only, and would go on running the
            # old code of a callee, or the old value of a constant, from another file.
            dispatcher._cache._cache_file._source_stamp = _stamp(function.__module__)
        return cast(F, dispatcher)

    return compile_lazily


def leaf(**options: Any) -> Callable[[F], F]:
    """A kernel that makes and returns no array, and so need not count references to any.

    Those counts are atomic, and cost more than a short loop does.
    """
    return kernel(_nrt=False, **options)


@cache
def _stamp(module: str) -> tuple[tuple[str, int, int], ...]:
    """The size and time of a module's file, and of every one of ours that it imports from."""
    file = Path(sys.modules[module].__file__ or "")
    imported = _IMPORT.findall(file.read_text(encoding="utf-8"))
    own = module, file.stat().st_mtime_ns, file.stat().st_size
    return tuple(sorted({own}.union(*map(_stamp, imported))))


class Direct(Generic[F]):
    """A kernel called without numba's check of argument types, which takes microseconds.

    The first call compiles it, and every later one must pass the same types.
    """

    call: F

    def __init__(self, dispatcher: F) -> None:
        def first_call(*arguments: Any) -> Any:
            types = tuple(numba.typeof(argument) for argument in arguments)
            self.call = cast(Any, dispatcher).compile(types)
            return self.call(*arguments)

        self.call = cast(F, first_call)
