"""numpy's scalar types, which kernels convert with, typed as the plain numbers that they hold."""

from collections.abc import Callable
from typing import Any

import numpy as np

# Widen a constant or a narrower integer before a call, or numba compiles the callee again.
int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
int32: Callable[[Any], int] = np.int32  # type: ignore[assignment]
bool_: Callable[[Any], Any] = np.bool_
# An unsigned index needs no check for being negative.
uint32: Callable[[Any], Any] = np.uint32
uint64: Callable[[Any], Any] = np.uint64
float32: Callable[[Any], Any] = np.float32
