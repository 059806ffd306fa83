"""The types of a listing's columns: how each is stored, and which values it allows.

Files and events share these limits. `indexer/inputs` knows how each type is spelled in a file.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any
from zoneinfo import available_timezones

import pyarrow as pa

MAX_ID_BYTES = 256
MAX_NAMES = 1000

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
class Money(Number):
    """An amount in the listing's currency. An event writes it as decimal text."""

    least: float = 0
    most: float = 1e12
    expected = "a decimal like 120.50 that is not negative"

    def parse(self, given: str) -> float:
        if not _DECIMAL.fullmatch(given):
            raise ValueError
        return float(given)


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
