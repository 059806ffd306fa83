"""The decorator for compiled code."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from coview.core.kernels.cache import cache_folder

F = TypeVar("F", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[F], F]:
    """`numba.njit`, cached on disk.

    A call checks the types of its arguments. Indices are checked only under NUMBA_BOUNDSCHECK=1,
    so validate them first.
    """

    def compile_lazily(function: F) -> F:
        folder = cache_folder(function.__module__)
        # numba reads the folder when it decorates. Other users of numba keep their own.
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            decorate = numba.njit(
                cache=folder is not None, error_model="numpy", no_cfunc_wrapper=True, **options
            )
            return cast(F, decorate(function))
        finally:
            numba.config.CACHE_DIR = usual

    return compile_lazily
