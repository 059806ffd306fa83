"""Conditions on attributes, as a trip's `where` and a rule both state them."""

import difflib
import math
import weakref
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any, TypeAlias

from coview.core.catalogue.attributes import FLAGS, find_attribute
from coview.core.errors import InputError
from coview.core.index.attributes import Between, ExportAttributes, OneOf, Test
from coview.core.index.market import Market
from coview.core.index.masks import both, is_set
from coview.core.parts import Array
from coview.v1 import similar_pb2

# A shortfall looks at so many values.
_CHECKED = 20

# The anchor's market and row, if there is an anchor.
Anchor: TypeAlias = tuple[Market, int] | None


class AttributeCondition:
    """One condition, read under an export's schema."""

    def __init__(
        self,
        given: similar_pb2.Condition,
        source: ExportAttributes,
        field: str,
        *,
        private_too: bool,
    ) -> None:
        attribute = find_attribute(
            source.schema, given.attribute.strip(), field, private_too=private_too
        )
        # The source remembers what it has read, and a cycle would outlive a swap.
        self.attribute, self.message, self._source = attribute, given, weakref.proxy(source)
        self._field = f"{field}: {attribute.name}"
        any_of, all_of, none_of = map(self._keys, (given.any_of, given.all_of, given.none_of))
        self._wanted = [*any_of, *all_of]
        self._musts: list[Test] = [OneOf(attribute, frozenset([key])) for key in all_of]
        if any_of:
            self._musts.append(OneOf(attribute, frozenset(any_of)))
        if given.HasField("min") or given.HasField("max"):
            self._musts.append(self._bounds(given))
        self._must_not = OneOf(attribute, frozenset(none_of)) if none_of else None
        self.has_own_values = bool(self._musts or self._must_not)

    def anchor_keys(self, anchor: Anchor) -> frozenset[Any]:
        if not (anchor and self.message.same_as_anchor):
            return frozenset()
        return self._source.keys(  # type: ignore[no-any-return]
            self.attribute, anchor[0].attributes.value(self.attribute, anchor[1])
        )

    def masks(self, market: Market) -> Iterator[Array]:
        """A row must be in them all, and in those of `like_anchor`."""
        yield from map(market.attributes.mask, self._musts)
        if self._must_not:
            yield ~market.attributes.mask(self._must_not)

    def like_anchor(self, market: Market, anchor: Anchor) -> list[Array]:
        return [self._having(market, key) for key in self.anchor_keys(anchor)]

    def admits(self, market: Market, anchor: Anchor, row: int) -> bool:
        masks = (*self.masks(market), *self.like_anchor(market, anchor))
        return all(is_set(mask, row) for mask in masks)

    def unmatched(self, market: Market) -> Iterator[str]:
        """A sentence for each value that it asks for and that no listing of a market has."""
        for key in self._wanted[:_CHECKED]:
            if not self._having(market, key).any():
                yield self._lacking(f"No listing in {market.name}", key)

    def absent(self) -> Iterator[str]:
        """Likewise for each value of a category or a set that it names, in the whole export."""
        if sets := self._source.sets.get(self.attribute.name):
            named = {*self._wanted, *(self._must_not.values if self._must_not else ())}
            for key in sorted(sets.absent(named))[:_CHECKED]:
                yield self._lacking("No exported listing", key)

    def _lacking(self, subject: str, key: Any) -> str:
        name, sets = self.attribute.name, self._source.sets
        common = sets[name].common if name in sets else []
        close = difflib.get_close_matches(str(key)[:60], common, n=1, cutoff=0.75)
        hint = f" Did you mean {close[0]!r}?" if close and close[0] != key else ""
        return f"{subject} has {shown(key)} for {name}.{hint}"

    def __str__(self) -> str:
        """Such as "bedrooms must be at least 2"."""
        given, verb = self.message, "include" if self.attribute.type == "set" else "be"
        lists = {"one of": given.any_of, "all of": given.all_of, "none of": given.none_of}
        parts = [f"{words} {', '.join(values[:10])}" for words, values in lists.items() if values]
        parts += [f"at least {shown(given.min)}"] * given.HasField("min")
        parts += [f"at most {shown(given.max)}"] * given.HasField("max")
        parts += ["the same as the anchor's"] * given.same_as_anchor
        return f"{self.attribute.name} must {verb} {' and '.join(parts)}"

    def _having(self, market: Market, key: Any) -> Array:
        return market.attributes.mask(OneOf(self.attribute, frozenset([key])))

    def _keys(self, texts: Iterable[str]) -> list[Any]:
        return list(dict.fromkeys(map(self._key, texts)))

    def _key(self, text: str) -> Any:
        kind = self.attribute.type
        try:
            if kind == "flag":
                return FLAGS[text.strip().lower()]
            if kind == "number":
                return float(text)
        except (KeyError, ValueError):
            expected = "true or false" if kind == "flag" else "a number"
            raise InputError(f"{self._field} is {expected}, not {text[:60]!r}") from None
        (key,) = self._source.keys(self.attribute, [text] if kind == "set" else text)
        return key

    def _bounds(self, given: similar_pb2.Condition) -> Between:
        if self.attribute.type != "number":
            raise InputError(
                f"{self._field} is a {self.attribute.type}, and only a number has a min or a max"
            )
        low = given.min if given.HasField("min") else -math.inf
        high = given.max if given.HasField("max") else math.inf
        if not low <= high:
            raise InputError(f"{self._field} has min {shown(low)} and max {shown(high)}")
        return Between(self.attribute, low, high)


class Conditions:
    """Conditions that must all hold."""

    def __init__(self, each: Iterable[AttributeCondition], *, possible: bool = True) -> None:
        self.each, self._possible = list(each), possible
        self.relative = [one for one in self.each if one.message.same_as_anchor]

    def mask(self, market: Market, anchor: Anchor) -> Array:
        passing = market.attributes.combined(self, self._whatever_the_anchor, market)
        return (
            reduce(both, self._like_anchor(market, anchor), passing) if self.relative else passing
        )

    def _like_anchor(self, market: Market, anchor: Anchor) -> list[Array]:
        return [mask for one in self.relative for mask in one.like_anchor(market, anchor)]

    def _whatever_the_anchor(self, market: Market) -> Array:
        masks = (mask for one in self.each for mask in one.masks(market))
        passing = reduce(both, masks, market.attributes.everyone())
        return passing if self._possible else passing & 0


class RuleConditions(Conditions):
    """If they are left asking nothing, no listing matches.

    With no anchor's value to compare, "the same host" would otherwise hide every home.
    """

    def __init__(self, each: list[AttributeCondition], *, possible: bool) -> None:
        self._only_relative = possible and not any(one.has_own_values for one in each)
        super().__init__(each, possible=possible and not self._only_relative)

    def mask(self, market: Market, anchor: Anchor) -> Array:
        if self._only_relative and (masks := self._like_anchor(market, anchor)):
            return reduce(both, masks)
        return super().mask(market, None if self._only_relative else anchor)


def shown(value: Any) -> str:
    """An attribute's value, as a message gives it."""
    if value is None:
        return "unknown"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return f"{value:.15g}"
    return repr(value[:80]) if isinstance(value, str) else ", ".join(map(shown, value)) or "empty"
