"""Single instructions that numba has no name for. Generic LLVM, callable only from kernels."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = _intrinsic


def call_llvm(builder: Any, name: str, result: Any, arguments: list[Any], **options: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, **options)


def row_address(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    """A byte pointer to `array[row]`."""
    fields = context.make_array(array_type)(context, builder, array)
    stride = builder.extract_value(fields.strides, 0)
    start = builder.bitcast(fields.data, ir.IntType(8).as_pointer())
    return builder.gep(start, [builder.mul(row, stride)])


@intrinsic
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Start loading the cache line at `array[row]`. A row out of range does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = row_address(context, builder, signature.args[0], *arguments)
        read, keep, data = (ir.Constant(ir.IntType(32), value) for value in (0, 3, 1))
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), [address, read, keep, data])

    return types.void(array, types.int64), generate


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The place of the lowest set bit, or 64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 0))

    return types.int64(types.uint64), generate


@intrinsic
def borrowed(_: Any, value: Any) -> Any:
    """The same array, or tuple of arrays, with no count of references.

    Those counts are atomic, and cost more than a short loop does. Something else must keep the
    arrays alive.
    """

    def strip(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            for place, member in enumerate(kind):
                stripped = strip(context, builder, member, builder.extract_value(value, place))
                value = builder.insert_value(value, stripped, place)
        elif isinstance(kind, types.Array):
            model = context.data_model_manager[kind]
            for owner in "meminfo", "parent":
                value = model.set(
                    builder, value, model.get(builder, value, owner).type(None), owner
                )
        return value

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return strip(context, builder, signature.return_type, arguments[0])

    return value(value), generate


def in_turn(*kernels: Any) -> Callable[..., None]:
    """One function that calls each of some kernels with its own four arguments."""
    callees = [numba.typeof(each) for each in kernels]

    @intrinsic
    def call_each(typing: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
        given = first, second, third, fourth
        calls = [(callee, typing.resolve_function_type(callee, given, {})) for callee in callees]

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            for callee, own in calls:
                context.get_function(callee, own)(builder, arguments)

        return types.void(*given), generate

    return call_each
