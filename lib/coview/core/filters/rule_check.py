"""Checking a site's rules against an export, before any server has to."""

from collections.abc import Sequence

from coview.core.catalogue.export import Export
from coview.core.filters.rule_settings import Rule
from coview.core.filters.rules import read_condition
from coview.core.index.attributes import ExportAttributes, inverted_parts


def check_rules(rules: Sequence[Rule], export: Export) -> list[str]:
    """Refuses what a server would refuse, and returns what it would warn of."""
    if not rules:
        return []
    source, warnings = ExportAttributes(export, inverted_parts(export)), []
    for rule in rules:
        for given in (*rule.where, *rule.when):
            condition = read_condition(rule, given, source)
            warnings += [f"rule {rule.name!r}: {text}" for text in condition.absent()]
    return list(dict.fromkeys(warnings))
