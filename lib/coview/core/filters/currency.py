"""The currency of a trip's prices. It is stated like a filter, but removes no listing."""

from typing import ClassVar

import pyarrow as pa

from coview.core.catalogue.column_types import Currency
from coview.core.errors import InputError
from coview.core.filters.filter import Trip, TripFilter
from coview.core.index.market import Market


class TripCurrency(TripFilter):
    fields: ClassVar = {"currency": pa.string()}

    def __init__(self, currency: str) -> None:
        self.code = currency.upper()
        if not Currency().allows(self.code):
            raise InputError(f"currency must be a code like EUR, not {currency[:40]!r}")
        super().__init__(self.code)


def trip_currency(market: Market, trip: Trip, anchor: int | None) -> str | None:
    """The one named, else the anchor's, else the market's commonest."""
    if named := trip.find(TripCurrency):
        return named.code
    currencies = market.currencies
    if len(currencies) > 1 and anchor is not None:
        return currencies[int(market.facts[anchor]["currency"])]
    return currencies[0] if currencies else None
