"""How one market lies in memory. A listing's row is its place in its market."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, get_type_hints

import numpy as np

from coview.core.catalogue.stay_price import FEES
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
# The two halves of `barred_weekdays` and `barred_dates`.
ARRIVAL, DEPARTURE = 0, 1

# A row's prices and FEES, roughly. A filter on price settles most rows from these 16 bytes.
# `sketches.price_ranges` reads them as four words, and relies on this order.
SKETCH = np.dtype(
    [
        ("start", np.uint32),  # Of its block in `price_runs`, or 0 if it has none.
        ("lowest", np.uint16),
        ("highest", np.uint16),
        ("cleaning", np.uint16),
        ("extra_guest", np.uint16),
        ("guests_included", np.uint8),
        ("rate", np.uint8),
        ("weekly", np.uint8),
        ("monthly", np.uint8),
    ]
)
CURRENCY = np.dtype(
    [
        ("minor_unit", np.int32),  # As an amount.
        ("digits", np.uint32),  # Its decimal places.
        ("code", np.uint32),  # The three letters as bytes, or 0 if unknown.
    ]
)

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
    # It stays empty until a listing needs it, so that other markets pay nothing.
    optional: bool = False

    def shape_at_first(self, size: Size) -> tuple[int, ...]:
        return (0, *self.shape(size)[1:]) if self.optional else self.shape(size)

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
    # The shortest that can start on any day of the horizon, or NEVER.
    shortest: Annotated[Array, IndexColumn(np.uint16, blank=NEVER)]
    # Bitmaps of the rows where no stay may begin, and end, on each weekday and each date.
    barred_weekdays: Annotated[
        Array, IndexColumn(np.uint64, lambda size: (2, 7, size.words), optional=True)
    ]
    barred_dates: Annotated[
        Array, IndexColumn(np.uint64, lambda size: (2, size.nights, size.words), optional=True)
    ]
    # The fewest and the most days from today to check-in.
    notices: Annotated[Array, IndexColumn(np.uint16, optional=True)]
    windows: Annotated[Array, IndexColumn(np.uint16, blank=NEVER, optional=True)]
    fees: Annotated[Array, IndexColumn(FEES, optional=True)]
    # A market has them if it has fees or nightly prices.
    sketches: Annotated[Array, IndexColumn(SKETCH, optional=True)]
    # See `nightly`. The first word counts the words in use.
    price_runs: Annotated[Array, IndexColumn(np.uint64, lambda _: (0,))]
    # In the order of the market's list.
    currencies: Annotated[Array, IndexColumn(CURRENCY, lambda _: (0,))]
    # Runs, as in StayRules.
    rules: Annotated[Array, IndexColumn(np.int32, lambda _: (0, 3))]
    # A hash of the room type, or 0 if it is unknown.
    room_types: Annotated[Array, IndexColumn(np.int32)]
    id_starts: Annotated[Array, IndexColumn(np.int64, lambda size: (size.rows + 1,))]
    id_bytes: Annotated[Array, IndexColumn(np.uint8, lambda _: (0,))]

    @classmethod
    def blank(cls, size: Size) -> "Arrays":
        return cls(*(each.allocate(each.shape_at_first(size)) for each in INDEX_COLUMNS.values()))

    def grown(self, size: Size) -> "Arrays":
        """A copy with room for more rows."""
        arrays = []
        for old, column in zip(self, INDEX_COLUMNS.values(), strict=True):
            shape = column.shape(size) if len(old) else column.shape_at_first(size)
            arrays.append(column.allocate(tuple(map(max, old.shape, shape))))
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
