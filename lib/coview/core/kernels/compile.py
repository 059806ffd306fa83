"""The decorator for compiled code."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

import numba

from coview.core.kernels.cache import cache_folder

F = TypeVar("F", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[F], F]:
    """`numba.njit`, cached on disk. Kernels check no bounds: validate before calling one."""

    def compile_lazily(function: F) -> F:
        folder = cache_folder(function.__module__)
        # numba reads the folder when it decorates. Other users of numba keep their own.
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            decorate = numba.njit(cache=folder is not None, error_model="numpy", **options)
            return cast(F, decorate(function))
        finally:
            numba.config.CACHE_DIR = usual

    return compile_lazily


def leaf(**options: Any) -> Callable[[F], F]:
    """A kernel that makes and returns no array, and so need not count references to any.

    Those counts are atomic, and cost more than a short loop does.
    """
    return kernel(_nrt=False, **options)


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
