"""The price of a night lies within bounds."""

import re
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from coview.core.catalogue.listing import Listing
from coview.core.errors import InputError, MissingDataError
from coview.core.filters.filter import Keep, Search, TripFilter
from coview.core.index.columns import Columns
from coview.core.index.masks import drop
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import lowest_bit
from coview.core.parts import Array

_DECIMAL = re.compile(r"[0-9]{1,12}(\.[0-9]{1,20})?")


@kernel()
def keep_priced(mask: Array, columns: Columns, filters: Any) -> None:
    """Rows lie in order of price, so each word's range settles all but the two at the bounds."""
    prices, ranges, facts = columns.prices, columns.price_ranges, columns.facts
    mixed, bounds = columns.mixed_currencies, filters.price_bounds
    if len(bounds) == 0:
        return
    low, high = bounds[0, 0], bounds[0, 1]
    for word in range(len(mask)):
        if not mixed and (ranges[word, 1] < low or ranges[word, 0] > high):
            mask[word] = 0
        elif mixed or ranges[word, 0] < low or ranges[word, 1] > high:
            unsure = mask[word]
            while unsure:
                row = (word << 6) + lowest_bit(unsure)
                unsure &= unsure - np.uint64(1)
                if mixed:
                    currency = min(facts[row].currency, len(bounds) - 1)
                    low, high = bounds[currency, 0], bounds[currency, 1]
                if not low <= prices[row] <= high:
                    drop(mask, row)


class PriceFilter(TripFilter):
    steps: ClassVar[dict[str, Keep]] = {"price": keep_priced}
    # As `Rates.bounds` gives them.
    arguments: ClassVar[dict[str, Any]] = {"price_bounds": np.zeros((0, 2))}
    fields: ClassVar = {"min_price": pa.string(), "max_price": pa.string()}
    source = "price_source"

    def __init__(self, low: str, high: str) -> None:
        super().__init__(low, high)
        self.low, self.high = low, high
        for name, price in self.values.items():
            if price and not _DECIMAL.fullmatch(price):
                raise InputError(f"{name} must be a decimal number like 120.50, not {price[:40]!r}")
        if low and high and float(low) > float(high):
            raise InputError(f"min_price ({low}) is above max_price ({high})")

    def prepare(self, search: Search) -> dict[str, Any]:
        bounds = search.rates.bounds(self.low, self.high, search.currency, search.market.currencies)
        if bounds is None:
            raise _cannot_compare(search)
        return {"price_bounds": bounds}

    def why(self, step: str, search: Search, listing: Listing, row: int) -> str:
        if listing.price is None:
            return "its price is unknown"
        low, high = search.filters.price_bounds[search.market.currencies.index(listing.currency)]
        price = f"{listing.price:.15g} {listing.currency or ''}".rstrip()
        if low > high:
            return f"its price of {price} has no rate to {search.currency}"
        side = f"below {low:.15g}" if listing.price < low else f"above {high:.15g}"
        return f"its price of {price} is {side}"


def _cannot_compare(search: Search) -> MissingDataError:
    market, currency = search.market, search.currency
    if not market.currencies:
        return search.lacks("prices", "price")
    if market.currencies == (None,):
        return MissingDataError(
            f"the prices of {market.name} have no currency, so they cannot be compared with "
            f"{currency}. Leave the currency out of the trip, or build with --currency."
        )
    used = ", ".join(filter(None, market.currencies))
    return MissingDataError(
        f"{market.name} is priced in {used}, and there is no rate from {currency}. "
        "Add both currencies to `rates` in coview.toml."
    )
