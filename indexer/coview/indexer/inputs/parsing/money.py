"""Columns of money: their currency, and the unit that a header such as "Price (cents)" names."""

import re

from coview.core.catalogue.column_types import Money
from coview.core.catalogue.currencies import MINOR_DIGITS, USUAL_MINOR_DIGITS
from coview.indexer.inputs.findings import Effect
from coview.indexer.inputs.parsing.tables import RowCheck

_CENTS = re.compile(r"(?i:(?<!and )(?<![a-z])(cents?|centimes|pence|minor))(?![a-z])|[a-z]Cents\b")
_NOT_A_NIGHT = re.compile(
    r"(?i)\(.*(week|month|year|hour|stay|total|person|thousand|000|\bk\b).*\)"
)


def in_cents(name: str) -> tuple[str, ...]:
    """The other headers of a column of money."""
    return f"{name}_cents", f"{name}_in_cents", f"{name}_pence", f"{name}_minor"


def names_cents(header: str) -> bool:
    return bool(_CENTS.search(header))


def names_percent(header: str) -> bool:
    return bool(re.search(r"(?i)%|percent|(?<![a-z])pct", header))


def exact(amount: str, header: str, currency: str) -> str:
    """SQL for an amount in whole units of its currency, to as many places as coview keeps."""
    if names_cents(header):
        # Payment systems count each currency's smallest unit, so 9000 "cents" are 9000 yen.
        amount += f" / 10 ** coalesce(MAP {MINOR_DIGITS}[{currency}], {USUAL_MINOR_DIGITS})"
    return f"rounded({amount}, {Money.places})"


def in_other_currency(name: str, currency: str) -> str:
    """SQL: the cell of this column has a code, as in "90 GBP", and it is not the row's."""
    return f"{currency} IS NOT NULL AND {name} > 0 AND code_in({name}_cell::VARCHAR) <> {currency}"


def checks(name: str, header: str, currency: str) -> list[RowCheck]:
    other = in_other_currency(name, currency)
    found = [RowCheck(Effect.UNREADABLE, name, other, "is not in the currency of its listing")]
    if names_cents(header):
        problem = "counts cents, as its header says, and is converted"
        found.append(RowCheck(Effect.NOTED, name, f"{name} IS NOT NULL", problem))
    if name == "price" and _NOT_A_NIGHT.search(header) and "night" not in header.lower():
        problem = "is not the price of one night, as its header says"
        remedy = "Export the price of a night, or rename the column if it is one."
        found.append(RowCheck(Effect.REFUSED, name, f"{name} IS NOT NULL", problem, remedy))
    return found


def or_unreadable(name: str, currency: str | None = None) -> str:
    """SQL for a column, with NaN where its cell is given and cannot be used."""
    other = in_other_currency(name, currency) if currency else "false"
    return f"""CASE WHEN {name}_cell IS NOT NULL AND {name} IS NULL OR {other}
        THEN 'NaN'::DOUBLE ELSE {name} END"""
