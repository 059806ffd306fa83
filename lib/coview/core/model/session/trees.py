"""Gradient-boosted trees, scored for a whole shortlist at once with no branch.

Every node is tested. One that sends a candidate right rules out the leaves on its left, and the
first leaf that remains is the candidate's (QuickScorer). That is a few vector instructions a node.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import intrinsic, lowest_bit, row_address
from coview.core.parts import Array

MAX_LEAVES = 32
LANES = 128


class Forest(NamedTuple):
    """Leaves are numbered from the left. A node that a tree lacks rules out nothing."""

    features: Array  # int32[trees, nodes]
    thresholds: Array  # float32[trees, nodes]: a greater value goes right
    lefts: Array  # uint32[trees, nodes]: a bit for each leaf on the node's left
    leaves: Array  # float32[trees, nodes + 1]

    @classmethod
    def blank(cls, trees: int = 0) -> "Forest":
        kinds = np.int32, np.float32, np.uint32
        nodes = (np.zeros((trees, MAX_LEAVES - 1), kind) for kind in kinds)
        return cls._make([*nodes, np.zeros((trees, MAX_LEAVES), np.float32)])


@intrinsic
def _rule_out(
    _: Any, out: Any, table: Any, first: Any, features: Any, thresholds: Any, lefts: Any
) -> Any:
    """Run one tree for LANES candidates from `first` on, whose bits stay in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        floats, words = (ir.VectorType(kind, LANES) for kind in (ir.FloatType(), ir.IntType(32)))
        nodes = [
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args[3:], arguments[3:], strict=True)
        ]

        def everywhere(value: Any, kind: Any) -> Any:
            one = builder.insert_element(kind(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(one, one, words(None))

        bits = cgutils.alloca_once(builder, words)
        builder.store(words(None), bits)
        with cgutils.for_range(builder, nodes[0].nitems) as loop:
            feature, threshold, left = (
                builder.load(builder.gep(array.data, [loop.index])) for array in nodes
            )
            row = builder.zext(feature, ir.IntType(64))
            line = row_address(context, builder, table, arguments[1], row)
            start = builder.gep(builder.bitcast(line, floats.element.as_pointer()), [arguments[2]])
            values = builder.load(builder.bitcast(start, floats.as_pointer()), align=4)
            right = builder.fcmp_ordered(">", values, everywhere(threshold, floats))
            before = builder.load(bits)
            after = builder.or_(before, everywhere(left, words))
            builder.store(builder.select(right, after, before), bits)
        target = context.make_array(out)(context, builder, arguments[0]).data
        builder.store(builder.load(bits), builder.bitcast(target, words.as_pointer()), align=4)

    return types.void(out, table, types.int64, features, thresholds, lefts), generate


@kernel()
def predict(forest: Forest, table: Array, count: int) -> Array:
    """`table` is float32[features, `count` candidates padded to whole LANES], with no NaN."""
    features, thresholds, lefts, leaves = forest
    totals, out = np.zeros(count, np.float32), np.empty(LANES, np.uint32)
    for first in range(0, count, LANES):
        for tree in range(len(leaves)):
            _rule_out(out, table, first, features[tree], thresholds[tree], lefts[tree])
            for lane in range(min(LANES, count - first)):
                leaf = np.uint64(lowest_bit(~np.uint64(out[lane])))
                totals[np.uint64(first + lane)] += leaves[tree, leaf]
    return totals
