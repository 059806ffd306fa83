"""Score every survivor, and keep the best. There is no approximate index."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from coview.core.index.columns import Columns
from coview.core.index.layout import FACT_BYTES
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import call_llvm, intrinsic, prefetch, row_address
from coview.core.model.snapshot import LANES
from coview.core.parts import Array

# How many rows ahead to ask memory for.
AHEAD = 160
_BINS = 256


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


@kernel(fastmath=True)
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


@kernel(fastmath=True)
def best(rows: Array, scores: Array, count: int) -> Scored:
    """The `count` highest scores in no order. Of equal scores, the earlier rows."""
    count = min(count, len(rows))
    # One spare place each: a row is written before it is known whether it stays.
    top = Scored(np.empty(count + 1, np.int32), np.empty(count + 1, np.float32))
    counts = np.empty(_BINS, np.int32)
    filled = 0
    # A histogram settles all but one bin, and the next round looks only at that bin.
    while filled + len(rows) > count > filled:
        bins = _bins_of(scores)
        if len(bins) == 0:
            break
        counts[:] = 0
        for place in range(len(bins)):
            counts[bins[place]] += 1
        edge, above = _BINS - 1, filled
        while above + counts[edge] < count:
            above += counts[edge]
            edge -= 1
        rest = Scored(np.empty(counts[edge] + 1, np.int32), np.empty(counts[edge] + 1, np.float32))
        left = 0
        for place in _places_from(bins, edge, above - filled + counts[edge]):
            top.rows[filled], top.scores[filled] = rows[place], scores[place]
            rest.rows[left], rest.scores[left] = rows[place], scores[place]
            filled += bins[place] > edge
            left += bins[place] == edge
        rows, scores = rest.rows[:left], rest.scores[:left]
    for place in range(count - filled):
        top.rows[filled + place], top.scores[filled + place] = rows[place], scores[place]
    return Scored(top.rows[:count], top.scores[:count])


@kernel(fastmath=True)
def _bins_of(scores: Array) -> Array:
    """Each score's bin between the lowest and the highest, or nothing if all are equal."""
    low = high = scores[0]
    for place in range(len(scores)):
        low = scores[place] if scores[place] < low else low
        high = scores[place] if scores[place] > high else high
    bins = np.empty(len(scores) if high - low > 1e-30 else 0, np.uint8)
    scale = np.float32(_BINS - 0.5) / (high - low)
    for place in range(len(bins)):
        bins[place] = np.int32((scores[place] - low) * scale)
    return bins


@kernel()
def _places_from(bins: Array, edge: int, count: int) -> Array:
    places, found = np.empty(count + 1, np.uint32), np.uint64(0)
    for place in range(len(bins)):
        places[found] = place
        found += np.uint64(bins[place] >= edge)
    return places[:count]
