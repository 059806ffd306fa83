"""How much conditions may ask. Settings check it too, so this module must not load numba."""

from collections.abc import Sequence
from typing import Any

from coview.core.errors import InputError

MAX_CONDITIONS = 50
# In all the conditions of a trip, or of a rule.
MAX_VALUES = 2000
MAX_VALUE_LENGTH = 500


def check_sizes(messages: Sequence[Any], field: str) -> None:
    if len(messages) > MAX_CONDITIONS:
        raise InputError(f"{field} may have {MAX_CONDITIONS} conditions, not {len(messages):,}")
    lists = [part for each in messages for part in (each.any_of, each.all_of, each.none_of)]
    if (count := sum(map(len, lists))) > MAX_VALUES:
        raise InputError(f"{field} may list {MAX_VALUES:,} values in all, not {count:,}")
    if any(len(value) > MAX_VALUE_LENGTH for part in lists for value in part):
        raise InputError(f"a value in {field} may have {MAX_VALUE_LENGTH} characters")
