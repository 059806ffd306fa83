"""Whole float vectors as values in a kernel, with `+`, `-`, `scalar * vector` and `dot`.

A loop over a row's numbers has a length that the compiler cannot see, and runs several times
slower. `as_vectors` puts the width in the array's type, so a vector lives in registers.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import call_llvm, intrinsic, row_address
from coview.core.parts import Array

CACHE_LINE = 64
_FLOAT = ir.FloatType()
_FAST = ("fast",)


def aligned_zeros(rows: int, width: int) -> Array:
    """A float32 table in which no row straddles more cache lines than it must."""
    block = np.zeros(rows * width * 4 + 2 * CACHE_LINE, np.uint8)
    first = -block.ctypes.data % (2 * CACHE_LINE)
    return block[first : first + rows * width * 4].view(np.float32).reshape(rows, width)


def as_vectors(table: Array) -> Array:
    """A contiguous float32 table, viewed as what `load` and `store` take."""
    return table.view([("values", np.float32, table.shape[1])])[:, 0]


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.width))


def _vector_of(table: Any) -> _Vector:
    return _Vector(table.dtype.size // 4)


def _pointer(context: Any, builder: Any, table_type: Any, table: Any, row: Any) -> Any:
    pointer_type = context.get_value_type(_vector_of(table_type)).as_pointer()
    return builder.bitcast(row_address(context, builder, table_type, table, row), pointer_type)


@intrinsic
def load(_: Any, table: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, table, *arguments), align=4)

    return _vector_of(table)(table, types.int64), generate


@intrinsic
def store(_: Any, table: Any, row: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, table, *arguments[:2]), align=4)

    return types.void(table, types.int64, _vector_of(table)), generate


@intrinsic
def zero(_: Any, table: Any) -> Any:
    """The zero vector of a table's width."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return _vector_of(table)(table), generate


@intrinsic
def prefetch_vector(_: Any, table: Any, row: Any) -> Any:
    """Start loading every cache line of a row that is about to be written."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = row_address(context, builder, table, *arguments)
        write, keep, data = (ir.Constant(ir.IntType(32), value) for value in (1, 3, 1))
        for offset in range(0, table.dtype.size, CACHE_LINE):
            address = builder.gep(start, [ir.Constant(ir.IntType(64), offset)])
            call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), [address, write, keep, data])

    return types.void(table, types.int64), generate


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        summed = [ir.Constant(_FLOAT, -0.0), builder.fmul(*arguments, flags=_FAST)]
        name = f"llvm.vector.reduce.fadd.v{left.width}f32"
        return call_llvm(builder, name, _FLOAT, summed, fastmath=_FAST)

    return types.float32(left, left), generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    """Give vectors an operator. A number on its left stands for a vector full of it."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            first, second = arguments
            if first.type != second.type:
                lanes = ir.Constant(ir.VectorType(ir.IntType(32), right.width), None)
                first = builder.insert_element(second, first, ir.Constant(ir.IntType(32), 0))
                first = builder.shuffle_vector(first, first, lanes)
            return getattr(builder, instruction)(first, second, flags=_FAST)

        return right(right if isinstance(left, _Vector) else types.float32, right), generate

    def choose(left: Any, right: Any) -> Any:
        def run(left: Any, right: Any) -> Any:
            return apply(left, right)

        return run if isinstance(right, _Vector) else None

    overload(operation, jit_options={"forceinline": True})(choose)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@kernel(forceinline=True, fastmath=True)
def unit(vector: Any) -> Any:
    return np.float32(1) / np.sqrt(dot(vector, vector) + np.float32(1e-20)) * vector
