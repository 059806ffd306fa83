"""The list of filters, and the one kernel that applies them all."""

from collections import namedtuple
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from coview.core.days import date_of
from coview.core.errors import MissingDataError
from coview.core.filters.amenities import AmenitiesFilter
from coview.core.filters.area import AreaFilter
from coview.core.filters.bookable_soon import BookableSoonFilter
from coview.core.filters.candidates import CandidatesFilter
from coview.core.filters.currency import TripCurrency
from coview.core.filters.dates import DatesFilter, PastTripError
from coview.core.filters.excluded import ExcludedFilter
from coview.core.filters.filter import Filter, Search, Trip, TripFilter, keep_within
from coview.core.filters.flexible import SHIFTS, FlexibleDates
from coview.core.filters.guests import GuestsFilter
from coview.core.filters.near import NearFilter
from coview.core.filters.price import PriceFilter
from coview.core.filters.rules import Favours, HiddenFilter
from coview.core.filters.total import TotalFilter
from coview.core.filters.where import WhereFilter
from coview.core.index.columns import Columns
from coview.core.index.index import Index
from coview.core.index.layout import OFFERED
from coview.core.index.masks import NO_WORDS, both
from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import in_turn
from coview.core.parts import Array
from coview.v1 import similar_pb2

# In the order of Explain's funnel.
FILTERS: tuple[type[Filter], ...] = (
    DatesFilter,
    FlexibleDates,
    BookableSoonFilter,
    GuestsFilter,
    PriceFilter,
    TotalFilter,
    TripCurrency,
    AmenitiesFilter,
    WhereFilter,
    AreaFilter,
    NearFilter,
    CandidatesFilter,
    HiddenFilter,
    Favours,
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
    """Requests that state the same share one Trip, so it must not be changed."""
    given, readings = message.SerializeToString(), index.attributes.readings
    if (trip := readings.get(given)) is None:
        trip = Trip()
        for field, _ in message.ListFields():
            if (kind := _OWNERS.get(field)) and kind not in trip:
                trip[kind] = kind.read(message, index)
        readings.keep(given, trip, len(given))
    return trip


def request_filters(request: Any) -> list[Filter]:
    """Those of a strip's request that are no part of its trip."""
    filters: list[Filter] = [
        ExcludedFilter(ids) if (ids := request.exclude_ids) else _NONE_EXCLUDED
    ]
    return [*filters, CandidatesFilter(ids)] if (ids := request.candidate_ids) else filters


def prepare(search: Search, others: Iterable[Filter]) -> Search:
    """Set a search's filters from its trip and the request's others, or raise a refusal."""
    market, asked = search.market, (*search.trip.values(), *others)
    today, end = market.today(), market.profile.calendar_end
    if end is not None and end <= today:
        raise MissingDataError(
            f"the calendar of {market.name} ran out on {date_of(end - 1)}. Publish a newer export, "
            f"or pass --today {date_of(search.index.export.day_to_try(market.name))} to try this "
            "one.",
            code="calendar_expired",
        )
    if DatesFilter not in search.trip and market.profile.has_calendar:
        asked += (_BOOKABLE_SOON,)
    arguments = _DEFAULTS.copy()
    for one in asked:
        own = one.prepare(search)
        if "within" in own and arguments["within"] is not NO_WORDS:
            own = own | {"within": both(arguments["within"], own["within"])}
        arguments |= own
    search.asked, search.filters = asked, tuple.__new__(Filters, arguments.values())
    return search


# Masks come first, since they are the cheapest.
_keep_passing = in_turn(
    *dict.fromkeys([keep_within, *(keep for kind in FILTERS for keep in kind.steps.values())])
)


class Offers(NamedTuple):
    """The rows that pass every filter, and for which dates."""

    mask: Array
    # With flexible dates: the rows that are offered for each of SHIFTS after the first.
    shifted: Array


@kernel()
def offers(columns: Columns, filters: Filters, among: Array) -> Offers:
    """Of the rows of a mask, or of all if it is empty. Each gets the first shift that passes."""
    among = among if len(among) else columns.bits[OFFERED]
    words, mask = len(among), np.zeros(len(among), np.uint64)
    by_shift = np.zeros((2 * filters.flexible_days + 1, words), np.uint64)
    for place in range(len(by_shift)):
        if place == 0 or filters.check_in + SHIFTS[place] >= columns.today:
            own = by_shift[place]
            for word in range(words):
                own[word] = among[word] & ~mask[word]
            _keep_passing(own, columns, filters, SHIFTS[place])
            for word in range(words):
                mask[word] |= own[word]
    return Offers(mask, by_shift[1:])


def all_offers(columns: Columns, filters: Filters) -> Offers:
    return offers(columns, filters, NO_WORDS)


def eligible(columns: Columns, filters: Filters) -> Array:
    """The mask of the rows that are offered and pass every filter."""
    return all_offers(columns, filters).mask
