"""The types of a listing's columns: how each is stored, and which values it allows.

Files and events share these limits. `indexer/inputs` knows how each type is spelled in a file.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from functools import cache, reduce
from operator import or_
from typing import Any, ClassVar
from zoneinfo import available_timezones

import pyarrow as pa

MAX_ID_BYTES = 256
MAX_NAMES = 1000
MAX_UNITS = 100_000
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
# A weekday's name, with its first three letters as group 1.
WEEKDAY = rf"({'|'.join(WEEKDAYS)})(?:(?:s|nes|rs?|ur)?(?:days?)?)\b\.?"
# Each weekday, and each range such as fri-sun, as bits with Monday lowest.
WEEKDAY_BITS = (
    {"any": 127, "all": 127}
    | {day: 1 << number for number, day in enumerate(WEEKDAYS)}
    | {
        f"{day}-{WEEKDAYS[(first + more) % 7]}": sum(1 << (first + n) % 7 for n in range(more + 1))
        for first, day in enumerate(WEEKDAYS)
        for more in range(1, 7)
    }
)

_DECIMAL = re.compile(r"\d+(\.\d*)?|\.\d+", re.ASCII)


class ColumnType:
    storage: pa.DataType = pa.string()

    @property
    def expected(self) -> str:
        """What a value must be, as a message says it."""
        return "text"

    def parse(self, given: Any) -> Any:
        """The value that an event's field stands for. Raises ValueError if it stands for none."""
        return given

    def allows(self, value: Any) -> bool:
        return True


class Text(ColumnType):
    """Prose or an address, of any length."""


class Label(ColumnType):
    """A short name that many listings share."""

    expected = f"a name of at most {MAX_ID_BYTES} bytes"

    def allows(self, value: str) -> bool:
        return len(value.encode()) <= MAX_ID_BYTES and "\0" not in value


class Id(Label):
    """Opaque and case-sensitive."""

    expected = f"an id of at most {MAX_ID_BYTES} bytes"


class Flag(ColumnType):
    storage = pa.bool_()
    expected = "true or false"


@dataclass(frozen=True)
class Number(ColumnType):
    least: float
    most: float
    storage = pa.float64()

    @property
    def expected(self) -> str:
        return f"a number from {self.least:,} to {self.most:,}"

    def allows(self, value: float) -> bool:
        return self.least <= value <= self.most


@dataclass(frozen=True)
class Whole(Number):
    least: int = 0
    most: int = 2**31 - 1
    storage = pa.int32()

    @property
    def expected(self) -> str:
        return f"a whole number from {self.least} to {self.most:,}"


@dataclass(frozen=True)
class Rooms(Number):
    """A count that may have halves."""

    least: float = 0
    most: float = 1000
    storage = pa.float32()


@dataclass(frozen=True)
class Exact(Number):
    """A decimal, rounded half up to `places`. An event writes it as text.

    It has at most 15 digits, so `round(value * 10**places)` gives them back from its float.
    """

    places: ClassVar[int]

    def parse(self, given: str) -> float:
        if not _DECIMAL.fullmatch(given) or float(given) >= 1e15:
            raise ValueError
        return float(Decimal(given).quantize(Decimal(10) ** -self.places, ROUND_HALF_UP))


@dataclass(frozen=True)
class Money(Exact):
    """An amount in the listing's currency."""

    least: float = 0
    most: float = 1e10
    places = 4
    expected = "a decimal like 120.50, from 0 to ten billion"


@dataclass(frozen=True)
class Fraction(Exact):
    least: float = 0
    most: float = 0.999999
    places = 6
    expected = "a fraction from 0 to under 1, like 0.15 for 15%"


class Weekdays(ColumnType):
    """Bits, with Monday lowest. No bit at all means any day."""

    storage = pa.uint8()
    expected = "weekdays, like sat or fri;sat"

    def parse(self, given: Sequence[str]) -> int:
        text = re.sub(WEEKDAY, r"\1", " ".join(given).lower())
        words = set(re.findall(r"[^\s,;|]+", text))
        if not words <= WEEKDAY_BITS.keys():
            raise ValueError
        return reduce(or_, map(WEEKDAY_BITS.__getitem__, words), 0)


class Currency(ColumnType):
    expected = "a currency code like EUR"

    def parse(self, given: str) -> str:
        return given.upper()

    def allows(self, value: str) -> bool:
        return bool(re.fullmatch("[A-Z]{3}", value))


class Zone(ColumnType):
    expected = "an IANA time zone like Europe/Lisbon"

    def allows(self, value: str) -> bool:
        return value in zone_names()


class Date(ColumnType):
    storage = pa.date32()
    expected = "a date like 2027-07-04"

    def parse(self, given: str) -> date:
        return date.fromisoformat(given)


class Names(ColumnType):
    """A set of names, such as amenities."""

    storage = pa.list_(pa.string())
    expected = f"a list of at most {MAX_NAMES:,} names"

    def allows(self, value: Sequence[str]) -> bool:
        return len(value) <= MAX_NAMES


@cache
def zone_names() -> set[str]:
    return available_timezones()


def weekday_names(bits: int) -> list[str]:
    return [day for number, day in enumerate(WEEKDAYS) if bits >> number & 1]
