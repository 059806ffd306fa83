"""The `Listing` message of an event, which has one field for each column."""

from collections.abc import Mapping
from typing import Any

from coview.core.catalogue.amenities import canonical_amenity
from coview.core.catalogue.listing import COLUMNS
from coview.core.errors import InputError
from coview.v1 import inventory_pb2


def clean_listing(listing: inventory_pb2.Listing, field: str = "listing") -> list[str]:
    """Refuse a value that its column does not allow, and rewrite the others in one form.

    A field that says "unknown", such as a price of zero, is cleared, and its name is returned.
    `field` names the message in errors.
    """
    cleared = []
    for descriptor, given in listing.ListFields():
        name, column = descriptor.name, COLUMNS[descriptor.name]
        if isinstance(given, str):
            given = given.strip()
        try:
            value = None if given == "" else column.type.parse(given)
            if value is not None and not column.type.allows(value):
                raise ValueError
        except ValueError:
            shown = repr(given)[:60]
            raise InputError(
                f"{field}.{name} must be {column.type.expected}, not {shown}"
            ) from None
        if value is None or (column.zero_is_unknown and value == 0):
            listing.ClearField(name)  # type: ignore[arg-type]
            cleared.append(name)
        elif isinstance(given, str):
            setattr(listing, name, value if isinstance(value, str) else given)
    if listing.HasField("latitude") != listing.HasField("longitude"):
        raise InputError(f"give both {field}.latitude and {field}.longitude, or neither")
    return cleared


def listing_values(listing: inventory_pb2.Listing, aliases: Mapping[str, str]) -> dict[str, Any]:
    """The columns that a clean message gives, as `Listing` holds them.

    Amenity aliases belong to an export, so messages keep the names that they came with.
    """
    values = {
        descriptor.name: COLUMNS[descriptor.name].type.parse(given)
        for descriptor, given in listing.ListFields()
    }
    if "amenities" in values:
        names = {canonical_amenity(name, aliases) for name in values["amenities"]}
        values["amenities"] = sorted(names - {""})
    return values
