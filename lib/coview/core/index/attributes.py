"""Testing the listings' attributes. A test's answer for a market is a mask, which is kept."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.attributes import Attribute
from coview.core.catalogue.export import Export
from coview.core.catalogue.listing import Listing
from coview.core.index.masks import packed, set_bit
from coview.core.index.value_sets import ValueSets, invert
from coview.core.parts import Array, Part

_PART = "values_of_{}"
# For each market: the masks of single tests, and those combined from them.
_KEPT_TESTS, _KEPT_COMBINED = 256, 256
_KEPT_READINGS, _KEPT_CARDS = 16_384, 65_536

Made = TypeVar("Made")


class OneOf(NamedTuple):
    """The listing has one of these values, which are as `ExportAttributes.keys` gives them."""

    attribute: Attribute
    values: frozenset[Any]


class Between(NamedTuple):
    attribute: Attribute
    low: float
    high: float


Test: TypeAlias = OneOf | Between


class Memo(dict[Hashable, Any]):
    """Remembers at most so many results. When it is full, it starts again."""

    def __init__(self, most: int) -> None:
        self._most, self._held = most, 0

    def keep(self, key: Hashable, made: Made, size: int = 0) -> Made:
        """`size` is that of what a caller sent, in bytes. A large one counts as several."""
        self._held += 1 + size // 256
        if self._held > self._most:
            self.clear()
            self._held = 1 + size // 256
        self[key] = made
        return made


def inverted_parts(export: Export) -> dict[str, Part]:
    """The join's part for each category and set. Hosts are too many, and are looked up instead."""
    return {
        _PART.format(number): invert(
            export.listings[each.column], partial(each.key, amenity_aliases=export.amenity_aliases)
        )
        for number, each in enumerate(export.attributes.values())
        if each.type in ("category", "set") and each.name != "host_id"
    }


class ExportAttributes:
    """Those of an export."""

    def __init__(self, export: Export, parts: Mapping[str, Part]) -> None:
        self.schema, self._aliases = export.attributes, export.amenity_aliases
        self._columns = {name: export.listings[each.column] for name, each in self.schema.items()}
        self.sets = {
            name: ValueSets(parts[_PART.format(number)])
            for number, name in enumerate(self.schema)
            if _PART.format(number) in parts
        }
        # What requests and rules have been read as under this schema.
        self.readings = Memo(_KEPT_READINGS)
        # The fields of the cards that were shown lately, serialised.
        self.cards = Memo(_KEPT_CARDS)

    def keys(self, attribute: Attribute, value: Any) -> frozenset[Any]:
        """A listing's value in the form that is compared. Empty if it is unknown."""
        if value is None:
            return frozenset()
        if attribute.type in ("flag", "number"):
            return frozenset([value])
        texts = value if attribute.type == "set" else [value]
        return frozenset(attribute.key(text, self._aliases) for text in texts)

    def exported(self, attribute: Attribute, row: int) -> Any:
        return self._columns[attribute.name][row].as_py()

    def holds(self, test: Test, value: Any) -> bool:
        if isinstance(test, Between):
            return value is not None and test.low <= value <= test.high
        return not test.values.isdisjoint(self.keys(test.attribute, value))

    def passing(self, test: Test, first: int, count: int) -> Array:
        """Which of `count` rows of the export, counted from `first`, pass a test."""
        name = test.attribute.name
        if name in self.sets and isinstance(test, OneOf):
            return self.sets[name].rows(test.values, first, count)
        column = self._columns[name].slice(first, count)
        if isinstance(test, OneOf) and test.attribute.type != "number":
            return np.flatnonzero(pc.is_in(column, pa.array(test.values, column.type)))
        # Unknown is NaN. In a column of float32, a bound of 2.1 must mean that column's 2.1.
        numbers = np.asarray(column if pa.types.is_floating(column.type) else column.cast("double"))
        with np.errstate(over="ignore"):
            if isinstance(test, Between):
                return np.flatnonzero((test.low <= numbers) & (numbers <= test.high))
            return np.flatnonzero(np.isin(numbers, np.array(list(test.values), numbers.dtype)))


class MarketAttributes:
    """Those of one market, as events have left them."""

    def __init__(self, source: ExportAttributes, first: int, exported: int, words: int) -> None:
        self.source, self._first, self._exported, self._words = source, first, exported, words
        # By attribute, then row: the values that events have set.
        self._changed: dict[str, dict[int, Any]] = defaultdict(dict)
        self._masks, self._lock = Memo(_KEPT_TESTS), threading.Lock()
        self._combined = Memo(_KEPT_COMBINED)

    def value(self, attribute: Attribute, row: int) -> Any:
        changed = self._changed[attribute.name]
        if row in changed or row >= self._exported:
            return changed.get(row)
        return self.source.exported(attribute, self._first + row)

    def mask(self, test: Test) -> Array:
        """The rows that pass. Events keep it up to date, so it must not be written to."""
        if (mask := self._masks.get(test)) is not None:
            return mask  # type: ignore[no-any-return]
        with self._lock:
            if (mask := self._masks.get(test)) is None:
                passes = np.zeros(self._words * 64, bool)
                passes[self.source.passing(test, self._first, self._exported)] = True
                for row, value in self._changed[test.attribute.name].items():
                    passes[row] = self.source.holds(test, value)
                mask = self._masks.keep(test, packed(passes))
            return mask

    def combined(self, key: Hashable, make: Callable[..., Made], *arguments: Any) -> Made:
        """What `make` works out from masks, kept until an attribute changes."""
        # A change replaces this memo, so a result that it overtook is never found again.
        memo = self._combined
        found: Made | None = memo.get(key)
        return memo.keep(key, make(*arguments)) if found is None else found

    def everyone(self) -> Array:
        return np.full(self._words, 2**64 - 1, np.uint64)

    def note(self, row: int, listing: Listing, was: Listing | None) -> None:
        """`was` is the listing that the row held until now."""
        values = {
            each: listing.value_of(each)
            for each in self.source.schema.values()
            if listing.value_of(each) != (was.value_of(each) if was else None)
        }
        if not values:
            return
        with self._lock:
            for attribute, value in values.items():
                self._changed[attribute.name][row] = value
            tests: Any = self._masks.items()
            for test, mask in tests:
                if test.attribute in values:
                    set_bit(mask[None], 0, row, self.source.holds(test, values[test.attribute]))
            self._combined = Memo(_KEPT_COMBINED)

    def grow(self, words: int) -> None:
        with self._lock:
            self._words = words
            self._masks, self._combined = Memo(_KEPT_TESTS), Memo(_KEPT_COMBINED)
