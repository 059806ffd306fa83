"""The list of filters, and the one kernel that applies them all."""

from collections import namedtuple
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numba.extending import register_jitable

from coview.core.days import date_of
from coview.core.errors import MissingDataError
from coview.core.filters.amenities import AmenitiesFilter
from coview.core.filters.bookable_soon import BookableSoonFilter
from coview.core.filters.currency import TripCurrency
from coview.core.filters.dates import DatesFilter, PastTripError
from coview.core.filters.excluded import ExcludedFilter
from coview.core.filters.filter import Filter, Keep, Search, Trip, TripFilter, keep_within
from coview.core.filters.guests import GuestsFilter
from coview.core.filters.price import PriceFilter
from coview.core.index.columns import Columns
from coview.core.index.index import Index
from coview.core.index.layout import OFFERED
from coview.core.index.masks import NO_WORDS
from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.v1 import similar_pb2

# In the order of Explain's funnel.
FILTERS: tuple[type[Filter], ...] = (
    DatesFilter,
    BookableSoonFilter,
    GuestsFilter,
    PriceFilter,
    TripCurrency,
    AmenitiesFilter,
    ExcludedFilter,
)
TRIP_FILTERS = tuple(kind for kind in FILTERS if issubclass(kind, TripFilter))
# One market cannot answer the trip. A request that spans markets passes over it.
REFUSALS = (MissingDataError, PastTripError)

_OWNERS = {
    similar_pb2.Trip.DESCRIPTOR.fields_by_name[name]: kind
    for kind in TRIP_FILTERS
    for name in kind.fields
}
_DEFAULTS = {"within": NO_WORDS} | {
    name: default for kind in FILTERS for name, default in kind.arguments.items()
}
_BOOKABLE_SOON, _NONE_EXCLUDED = BookableSoonFilter(), ExcludedFilter()

# Every filter's arguments in one market.
if TYPE_CHECKING:
    Filters: TypeAlias = Any
else:
    Filters = namedtuple("Filters", _DEFAULTS, defaults=_DEFAULTS.values())


def read_trip(message: similar_pb2.Trip, index: Index) -> Trip:
    trip = Trip()
    for field, _ in message.ListFields():
        if (kind := _OWNERS.get(field)) and kind not in trip:
            trip[kind] = kind.read(message, index)
    return trip


def request_filters(request: Any) -> list[Filter]:
    """Those of a strip's or a feed's request that are no part of its trip."""
    return [ExcludedFilter(ids) if (ids := request.exclude_ids) else _NONE_EXCLUDED]


def prepare(search: Search, others: Iterable[Filter]) -> Search:
    """Set a search's filters from its trip and the request's others, or raise a refusal."""
    market, asked = search.market, (*search.trip.values(), *others)
    today, end = market.today(), market.profile.calendar_end
    if end is not None and end <= today:
        raise MissingDataError(
            f"the calendar of {market.name} ran out on {date_of(end - 1)}. Publish a newer export, "
            f"or pass --today {date_of(search.index.export.day_to_try(market.name))} to try this "
            "one."
        )
    if DatesFilter not in search.trip and market.profile.has_calendar:
        asked += (_BOOKABLE_SOON,)
    arguments = _DEFAULTS.copy()
    for one in asked:
        within = arguments["within"]
        arguments.update(one.prepare(search))
        if within is not NO_WORDS and (other := arguments["within"]) is not within:
            # An event may have added rows in between.
            arguments["within"] = within[: len(other)] & other[: len(within)]
    search.asked, search.filters = asked, tuple.__new__(Filters, arguments.values())
    return search


def _in_turn(first: Keep, *others: Keep) -> Keep:
    """Kernels as one function, which the compiler inlines."""
    if not others:
        return first
    rest = _in_turn(*others)

    def keep(mask: Array, columns: Columns, filters: Filters) -> None:
        first(mask, columns, filters)
        rest(mask, columns, filters)

    inlined: Callable[[Keep], Keep] = register_jitable(inline="always")
    return inlined(keep)


# Masks come first, since they are the cheapest.
_keep_all = _in_turn(
    *dict.fromkeys([keep_within, *(keep for kind in FILTERS for keep in kind.steps.values())])
)


@kernel()
def eligible(columns: Columns, filters: Filters) -> Array:
    """The mask of the rows that are offered and pass every filter."""
    offered = columns.bits[OFFERED]
    mask = np.empty(len(offered), np.uint64)
    for word in range(len(mask)):
        mask[word] = offered[word]
    _keep_all(mask, columns, filters)
    return mask
