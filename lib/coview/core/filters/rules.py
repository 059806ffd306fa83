"""A site's rules. One that hides is a filter. Boosts and pins reach ranking with the filters."""

import logging
import weakref
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np

from coview.core.catalogue.listing import Listing
from coview.core.errors import InputError
from coview.core.filters.conditions import Anchor, AttributeCondition, Conditions, RuleConditions
from coview.core.filters.filter import Filter, Keep, Search, keep_within
from coview.core.filters.rule_settings import Rule, RuleCondition
from coview.core.index.attributes import ExportAttributes, Memo
from coview.core.index.index import Index
from coview.core.index.market import Market
from coview.core.index.masks import both, is_set
from coview.core.parts import Array
from coview.v1 import similar_pb2

EFFECT = np.dtype([("boost", np.float32), ("pin", np.int32)])
_KEPT_CHOICES = 1024

_log = logging.getLogger(__name__)


class BoundRule(NamedTuple):
    """A rule, read under an export's schema."""

    rule: Rule
    where: Conditions
    when: Conditions | None

    def matches(self, search: Search, row: int) -> bool:
        return is_set(self.where.mask(search.market, search.anchor), row)


class _OfRules(Filter):
    """Its arguments are kept for each market. A request adds what depends on its anchor."""

    def __init__(self, rules: Sequence[BoundRule]) -> None:
        self.rules = rules
        self._relative = [place for place, each in enumerate(rules) if each.where.relative]


class HiddenFilter(_OfRules):
    steps: ClassVar[dict[str, Keep]] = {"hidden": keep_within}

    def prepare(self, search: Search) -> dict[str, Any]:
        market = search.market
        shown = market.attributes.combined(self, self._shown, market)
        for place in self._relative:
            shown = both(shown, ~self.rules[place].where.mask(market, search.anchor))
        return {"within": shown}

    def _shown(self, market: Market) -> Array:
        masks = (~x.where.mask(market, None) for x in self.rules if not x.where.relative)
        return reduce(both, masks, market.attributes.everyone())

    def why(self, step: str, search: Search, listing: Listing, row: int) -> str:
        names = (each.rule.name for each in self.rules if each.matches(search, row))
        return "; ".join(f"the rule {name!r} hides it" for name in names)


class Favours(_OfRules):
    """The rules that boost or pin. They remove no listing."""

    # For each rule: the mask of the rows that it matches, and its EFFECT.
    arguments: ClassVar[dict[str, Any]] = {
        "favoured": np.zeros((0, 0), np.uint64),
        "effects": np.zeros(0, EFFECT),
    }

    def __init__(self, rules: Sequence[BoundRule]) -> None:
        super().__init__(rules)
        self._effects = np.array([(x.rule.boost or 0, x.rule.pin or 0) for x in rules], EFFECT)

    def prepare(self, search: Search) -> dict[str, Any]:
        market = search.market
        favoured = market.attributes.combined(self, self._stacked, market)
        favoured = favoured.copy() if self._relative else favoured
        for place in self._relative:
            favoured[place] = self.rules[place].where.mask(market, search.anchor)[
                : favoured.shape[1]
            ]
        return {"favoured": favoured, "effects": self._effects}

    def _stacked(self, market: Market) -> Array:
        masks = [each.where.mask(market, None) for each in self.rules]
        words = min(map(len, masks))
        return np.stack([mask[:words] for mask in masks])


class AppliedRules(NamedTuple):
    """The rules of one request, in the order of the settings."""

    names: tuple[str, ...] = ()
    filters: tuple[Filter, ...] = ()
    hiding: Sequence[BoundRule] = ()
    # In the order of `Filters.effects`.
    favouring: Sequence[BoundRule] = ()


NO_RULES = AppliedRules()


class Rules:
    def __init__(self, rules: Sequence[Rule] = ()) -> None:
        self._rules, self._checked = rules, False
        self._bound = weakref.WeakKeyDictionary[ExportAttributes, tuple[list[BoundRule], Memo]]()

    def check(self, index: Index) -> tuple[list[BoundRule], Memo]:
        """Refuse a rule that the first index cannot test, such as one on an unknown attribute.

        If a later export drops an attribute, every listing's value of it counts as unknown.
        """
        if (bound := self._bound.get(index.attributes)) is None:
            rules = [self._bind(rule, index.attributes) for rule in self._rules]
            bound = self._bound[index.attributes] = rules, Memo(_KEPT_CHOICES)
            self._checked = True
        return bound

    def applying(self, index: Index, surface: str, anchor: Anchor) -> AppliedRules:
        if not self._rules:
            return NO_RULES
        rules, choices = self.check(index)
        # Which of the rules that have a `when` hold for this anchor.
        holds = [
            bool(anchor and is_set(when.mask(anchor[0], anchor), anchor[1]))
            for _, _, when in rules
            if when
        ]
        key = (surface, *holds)
        return choices.get(key) or choices.keep(key, _applied(rules, surface, iter(holds)))

    def _bind(self, rule: Rule, source: ExportAttributes) -> BoundRule:
        def read(conditions: list[RuleCondition]) -> Conditions:
            each, possible = [], True
            for given in conditions:
                try:
                    each.append(read_condition(rule, given, source))
                except InputError as error:
                    if not self._checked:
                        raise
                    _log.warning("%s Until then, every listing's value counts as unknown.", error)
                    possible &= not given.needs_a_value
            for one in each:
                for text in one.absent():
                    _log.warning("rule %r: %s", rule.name, text)
            return RuleConditions(each, possible=possible)

        return BoundRule(rule, read(rule.where), read(rule.when) if rule.when else None)


def read_condition(
    rule: Rule, given: RuleCondition, source: ExportAttributes
) -> AttributeCondition:
    message = similar_pb2.Condition(**given.model_dump())
    return AttributeCondition(message, source, f"rule {rule.name!r}", private_too=True)


def _applied(every: list[BoundRule], surface: str, holds: Iterator[bool]) -> AppliedRules:
    rules = [each for each in every if each.when is None or next(holds)]
    rules = [each for each in rules if surface in each.rule.surfaces or not each.rule.surfaces]
    hiding = [each for each in rules if each.rule.hide]
    favouring = [each for each in rules if not each.rule.hide]
    filters = (kind(own) for kind, own in ((HiddenFilter, hiding), (Favours, favouring)) if own)
    return AppliedRules(tuple(each.rule.name for each in rules), tuple(filters), hiding, favouring)
