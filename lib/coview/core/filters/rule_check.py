"""Checking a site's rules against an export, before any server has to."""

from collections.abc import Sequence

from coview.core.catalogue.export import Export
from coview.core.filters.conditions import AttributeCondition
from coview.core.filters.rule_settings import Rule
from coview.core.index.attributes import ExportAttributes, inverted_parts
from coview.v1.similar_pb2 import Condition


def check_rules(rules: Sequence[Rule], export: Export) -> list[str]:
    """Refuses what a server would refuse, and returns what it would warn of."""
    if not rules:
        return []
    source, warnings = ExportAttributes(export, inverted_parts(export)), []
    for rule in rules:
        for given in (*rule.where, *rule.when):
            message, field = Condition(**given.model_dump()), f"rule {rule.name!r}"
            condition = AttributeCondition(message, source, field, private_too=True)
            warnings += [f"{field}: {text}" for text in condition.absent()]
    return list(dict.fromkeys(warnings))
