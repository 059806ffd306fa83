"""The price of a night lies within bounds: that of the stay's nights, or else the base price."""

import math
import re
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from coview.core.catalogue.listing import Listing
from coview.core.errors import InputError, MissingDataError
from coview.core.filters.bounds import keep_bounded
from coview.core.filters.filter import Keep, Search, TripFilter, stay_of
from coview.core.index.columns import Columns
from coview.core.index.pricing import price_at
from coview.core.kernels.casts import bool_
from coview.core.kernels.compile import kernel
from coview.core.parts import Array

NO_BOUNDS = np.zeros((0, 2))
_DECIMAL = re.compile(r"[0-9]{1,12}(\.[0-9]{1,20})?")


@kernel()
def keep_priced(mask: Array, columns: Columns, filters: Any, shift: int) -> None:
    if len(filters.price_bounds):
        keep_bounded(mask, columns, filters.price_bounds, stay_of(filters, shift), bool_(False))


class BoundsFilter(TripFilter):
    """A lower and an upper amount, in the trip's currency."""

    def __init__(self, low: str, high: str) -> None:
        super().__init__(low, high)
        self.low, self.high = low, high
        for name, price in self.values.items():
            if price and not _DECIMAL.fullmatch(price):
                raise InputError(f"{name} must be a decimal number like 120.50, not {price[:40]!r}")
        if low and high and float(low) > float(high):
            raise InputError(
                "{} ({low}) is above {} ({high})".format(*self.values, low=low, high=high)
            )

    def bounds(self, search: Search) -> Array:
        bounds = search.rates.bounds(self.low, self.high, search.currency, search.market.currencies)
        if bounds is None:
            raise _cannot_compare(search)
        return bounds

    def outside(self, name: str, amount: float, search: Search, listing: Listing) -> str:
        if math.isnan(amount):
            return f"its {name} is unknown"
        currencies = search.market.currencies
        low, high = self.bounds(search)[currencies.index(listing.currency)]
        own = f"its {name} of {amount:.15g} {listing.currency or ''}".rstrip()
        if low > high:
            return f"{own} has no rate to {search.currency}"
        return f"{own} is below {low:.15g}" if amount < low else f"{own} is above {high:.15g}"


class PriceFilter(BoundsFilter):
    steps: ClassVar[dict[str, Keep]] = {"price": keep_priced}
    arguments: ClassVar[dict[str, Any]] = {"price_bounds": NO_BOUNDS}
    fields: ClassVar = {"min_price": pa.string(), "max_price": pa.string()}
    source = "price_source"

    def prepare(self, search: Search) -> dict[str, Any]:
        return {"price_bounds": self.bounds(search)}

    def why(self, step: str, search: Search, listing: Listing, row: int) -> str:
        if not search.filters.nights:
            return self.outside("price", listing.price or math.nan, search, listing)
        nightly = price_at(search.market.columns, row, search.stay).nightly
        return self.outside("nightly price", nightly, search, listing)


def _cannot_compare(search: Search) -> MissingDataError:
    market, currency = search.market, search.currency
    if not market.currencies:
        return search.lacks("prices", "price")
    if market.currencies == (None,):
        return MissingDataError(
            f"the prices of {market.name} have no currency, so they cannot be compared with "
            f"{currency}. Leave the currency out of the trip, or build with --currency.",
            code="missing_rate",
        )
    used = ", ".join(filter(None, market.currencies))
    return MissingDataError(
        f"{market.name} is priced in {used}, and there is no rate from {currency}. "
        "Add both currencies to `rates` in coview.toml.",
        code="missing_rate",
    )
