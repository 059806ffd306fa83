"""How one market lies in memory. A listing's row is its place in its market."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, get_type_hints

import numpy as np

from coview.core.kernels.vectors import CACHE_LINE
from coview.core.model.snapshot import padded_width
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
UNPROVEN = 3  # As an anchor, it keeps to like homes.
HAS_UNIT_ID = 4
GUEST_PLANES = 16
SLEEPS = 5  # + (guests - 1): has room for that many.
STAY_PLANES = 31
ALLOWS = SLEEPS + GUEST_PLANES  # + (nights - 1): allows that stay, or has dated rules.
NIGHTS = ALLOWS + STAY_PLANES  # + (day - first_day): that night is open.


class Size(NamedTuple):
    """The dimensions of a market's arrays."""

    rows: int
    line_bytes: int
    nights: int

    @property
    def words(self) -> int:
        return words_for(self.rows)


class IndexColumn(NamedTuple):
    """One array of a market. The join, the kernels' view and growth all follow from this."""

    dtype: Any
    # A first dimension of 0 starts empty, and grows as it is written.
    shape: Callable[[Size], tuple[int, ...]] = lambda size: (size.rows,)
    blank: Any = 0

    def allocate(self, shape: tuple[int, ...]) -> Array:
        """Aligned to a cache line."""
        length = int(np.prod(shape)) * np.dtype(self.dtype).itemsize
        raw = np.zeros(length + CACHE_LINE, np.uint8)
        array: Array = raw[-raw.ctypes.data % CACHE_LINE :][:length].view(self.dtype).reshape(shape)
        if self.blank:
            array[:] = self.blank
        return array


class Arrays(NamedTuple):
    """A market's arrays. They have spare rows, which are not offered."""

    # FACTS, and then the vector.
    lines: Annotated[Array, IndexColumn(np.int8, lambda size: (size.rows, size.line_bytes))]
    bits: Annotated[Array, IndexColumn(np.uint64, lambda size: (NIGHTS + size.nights, size.words))]
    prices: Annotated[Array, IndexColumn(np.float64)]
    # The lowest and the highest price of each word's 64 rows.
    price_ranges: Annotated[
        Array, IndexColumn(np.float64, lambda size: (size.words, 2), (np.inf, -np.inf))
    ]
    stays: Annotated[Array, IndexColumn(STAYS)]
    # The shortest stay that can start soon, or NEVER.
    soonest: Annotated[Array, IndexColumn(np.uint16, blank=NEVER)]
    # Runs, as in StayRules.
    rules: Annotated[Array, IndexColumn(np.int32, lambda _: (0, 3))]
    # A hash of the room type, or 0 if it is unknown.
    room_types: Annotated[Array, IndexColumn(np.int32)]
    id_starts: Annotated[Array, IndexColumn(np.int64, lambda size: (size.rows + 1,))]
    id_bytes: Annotated[Array, IndexColumn(np.uint8, lambda _: (0,))]

    @classmethod
    def blank(cls, size: Size) -> "Arrays":
        return cls(*(column.allocate(column.shape(size)) for column in INDEX_COLUMNS.values()))

    def grown(self, size: Size) -> "Arrays":
        """A copy with room for more rows."""
        arrays = []
        for old, column in zip(self, INDEX_COLUMNS.values(), strict=True):
            arrays.append(column.allocate(tuple(map(max, old.shape, column.shape(size)))))
            arrays[-1][tuple(map(slice, old.shape))] = old
        return Arrays(*arrays)


INDEX_COLUMNS: dict[str, IndexColumn] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(Arrays, include_extras=True).items()
}


def line_bytes(width: int) -> int:
    return FACT_BYTES + padded_width(width)


def words_for(rows: int) -> int:
    return -(-rows // 64)


def facts_of(lines: Array) -> Array:
    return lines.view(FACTS)[:, 0]
