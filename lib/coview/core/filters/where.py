"""The listing meets every condition of the trip's `where`."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import pyarrow as pa

from coview.core.catalogue.listing import Listing
from coview.core.filters.conditions import AttributeCondition, Conditions, shown
from coview.core.filters.filter import Keep, Search, TripFilter, keep_within
from coview.core.filters.limits import check_sizes
from coview.core.index.index import Index
from coview.v1 import similar_pb2

_TEXTS = pa.list_(pa.string())
_CONDITION = pa.struct(
    [
        ("attribute", pa.string()),
        *((name, _TEXTS) for name in ("any_of", "all_of", "none_of")),
        *((name, pa.float64()) for name in ("min", "max")),
        ("same_as_anchor", pa.bool_()),
    ]
)
_serialise = similar_pb2.Condition.SerializeToString


class WhereFilter(TripFilter):
    steps: ClassVar[dict[str, Keep]] = {"where": keep_within}
    fields: ClassVar = {"where": pa.list_(_CONDITION)}
    source = "where_source"

    def __init__(self, conditions: Conditions) -> None:
        self._conditions = conditions
        super().__init__([_plain(one.message) for one in conditions.each])

    @classmethod
    def read(cls, trip: similar_pb2.Trip, index: Index) -> Self:
        source, given = index.attributes, tuple(map(_serialise, trip.where))
        if known := source.readings.get(given):
            return known  # type: ignore[no-any-return]
        check_sizes(trip.where, "trip.where")
        # Copies, which do not keep the whole request in memory.
        messages = map(similar_pb2.Condition.FromString, given)
        each = (AttributeCondition(x, source, "trip.where", private_too=False) for x in messages)
        return source.readings.keep(given, cls(Conditions(each)), sum(map(len, given)))

    def prepare(self, search: Search) -> dict[str, Any]:
        return {"within": self._conditions.mask(search.market, search.anchor)}

    def why(self, step: str, search: Search, listing: Listing, row: int) -> str:
        return "; ".join(
            f"{one}, and its own is {shown(listing.value_of(one.attribute))[:200]}"
            for one in self._conditions.each
            if not one.admits(search.market, search.anchor, row)
        )

    def unmatched(self, search: Search) -> Iterator[str]:
        for one in self._conditions.each:
            yield from one.unmatched(search.market)


def _plain(condition: similar_pb2.Condition) -> dict[str, Any]:
    return {
        field.name: value[:] if _CONDITION.field(field.name).type == _TEXTS else value
        for field, value in condition.ListFields()
    }
