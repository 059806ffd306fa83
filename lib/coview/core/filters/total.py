"""What the party pays for the whole stay lies within bounds."""

from typing import Any, ClassVar

import pyarrow as pa

from coview.core.catalogue.listing import Listing
from coview.core.errors import InputError
from coview.core.filters.bounds import keep_bounded
from coview.core.filters.dates import DatesFilter
from coview.core.filters.filter import Keep, Search, Trip, stay_of
from coview.core.filters.price import NO_BOUNDS, BoundsFilter
from coview.core.index.columns import Columns
from coview.core.index.pricing import price_at
from coview.core.kernels.casts import bool_
from coview.core.kernels.compile import kernel
from coview.core.parts import Array


@kernel()
def keep_affordable(mask: Array, columns: Columns, filters: Any, shift: int) -> None:
    if len(filters.total_bounds):
        keep_bounded(mask, columns, filters.total_bounds, stay_of(filters, shift), bool_(True))


class TotalFilter(BoundsFilter):
    steps: ClassVar[dict[str, Keep]] = {"total": keep_affordable}
    arguments: ClassVar[dict[str, Any]] = {"total_bounds": NO_BOUNDS}
    fields: ClassVar = {"min_total": pa.string(), "max_total": pa.string()}
    source = "total_source"

    def is_past(self, trip: Trip, today: int) -> bool:
        dates = trip.find(DatesFilter)
        return dates is None or dates.is_past(trip, today)

    def prepare(self, search: Search) -> dict[str, Any]:
        if DatesFilter not in search.trip:
            raise InputError("min_total and max_total need check_in and check_out")
        return {"total_bounds": self.bounds(search)}

    def why(self, step: str, search: Search, listing: Listing, row: int) -> str:
        total = price_at(search.market.columns, row, search.stay).total
        return self.outside("total", total, search, listing)
