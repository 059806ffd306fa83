"""The listing lies within a rectangle of the map. Places are kept to about a centimetre."""

from typing import Any, ClassVar, Self

import pyarrow as pa

from coview.core.catalogue.listing import Listing
from coview.core.errors import InputError
from coview.core.filters.filter import Keep, Search, TripFilter, all_given
from coview.core.index.columns import Columns
from coview.core.index.index import Index
from coview.core.index.layout import ANGLE
from coview.core.index.masks import drop_if, rows_of
from coview.core.index.scan import AHEAD
from coview.core.kernels.casts import uint32, uint64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.parts import Array
from coview.v1 import similar_pb2

_EDGES = ("south", "west", "north", "east")
_TURN = 2**32


@kernel()
def keep_in_area(mask: Array, columns: Columns, filters: Any, shift: int) -> None:
    south, north, west, width = filters.area
    if width < 0:
        return
    facts, rows = columns.facts, rows_of(mask)
    for place in range(len(rows)):
        prefetch(facts, rows[uint64(min(place + AHEAD, len(rows) - 1))])
        home = facts[uint32(rows[place])]
        inside = (south <= home.latitude) & (home.latitude <= north)
        drop_if(mask, rows[place], not inside & ((home.longitude - west) & _TURN - 1 <= width))


class AreaFilter(TripFilter):
    steps: ClassVar[dict[str, Keep]] = {"area": keep_in_area}
    # South, north, west, and how far east of that it reaches, all in ANGLE units.
    arguments: ClassVar[dict[str, Any]] = {"area": (0, 0, 0, -1)}
    fields: ClassVar = {"area": pa.struct([(edge, pa.float64()) for edge in _EDGES])}
    source = "area_source"

    def __init__(self, south: float, west: float, north: float, east: float) -> None:
        if not (-90 <= south <= north <= 90 and -180 <= west <= 180 and -180 <= east <= 180):
            raise InputError(
                "area needs south and north from -90 to 90 in that order, and west and east from "
                f"-180 to 180, not south {south:g}, west {west:g}, north {north:g}, east {east:g}"
            )
        super().__init__({"south": south, "west": west, "north": north, "east": east})
        start = round(west * ANGLE)
        width = round(east * ANGLE) - start + _TURN * (west > east)
        self._arguments = {"area": (round(south * ANGLE), round(north * ANGLE), start, width)}

    @classmethod
    def read(cls, trip: similar_pb2.Trip, index: Index) -> Self:
        return cls.checked(all_given(trip.area, "area"))

    def prepare(self, search: Search) -> dict[str, Any]:
        return self._arguments

    def why(self, step: str, search: Search, listing: Listing, row: int) -> str:
        if listing.latitude is None:
            return "its place is unknown"
        return f"it lies outside the area, at {listing.latitude:.5f}, {listing.longitude:.5f}"
