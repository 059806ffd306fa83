"""Score every survivor, and keep the best. There is no approximate index."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from coview.core.index.columns import Columns
from coview.core.index.layout import FACT_BYTES
from coview.core.kernels.casts import float32, int32, int64, uint32, uint64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import call_llvm, intrinsic, prefetch, row_address
from coview.core.model.snapshot import LANES
from coview.core.parts import Array

# How many rows ahead to ask memory for.
AHEAD = 160
_LOWEST = int32(-(2**31))


class Scored(NamedTuple):
    rows: Array  # int32
    scores: Array  # float32


@intrinsic
def _dot(_: Any, lines: Any, row: Any, query: Any, first: Any) -> Any:
    """LANES bytes of a row's vector times LANES floats of the query, both from `first` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def load(address: Any, element: Any) -> Any:
            vector = ir.VectorType(element, LANES)
            return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)

        single, start = ir.FloatType(), arguments[3]
        line = row_address(context, builder, signature.args[0], *arguments[:2])
        offset = builder.add(start, start.type(FACT_BYTES))
        stored = load(builder.gep(line, [offset]), ir.IntType(8))
        wanted = load(row_address(context, builder, signature.args[2], *arguments[2:]), single)
        products = builder.fmul(builder.sitofp(stored, wanted.type), wanted, flags=["fast"])
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        return call_llvm(builder, name, single, [single(0), products], fastmath=["fast"])

    return types.float32(lines, types.int64, query, types.int64), generate


@kernel()
def vector_of(columns: Columns, row: int) -> Array:
    """A listing's vector, padded with zeros to whole LANES as every query must be."""
    stored, scale = columns.lines[row, FACT_BYTES:], columns.facts[row].scale
    vector = np.empty(len(stored), np.float32)
    for axis in range(len(stored)):
        vector[axis] = stored[axis] * scale
    return vector


@kernel()
def score(columns: Columns, rows: Array, query: Array, term_weight: float) -> Array:
    """The cosine of each row to the query, plus its own term."""
    lines, facts, weight = columns.lines, columns.facts, np.float32(term_weight)
    scores = np.empty(len(rows), np.float32)
    for place in range(min(AHEAD, len(rows))):
        prefetch(lines, rows[place])
    for place in range(len(rows)):
        prefetch(lines, rows[np.uint64(min(place + AHEAD, len(rows) - 1))])
        row = np.uint32(rows[place])
        total = _dot(lines, row, query, 0)
        if len(query) > LANES:
            for first in range(LANES, len(query), LANES):
                total += _dot(lines, row, query, first)
        scores[place] = total * facts[row].scale + weight * facts[row].term
    return scores


@kernel(inline="always")
def empty_scored(room: int) -> Scored:
    """In one allocation, since each costs as much as a short loop."""
    table = np.empty((2, room), np.int32)
    return Scored(table[0], table[1].view(np.float32))


@kernel()
def best(rows: Array, scores: Array, count: int) -> Scored:
    """The `count` highest scores, in the order given. Of equal scores, the earlier ones."""
    floor, passing = _floor(scores, count), int32(0)
    for place in range(len(scores)):
        passing = int32(passing + int32(_key(scores[place]) >= floor))
    # Each row is written before it is known whether it stays, so there is one spare place.
    table = np.empty((3, passing + 1), np.int32)
    top_rows, places, keys, filled = table[0], table[1], table[2, :passing], uint64(0)
    for place in range(len(scores)):
        places[filled] = place
        filled += uint64(_key(scores[place]) >= floor)
    for number in range(passing):
        keys[number] = _key(scores[uint32(places[number])])
    last = _threshold(keys, count) if passing > count else _LOWEST
    ties, filled = count - _count_above(keys, last), uint64(0)
    top_scores = places.view(np.float32)
    for number in range(passing):
        place, key = uint32(places[number]), keys[number]
        top_rows[filled], top_scores[filled] = rows[place], scores[place]
        filled += uint64((key > last) | (key == last) & (ties > 0))
        ties -= key == last
    return Scored(top_rows[:filled], top_scores[:filled])


@kernel(inline="always")
def _key(score: float) -> int:
    """An int32 that sorts as the score does. The maxima of floats do not compile to vector code."""
    bits = float32(score).view(np.int32)
    return int32(-(bits & 0x7FFFFFFF) if bits < 0 else bits)


@kernel()
def _floor(scores: Array, count: int) -> int:
    """A key that `count` scores reach, and usually few more.

    The scores are dealt into groups. If so many groups' highest reach it, so many scores do.
    """
    groups = 64 * (count // 32 + 1)
    if len(scores) < 2 * groups:
        return _LOWEST
    highest = np.full(groups, _LOWEST, np.int32)
    for first in range(0, len(scores) - groups + 1, groups):
        for group in range(groups):
            highest[group] = max(highest[group], _key(scores[uint64(first + group)]))
    return _threshold(highest, count)


@kernel()
def _threshold(keys: Array, count: int) -> int:
    """At least `count` keys reach it, and at most `count` are above it. Found by bisection."""
    low = high = keys[0]
    for place in range(len(keys)):
        low, high = min(low, keys[place]), max(high, keys[place])
    while low < high:
        middle = int32((int64(low) + high) >> 1)
        above = _count_above(keys, middle)
        if above == count:
            return middle
        low, high = (int32(middle + 1), high) if above > count else (low, middle)
    return low  # type: ignore[no-any-return]


@kernel()
def _count_above(keys: Array, limit: int) -> int:
    count = int32(0)
    for place in range(len(keys)):
        count = int32(count + int32(keys[place] > limit))
    return count
