"""The unit that the header of a column of money names, as in "Price (cents)"."""

import re

from coview.core.catalogue.currencies import MINOR_DIGITS, USUAL_MINOR_DIGITS

_CENTS = re.compile(r"(?i:(?<!and )(?<![a-z])(cents?|centimes|pence|minor))(?![a-z])|[a-z]Cents\b")
_NOT_A_NIGHT = re.compile(
    r"(?i)\(.*(week|month|year|hour|stay|total|person|thousand|000|\bk\b).*\)"
)


def in_cents(name: str) -> tuple[str, ...]:
    """The other headers of a column of money."""
    return f"{name}_cents", f"{name}_in_cents", f"{name}_pence", f"{name}_minor"


def names_cents(header: str) -> bool:
    return bool(_CENTS.search(header))


def names_no_night(header: str) -> bool:
    """Such as "Price (per week)"."""
    return bool(_NOT_A_NIGHT.search(header)) and "night" not in header.lower()


def from_cents(amount: str, currency: str) -> str:
    """SQL. Payment systems count each currency's smallest unit, so 9000 "cents" are 9000 yen."""
    return f"{amount} / 10 ** coalesce(MAP {MINOR_DIGITS}[{currency}], {USUAL_MINOR_DIGITS})"
