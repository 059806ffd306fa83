"""How one market lies in memory. A listing's row is its place in its market."""

from typing import TYPE_CHECKING, NamedTuple

import numba
import numpy as np
from numba.experimental import structref

from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import borrowed
from coview.core.parts import Array

# The scan waits on memory, so a listing's facts and its vector, as 32 signed bytes, share one
# cache line. Scoring a listing then loads all that diversity will ask about it.
FACTS = np.dtype(
    [
        ("scale", np.float32),  # Turns the vector's bytes back into a vector of unit length.
        ("term", np.float32),
        ("latitude", np.int32),  # In ANGLE units, or NOWHERE.
        ("longitude", np.int32),
        ("log_price", np.float32),  # NaN if unknown.
        ("host", np.int32),  # A hash of the id, or 0 if unknown.
        ("cluster", np.int32),  # Twins share it.
        ("capacity", np.uint16),  # 0 if unknown.
        ("currency", np.uint16),  # A place in the market's list of currencies.
    ],
)
FACT_BYTES = FACTS.itemsize
LANES = 32

# A full turn is 2**32, so differences of longitude wrap at the date line by themselves.
ANGLE = 2**32 / 360
NOWHERE = -(2**31)

STAYS = np.dtype(
    [
        ("minimum", np.uint16),
        ("maximum", np.uint16),  # 0 is none.
        ("rule_start", np.uint32),
        ("rule_count", np.uint32),
    ],
)
NEVER = 2**16 - 1
NO_PRICE = -1.0

# The planes of `bits`, each a bitmap over the market's rows.
OFFERED = 0
COLD = 1
DATED_RULES = 2
GUEST_PLANES = 16
SLEEPS = 3  # + (guests - 1): has room for that many.
STAY_PLANES = 31
ALLOWS = SLEEPS + GUEST_PLANES  # + (nights - 1): allows that stay, or has dated rules.
NIGHTS = ALLOWS + STAY_PLANES  # + (day - first_day): that night is open.


class Arrays(NamedTuple):
    """A market's arrays. They have spare rows, which are not offered."""

    lines: Array  # int8[rows, FACT_BYTES + width]
    bits: Array  # uint64[planes, words]
    prices: Array  # float64[rows]
    price_ranges: Array  # float64[words, 2]: the lowest and highest price of each word's rows
    stays: Array  # STAYS[rows]
    soonest: Array  # uint16[rows]: the shortest stay that can start soon, or NEVER
    rules: Array  # int32[runs, 3]
    id_starts: Array  # int64[rows + 1]
    id_bytes: Array  # uint8


@structref.register
class _ColumnsType(numba.types.StructRef):  # type: ignore[misc]
    pass


class Columns(structref.StructRefProxy):  # type: ignore[misc]
    """`Arrays` as one kernel argument, which costs far less to pass than nine.

    Kernels hold the interpreter's lock, so each sees a market between two writes.
    """

    if TYPE_CHECKING:
        lines: Array
        facts: Array
        bits: Array
        prices: Array
        price_ranges: Array
        stays: Array
        soonest: Array
        rules: Array
        id_starts: Array
        id_bytes: Array
        first_day: int
        first: int
        exported: int
        mixed_currencies: bool
        owned: Arrays


structref.define_boxing(_ColumnsType, Columns)
_ARRAYS = {
    "lines": numba.int8[:, ::1],
    "bits": numba.uint64[:, ::1],
    "prices": numba.float64[::1],
    "price_ranges": numba.float64[:, ::1],
    "stays": numba.from_dtype(STAYS)[::1],
    "soonest": numba.uint16[::1],
    "rules": numba.int32[:, ::1],
    "id_starts": numba.int64[::1],
    "id_bytes": numba.uint8[::1],
}
_COLUMNS = _ColumnsType(
    [
        *_ARRAYS.items(),
        ("facts", numba.from_dtype(FACTS)[:]),
        ("first_day", numba.int64),
        # The export's rows [first, first + exported) are this market's first rows.
        ("first", numba.int64),
        ("exported", numba.int64),
        ("mixed_currencies", numba.boolean),
        ("owned", numba.types.NamedTuple(list(_ARRAYS.values()), Arrays)),
    ]
)


def line_bytes(width: int) -> int:
    return FACT_BYTES + -(-width // LANES) * LANES


def words_for(rows: int) -> int:
    return -(-rows // 64)


def aligned_lines(rows: int, line: int) -> Array:
    raw = np.zeros(rows * line + 64, np.int8)
    start = -raw.ctypes.data % 64
    return raw[start : start + rows * line].reshape(rows, line)


def facts_of(lines: Array) -> Array:
    return lines.view(FACTS)[:, 0]


@kernel()
def new_columns(first_day: int, first: int, exported: int, mixed_currencies: bool) -> Columns:
    columns: Columns = structref.new(_COLUMNS)
    columns.first_day = first_day
    columns.first = first
    columns.exported = exported
    columns.mixed_currencies = mixed_currencies
    return columns


@kernel()
def attach(columns: Columns, arrays: Arrays, facts: Array) -> None:
    """Replace every array at once. No kernel may return a view of one.

    They are borrowed, since each count of references would be one more miss of the cache.
    """
    columns.owned = arrays
    columns.lines = borrowed(arrays.lines)
    columns.facts = borrowed(facts)
    columns.bits = borrowed(arrays.bits)
    columns.prices = borrowed(arrays.prices)
    columns.price_ranges = borrowed(arrays.price_ranges)
    columns.stays = borrowed(arrays.stays)
    columns.soonest = borrowed(arrays.soonest)
    columns.rules = borrowed(arrays.rules)
    columns.id_starts = borrowed(arrays.id_starts)
    columns.id_bytes = borrowed(arrays.id_bytes)
