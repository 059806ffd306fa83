"""A condition as a person types it, on the command line or in the inspector."""

import math
import re

from coview.core.errors import InputError
from coview.v1.similar_pb2 import Condition

ANCHOR = "@anchor"
_FORM = re.compile(r"\s*([^\s<>!=]+)\s*(?:(>=|<=|!=|==?|>|<)\s*(.*?))?\s*", re.DOTALL)
_EXAMPLES = f"bedrooms>=2, district=Alfama|Baixa, district!=Baixa or district={ANCHOR}"


def parse_condition(text: str) -> Condition:
    """A name alone asks for a flag to be true."""
    form = _FORM.fullmatch(text)
    if not form or form[3] == "" or (form[3] or "").startswith(("<", ">", "=")):
        raise InputError(f"{text[:80]!r} is no condition. Write one like {_EXAMPLES}.")
    name, sign, value = form.groups()
    if sign is None:
        return Condition(attribute=name, any_of=["true"])
    if sign in ("<", ">"):
        raise InputError(f"{text[:80]!r}: a bound is always included, so write {sign}=.")
    if sign == ">=":
        return Condition(attribute=name, min=_number(value, text))
    if sign == "<=":
        return Condition(attribute=name, max=_number(value, text))
    values = [each.strip() for each in value.split("|")]
    if ANCHOR in values and (sign == "!=" or len(values) > 1):
        raise InputError(f"{text[:80]!r}: {ANCHOR} must stand alone, as in {name}={ANCHOR}.")
    if sign == "!=":
        return Condition(attribute=name, none_of=values)
    if value == ANCHOR:
        return Condition(attribute=name, same_as_anchor=True)
    return Condition(attribute=name, any_of=values)


def _number(value: str, text: str) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except ValueError:
        pass
    raise InputError(f"{text[:80]!r}: a bound must be a number like 4.5.")
