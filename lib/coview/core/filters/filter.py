"""The type of a filter, and what it is told of the market that it filters."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from operator import attrgetter
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

import pyarrow as pa
from google.protobuf.message import Message

from coview.core.catalogue.listing import Listing
from coview.core.catalogue.stay_price import Stay
from coview.core.errors import InputError, MissingDataError
from coview.core.filters.money import Rates
from coview.core.index.index import Index
from coview.core.index.market import Market
from coview.core.index.masks import keep
from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.v1 import similar_pb2

# `keep(mask, columns, filters, shift)` clears the bits of the rows that fail, for a stay that
# flexible dates have shifted by so many days.
Keep: TypeAlias = Callable[[Array, Any, Any, int], None]
Stated = TypeVar("Stated", bound="TripFilter")


class Filter:
    """The class declares a filter, and an instance is what one request asks of it."""

    # Its steps in the funnel, each with the kernel that applies it. Every request runs every
    # kernel, so one must return at once when its arguments have their defaults.
    steps: ClassVar[dict[str, Keep]] = {}
    # The fields that it adds to `Filters`, with defaults that ask nothing.
    arguments: ClassVar[dict[str, Any]] = {}

    def prepare(self, search: "Search") -> dict[str, Any]:
        """Its arguments in one market. A filter may instead give a mask, as `within`."""
        return {}

    def why(self, step: str, search: "Search", listing: Listing, row: int) -> str:
        """Why a listing fails one of its steps, such as "it sleeps 2"."""
        raise NotImplementedError

    def unmatched(self, search: "Search") -> Iterable[str]:
        """For a shortfall: a sentence for each value that it asks for and no listing has."""
        return ()


class TripFilter(Filter):
    """A filter that the traveller states. Sessions remember it, and the strip log has it."""

    # Its fields of the message Trip, each with the type of its column in the strip log.
    fields: ClassVar[dict[str, pa.DataType]]
    # The field of UsedTrip that says where it came from, if there is one.
    source: ClassVar[str] = ""
    # A session fills it into every trip that lacks it. Others go only into an empty trip.
    is_sticky: ClassVar[bool] = False

    def __init__(self, *values: Any) -> None:
        """A subclass checks the values of its fields, and passes on their canonical form."""
        self.values = dict(zip(self.fields, values, strict=True))

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "fields"):
            cls._given = attrgetter(*cls.fields)  # type: ignore[attr-defined]

    @classmethod
    def read(cls, trip: similar_pb2.Trip, index: Index) -> Self:
        """Called only if the trip has one of its fields. This default suits plain values."""
        return cls.checked(cls._given(trip))  # type: ignore[attr-defined]

    @classmethod
    @lru_cache(maxsize=32768)
    def checked(cls, given: Any) -> Self:
        """Requests that state the same share one filter."""
        return cls(*given) if isinstance(given, tuple) else cls(given)

    def is_past(self, trip: "Trip", today: int) -> bool:
        """Whether a session must forget it."""
        return False

    @cached_property
    def message(self) -> bytes:
        """Its fields, serialised. They merge into a Trip and a UsedTrip alike."""
        return similar_pb2.Trip(**self.values).SerializeToString()

    @property
    def logged(self) -> dict[str, Any]:
        return self.values


class Trip(dict[type[TripFilter], TripFilter]):
    """What the traveller has stated, by the kind of filter."""

    find: Callable[[type[Stated]], Stated | None] = dict.get  # type: ignore[assignment]
    # For `strip.response`: how it reads in a response, when the request stated it all.
    described: bytes | None = None


@dataclass(slots=True)
class Search:
    """One market, as one request searches it."""

    index: Index
    market: Market
    trip: Trip
    # That of the trip's prices.
    currency: str | None
    rates: Rates
    # The anchor's market and row. A feed has no anchor.
    anchor: tuple[Market, int] | None = None
    # False after a booking, when the search is for another trip than the anchor's.
    is_substitute: bool = True
    # What `fused.prepare` was given, and what it made of them.
    asked: tuple[Filter, ...] = ()
    filters: Any = None

    @property
    def stay(self) -> Stay:
        return Stay(self.filters.check_in, self.filters.nights, self.filters.guests)

    def lacks(self, what: str, asked: str) -> MissingDataError:
        return MissingDataError(
            f"{self.market.name} has no {what}, so it cannot be filtered by {asked}. "
            f"Leave that out of the trip, or build with {what}."
        )


def all_given(message: Message, field: str) -> tuple[Any, ...]:
    """The values of a message whose fields are all required."""
    given, names = message.ListFields(), message.DESCRIPTOR.fields_by_name
    if len(given) < len(names):
        missing = [name for name in names if not message.HasField(name)]
        raise InputError(f"{field} lacks {' and '.join(missing)}")
    return tuple([value for _, value in given])


def unmatched(search: Search) -> str:
    """The first few values that a search asks for and that no listing of its market has."""
    return " ".join(islice((text for one in search.asked for text in one.unmatched(search)), 5))


@kernel(inline="always")
def stay_of(filters: Any, shift: int) -> Stay:
    return Stay(filters.check_in + shift, filters.nights, filters.guests)


@kernel()
def keep_within(mask: Array, columns: Any, filters: Any, shift: int) -> None:
    """The kernel of every filter that gives a mask."""
    within = filters.within
    if len(within):
        mask[len(within) :] = 0  # The market has grown since that mask was made.
        keep(mask, within[: len(mask)])
