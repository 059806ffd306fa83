"""The listing lies within a distance of a point, along the globe."""

import math
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from coview.core.catalogue.listing import Listing
from coview.core.earth import EARTH_KM
from coview.core.errors import InputError
from coview.core.filters.filter import Keep, Search, TripFilter, all_given
from coview.core.index.columns import Columns
from coview.core.index.index import Index
from coview.core.index.layout import ANGLE, NOWHERE
from coview.core.index.masks import drop_if, rows_of
from coview.core.index.scan import AHEAD
from coview.core.kernels.casts import uint32, uint64
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import prefetch
from coview.core.parts import Array
from coview.v1 import similar_pb2

_RADIANS = math.radians(1 / ANGLE)


@kernel()
def keep_near(mask: Array, columns: Columns, filters: Any, shift: int) -> None:
    """By the haversine formula. As x - x³/6 <= sin x <= x, few rows need a sine."""
    latitude, longitude, reach = filters.near
    if reach < 0:
        return
    limit, centre = np.sin(reach / 2) ** 2, latitude * _RADIANS
    # The least and the most that the cosines' product can be, within reach to north or south.
    least = np.cos(centre) * np.cos(min(abs(centre) + reach, np.pi / 2))
    most = np.cos(centre) * np.cos(max(abs(centre) - reach, 0))
    facts, rows = columns.facts, rows_of(mask)
    for place in range(len(rows)):
        prefetch(facts, rows[uint64(min(place + AHEAD, len(rows) - 1))])
        home = facts[uint32(rows[place])]
        north = (home.latitude - latitude) * (_RADIANS / 2)
        east = np.int32(home.longitude - longitude) * (_RADIANS / 2)
        lower = (north - north**3 / 6) ** 2 + least * (east - east**3 / 6) ** 2
        outside = (lower > limit) | (2 * abs(north) > reach) | (home.latitude == NOWHERE)
        if (not outside) & (north**2 + most * east**2 > limit):
            cosines = np.cos(centre) * np.cos(home.latitude * _RADIANS)
            outside = np.sin(north) ** 2 + cosines * np.sin(east) ** 2 > limit
        drop_if(mask, rows[place], outside)


class NearFilter(TripFilter):
    steps: ClassVar[dict[str, Keep]] = {"near": keep_near}
    # The centre in ANGLE units, and the distance in radians.
    arguments: ClassVar[dict[str, Any]] = {"near": (0, 0, -1.0)}
    fields: ClassVar = {
        "near": pa.struct([(name, pa.float64()) for name in ("latitude", "longitude", "km")])
    }
    source = "near_source"

    def __init__(self, latitude: float, longitude: float, km: float) -> None:
        if not (-90 <= latitude <= 90 and -180 <= longitude <= 180 and 0 < km < math.inf):
            raise InputError(
                "near needs a latitude from -90 to 90, a longitude from -180 to 180 and km above "
                f"0, not {latitude:g}, {longitude:g} and {km:g}"
            )
        super().__init__({"latitude": latitude, "longitude": longitude, "km": km})
        centre = round(latitude * ANGLE), round(longitude * ANGLE)
        self._km, self._arguments = km, {"near": (*centre, min(km / EARTH_KM, math.pi))}

    @classmethod
    def read(cls, trip: similar_pb2.Trip, index: Index) -> Self:
        return cls.checked(all_given(trip.near, "near"))

    def prepare(self, search: Search) -> dict[str, Any]:
        return self._arguments

    def why(self, step: str, search: Search, listing: Listing, row: int) -> str:
        if listing.latitude is None:
            return "its place is unknown"
        return f"it is more than {self._km:g} km from the point"
