"""The listing has every amenity named."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import pyarrow as pa

from coview.core.catalogue.amenities import canonical_amenity
from coview.core.catalogue.listing import Listing
from coview.core.errors import InputError
from coview.core.filters.conditions import AttributeCondition, Conditions
from coview.core.filters.filter import Keep, Search, TripFilter, keep_within
from coview.core.filters.limits import MAX_VALUE_LENGTH
from coview.core.index.index import Index
from coview.v1 import similar_pb2

MAX_AMENITIES = 50


class AmenitiesFilter(TripFilter):
    steps: ClassVar[dict[str, Keep]] = {"amenities": keep_within}
    fields: ClassVar = {"amenities": pa.list_(pa.string())}
    source = "amenities_source"

    def __init__(self, names: list[str], index: Index) -> None:
        if len(names) > MAX_AMENITIES or max(map(len, names)) > MAX_VALUE_LENGTH:
            raise InputError(
                f"a trip may name {MAX_AMENITIES} amenities of {MAX_VALUE_LENGTH} characters"
            )
        aliases = index.export.amenity_aliases
        super().__init__(tuple(dict.fromkeys(canonical_amenity(name, aliases) for name in names)))
        given = similar_pb2.Condition(attribute="amenities", all_of=names)
        self._condition = AttributeCondition(given, index.attributes, "trip", private_too=False)
        self._conditions = Conditions([self._condition])

    @classmethod
    def read(cls, trip: similar_pb2.Trip, index: Index) -> Self:
        names, readings = trip.amenities[:], index.attributes.readings
        known = readings.get(key := (cls, *names))
        return known or readings.keep(key, cls(names, index), sum(map(len, names)))

    def prepare(self, search: Search) -> dict[str, Any]:
        if not search.market.profile.has_amenities:
            raise search.lacks("amenities", "amenities")
        return {"within": self._conditions.mask(search.market, None)}

    def why(self, step: str, search: Search, listing: Listing, row: int) -> str:
        has = listing.amenities or ()
        return "it lacks " + ", ".join(name for name in self.values["amenities"] if name not in has)

    def unmatched(self, search: Search) -> Iterator[str]:
        return self._condition.unmatched(search.market)
