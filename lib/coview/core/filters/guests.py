"""The party fits the listing's capacity."""

from typing import Any, ClassVar

import pyarrow as pa

from coview.core.catalogue.listing import Listing
from coview.core.errors import InputError
from coview.core.filters.filter import Keep, Search, TripFilter
from coview.core.index.columns import Columns
from coview.core.index.layout import GUEST_PLANES, SLEEPS
from coview.core.index.masks import drop, keep, rows_of
from coview.core.kernels.compile import kernel
from coview.core.parts import Array

MAX_GUESTS = 1000


@kernel()
def keep_roomy(mask: Array, columns: Columns, filters: Any, shift: int) -> None:
    if filters.guests:
        keep(mask, columns.bits[SLEEPS + min(filters.guests, GUEST_PLANES) - 1])
    if filters.guests > GUEST_PLANES:
        for row in rows_of(mask):
            if columns.facts[row].capacity < filters.guests:
                drop(mask, row)


class GuestsFilter(TripFilter):
    steps: ClassVar[dict[str, Keep]] = {"guests": keep_roomy}
    arguments: ClassVar[dict[str, Any]] = {"guests": 0}
    fields: ClassVar = {"guests": pa.int32()}
    source = "guests_source"
    is_sticky = True

    def __init__(self, guests: int) -> None:
        if not 0 < guests <= MAX_GUESTS:
            raise InputError(f"guests must be from 1 to {MAX_GUESTS}, not {guests}")
        super().__init__(guests)

    def prepare(self, search: Search) -> dict[str, Any]:
        if not search.market.profile.has_capacities:
            raise search.lacks("capacities", "guests")
        return self.values

    def why(self, step: str, search: Search, listing: Listing, row: int) -> str:
        return f"it sleeps {listing.capacity}" if listing.capacity else "its capacity is unknown"
