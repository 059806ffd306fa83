"""One listing, and the table that holds many. Each column is declared here, and only here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from typing import Any, NamedTuple

import pyarrow as pa

from coview.core.catalogue import column_types as types
from coview.core.catalogue.attributes import BUILT_IN, PREFIX, Attribute, with_attributes
from coview.core.catalogue.column_types import MAX_ID_BYTES as MAX_ID_BYTES
from coview.core.catalogue.column_types import ColumnType

MAX_PREPARATION_NIGHTS = 60


class Column(NamedTuple):
    type: ColumnType
    # Other headers that a file may give it.
    aliases: tuple[str, ...] = ()
    required: bool = False
    zero_is_unknown: bool = False
    # The first version of the export's format that has it.
    since: int = 1


def _column(type: ColumnType, *aliases: str, default: Any = None, **traits: Any) -> Any:
    column = Column(type, aliases, **traits)
    if column.required:
        return field(metadata={"column": column})
    return field(default=default, metadata={"column": column})


@dataclass(frozen=True)
class Listing:
    """A row of `LISTINGS`, already cleaned. None means unknown.

    Amenities have their canonical names. A place has both coordinates or neither.
    """

    listing_id: str = _column(types.Id(), "id", required=True)
    market: str = _column(types.Label(), required=True)
    latitude: float | None = _column(types.Number(-90, 90), "lat")
    longitude: float | None = _column(types.Number(-180, 180), "lon", "lng")
    price: float | None = _column(types.Money(), zero_is_unknown=True)
    currency: str | None = _column(types.Currency())
    capacity: int | None = _column(
        types.Whole(0, 10_000), "accommodates", "max_guests", zero_is_unknown=True
    )
    host_id: str | None = _column(types.Id())
    bedrooms: float | None = _column(types.Rooms())
    bathrooms: float | None = _column(types.Rooms())
    property_type: str | None = _column(types.Label())
    room_type: str | None = _column(types.Label())
    amenities: Sequence[str] | None = _column(types.Names())
    minimum_nights: int | None = _column(types.Whole(), "min_nights", zero_is_unknown=True)
    maximum_nights: int | None = _column(types.Whole(), "max_nights", zero_is_unknown=True)
    timezone: str | None = _column(types.Zone())
    instant_bookable: bool | None = _column(types.Flag())
    host_since: date | None = _column(types.Date())  # noqa: RUF009
    name: str | None = _column(types.Text())
    description: str | None = _column(types.Text())
    photo: str | None = _column(types.Text(), "picture_url", "photo_url")
    photo_hash: str | None = _column(types.Id())
    unit_id: str | None = _column(types.Id())
    active: bool = _column(types.Flag(), "is_active", "is_published", "is_listed", default=True)
    # The price of a stay. NaN is a value that a file gave and that could not be read.
    cleaning_fee: float | None = _column(types.Money(), since=2)
    extra_guest_fee: float | None = _column(types.Money(), "extra_people", since=2)
    guests_included: int | None = _column(types.Whole(0, 10_000), since=2)
    weekly_discount: float | None = _column(types.Fraction(), since=2)
    monthly_discount: float | None = _column(types.Fraction(), since=2)
    fee_rate: float | None = _column(types.Fraction(), since=2)
    # The rules of a stay.
    check_in_days: int | None = _column(types.Weekdays(), zero_is_unknown=True, since=2)
    check_out_days: int | None = _column(types.Weekdays(), zero_is_unknown=True, since=2)
    advance_notice_days: int | None = _column(types.Whole(0, 30_000), since=2)
    booking_window_days: int | None = _column(types.Whole(0, 30_000), since=2)
    preparation_nights: int | None = _column(types.Whole(0, MAX_PREPARATION_NIGHTS), since=2)
    identical_units: int | None = _column(types.Whole(1, types.MAX_UNITS), since=2)
    # Out of 5, 10 or 100, as the site has it.
    rating: float | None = _column(types.Number(0, 100), "review_scores_rating", since=2)
    review_count: int | None = _column(types.Whole(), "number_of_reviews", since=2)
    url: str | None = _column(types.Text(), "listing_url", since=2)
    # The site's own attributes that are known, by name.
    attributes: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def value_of(self, attribute: Attribute) -> Any:
        name = attribute.name
        return getattr(self, name) if name in BUILT_IN else self.attributes.get(name)


COLUMNS: dict[str, Column] = {
    each.name: each.metadata["column"] for each in fields(Listing) if each.metadata
}
LISTINGS = pa.schema([(name, column.type.storage) for name, column in COLUMNS.items()])


def listings_schema(attributes: Mapping[str, Attribute]) -> pa.Schema:
    return with_attributes(LISTINGS, attributes)


def listings_table(
    listings: Sequence[Listing], attributes: Mapping[str, Attribute] = BUILT_IN
) -> pa.Table:
    rows = [
        vars(listing) | {PREFIX + name: value for name, value in listing.attributes.items()}
        for listing in listings
    ]
    return pa.Table.from_pylist(rows, schema=listings_schema(attributes))


def listing_at(table: pa.Table, row: int) -> Listing:
    values = {name: table[name][row].as_py() for name in table.column_names}
    attributes = {
        name.removeprefix(PREFIX): value
        for name, value in values.items()
        if name.startswith(PREFIX) and value is not None
    }
    return Listing(**{name: values[name] for name in COLUMNS}, attributes=attributes)
