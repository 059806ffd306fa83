"""The listing has every amenity named."""

import difflib
from typing import Any, ClassVar, Self

import pyarrow as pa

from coview.core.catalogue.amenities import canonical_amenity
from coview.core.catalogue.listing import Listing
from coview.core.errors import InputError
from coview.core.filters.filter import Keep, Search, TripFilter, keep_within
from coview.core.index.index import Index
from coview.v1 import similar_pb2

MAX_AMENITIES = 50
MAX_AMENITY_LENGTH = 500


class AmenitiesFilter(TripFilter):
    steps: ClassVar[dict[str, Keep]] = {"amenities": keep_within}
    fields: ClassVar = {"amenities": pa.list_(pa.string())}
    source = "amenities_source"

    @classmethod
    def read(cls, trip: similar_pb2.Trip, index: Index) -> Self:
        names, aliases = trip.amenities, index.export.amenity_aliases
        if len(names) > MAX_AMENITIES or max(map(len, names)) > MAX_AMENITY_LENGTH:
            raise InputError(
                f"a trip may name {MAX_AMENITIES} amenities of {MAX_AMENITY_LENGTH} characters"
            )
        return cls(tuple(dict.fromkeys(canonical_amenity(name, aliases) for name in names)))

    def prepare(self, search: Search) -> dict[str, Any]:
        names, known = self.values["amenities"], search.index.amenities
        if not search.market.profile.has_amenities:
            raise search.lacks("amenities", "amenities")
        for name in names:
            if name not in known:
                close = difflib.get_close_matches(name[:60], known.common, n=1, cutoff=0.75)
                hint = f"; did you mean {close[0]!r}?" if close else ""
                raise InputError(f"no listing has the amenity {name!r}{hint}")
        return {"within": search.market.with_amenities(names)}

    def why(self, step: str, search: Search, listing: Listing, row: int) -> str:
        has = listing.amenities or ()
        return "it lacks " + ", ".join(name for name in self.values["amenities"] if name not in has)
