"""The `Listing` message of an event, which has one field for each column."""

import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from google.protobuf.struct_pb2 import Value

from coview.core.catalogue.amenities import canonical_amenity
from coview.core.catalogue.attributes import (
    BUILT_IN,
    FLAGS,
    MAX_ATTRIBUTES,
    Attribute,
    find_attribute,
)
from coview.core.catalogue.listing import COLUMNS
from coview.core.errors import InputError
from coview.v1 import inventory_pb2


def clean_listing(listing: inventory_pb2.Listing, field: str = "listing") -> list[str]:
    """Refuse a value that its column does not allow, and rewrite the others in one form.

    A field that says "unknown", such as a price of zero, is cleared, and its name is returned.
    `field` names the message in errors.
    """
    if len(listing.attributes.fields) > MAX_ATTRIBUTES:
        raise InputError(f"{field}.attributes may have at most {MAX_ATTRIBUTES} attributes")
    cleared = []
    for name, given in _given_columns(listing):
        column = COLUMNS[name]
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


def check_attributes(
    listing: inventory_pb2.Listing, attributes: Mapping[str, Attribute], field: str = "listing"
) -> None:
    """Refuse an attribute that the served export does not declare, or a value of another type."""
    for name, given in listing.attributes.fields.items():
        if name in BUILT_IN:
            raise InputError(f"{field}.attributes.{name} is built in: give it as {field}.{name}")
        attribute = find_attribute(attributes, name, f"{field}.attributes", private_too=True)
        try:
            _parse_attribute(attribute, given)
        except ValueError:
            expected = attribute.value_type.expected
            raise InputError(f"{field}.attributes.{name} must be {expected}") from None


def listing_values(
    listing: inventory_pb2.Listing,
    aliases: Mapping[str, str],
    attributes: Mapping[str, Attribute] = BUILT_IN,
) -> dict[str, Any]:
    """The fields of `Listing` that a clean message gives.

    Amenity aliases and attributes belong to an export, so messages stay as they came. An attribute
    that this export does not declare is left out. One that is null, or of another type, is None.
    """
    values = {name: COLUMNS[name].type.parse(given) for name, given in _given_columns(listing)}
    if "amenities" in values:
        names = {canonical_amenity(name, aliases) for name in values["amenities"]}
        values["amenities"] = sorted(names - {""})
    for name, given in listing.attributes.fields.items():
        if name in attributes and name not in BUILT_IN:
            values.setdefault("attributes", {})[name] = None
            with suppress(ValueError):
                values["attributes"][name] = _parse_attribute(attributes[name], given)
    return values


def _given_columns(listing: inventory_pb2.Listing) -> list[tuple[str, Any]]:
    return [(field.name, given) for field, given in listing.ListFields() if field.name in COLUMNS]


def _parse_attribute(attribute: Attribute, given: Value) -> Any:
    """None if it is unknown. Text may stand for a flag or a number, and one name for a set."""
    value: Any
    if attribute.type == "set" and given.HasField("list_value"):
        value = sorted({_as_text(name) for name in given.list_value.values} - {""})
    elif not (text := _as_text(given)):
        return None
    elif attribute.type == "flag":
        value = FLAGS.get(text.lower())
    elif attribute.type == "number":
        value = float(text)
    else:
        value = [text] if attribute.type == "set" else text
    if value is None or not attribute.value_type.allows(value):
        raise ValueError
    return value


def _as_text(given: Value) -> str:
    match given.WhichOneof("kind"):
        case "bool_value":
            return "true" if given.bool_value else "false"
        case "number_value":
            return repr(given.number_value).removesuffix(".0")
        case "struct_value" | "list_value":
            raise ValueError
    return unicodedata.normalize("NFC", given.string_value.strip())
