"""One listing, and the table that holds many. Null and None mean unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

MAX_ID_BYTES = 256

LISTINGS = pa.schema(
    [
        ("listing_id", pa.string()),
        ("market", pa.string()),
        ("latitude", pa.float64()),
        ("longitude", pa.float64()),
        ("price", pa.float64()),
        ("currency", pa.string()),
        ("capacity", pa.int32()),
        ("host_id", pa.string()),
        ("bedrooms", pa.float32()),
        ("bathrooms", pa.float32()),
        ("property_type", pa.string()),
        ("room_type", pa.string()),
        ("amenities", pa.list_(pa.string())),
        ("minimum_nights", pa.int32()),
        ("maximum_nights", pa.int32()),
        ("timezone", pa.string()),
        ("instant_bookable", pa.bool_()),
        ("host_since", pa.date32()),
        ("name", pa.string()),
        ("description", pa.string()),
        ("photo", pa.string()),
        ("photo_hash", pa.string()),
        ("unit_id", pa.string()),
        ("active", pa.bool_()),
    ]
)


@dataclass(frozen=True)
class Listing:
    """A row of `LISTINGS`, already cleaned.

    Prices are above zero, currencies upper case, amenities canonical, and zones known to
    zoneinfo. A place has both coordinates or neither. A maximum of no nights is None.
    """

    listing_id: str
    market: str
    latitude: float | None = None
    longitude: float | None = None
    price: float | None = None
    currency: str | None = None
    capacity: int | None = None
    host_id: str | None = None
    bedrooms: float | None = None
    bathrooms: float | None = None
    property_type: str | None = None
    room_type: str | None = None
    amenities: Sequence[str] | None = None
    minimum_nights: int | None = None
    maximum_nights: int | None = None
    timezone: str | None = None
    instant_bookable: bool | None = None
    host_since: date | None = None
    name: str | None = None
    description: str | None = None
    photo: str | None = None
    photo_hash: str | None = None
    unit_id: str | None = None
    active: bool = True


def listings_table(listings: Sequence[Listing]) -> pa.Table:
    return pa.Table.from_pylist([vars(listing) for listing in listings], schema=LISTINGS)


def listing_at(table: pa.Table, row: int) -> Listing:
    return Listing(**{name: table[name][row].as_py() for name in LISTINGS.names})
