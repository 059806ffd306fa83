"""Attributes, which conditions and rules test. Some are built in, and a site declares its own."""

import difflib
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import pyarrow as pa

from coview.core.catalogue import column_types as types
from coview.core.catalogue.amenities import canonical_amenity
from coview.core.errors import InputError

MAX_ATTRIBUTES = 200
# Distinct values of one category or set, among all the listings.
MAX_VALUES = 1_000_000
# A declared attribute's column in a table of listings is this and its name.
PREFIX = "attributes."
# How events and conditions spell the values of a flag.
FLAGS = {"true": True, "false": False}

AttributeType = Literal["flag", "category", "number", "set"]
_VALUE_TYPES: dict[AttributeType, types.ColumnType] = {
    "flag": types.Flag(),
    "category": types.Label(),
    "number": types.Number(-(10**15), 10**15),
    "set": types.Names(),
}


class Attribute(NamedTuple):
    name: str
    type: AttributeType
    # The model may use it to judge which homes are alike.
    similarity: bool = False
    # Requests may filter on it and ask for it. Rules can test every attribute.
    public: bool = True
    # The column of coview's own that it is read from, if any. Events that write that write this.
    follows: str | None = None

    @property
    def column(self) -> str:
        """Where a table of listings keeps it, as written. Null is unknown."""
        return self.name if self.name in BUILT_IN else PREFIX + self.name

    @property
    def value_type(self) -> types.ColumnType:
        return _VALUE_TYPES[self.type]

    def key(self, value: str, amenity_aliases: Mapping[str, str]) -> str:
        """The form in which two values of a category or a set are compared."""
        if self.name == "amenities":
            return canonical_amenity(value, amenity_aliases)
        if self.name == "host_id":
            return value.strip()
        return " ".join(unicodedata.normalize("NFKC", value).casefold().split())


BUILT_IN = {
    attribute.name: attribute
    for attribute in (
        Attribute("bedrooms", "number"),
        Attribute("bathrooms", "number"),
        Attribute("capacity", "number"),
        Attribute("room_type", "category"),
        Attribute("property_type", "category"),
        Attribute("instant_bookable", "flag"),
        Attribute("host_id", "category"),
        Attribute("amenities", "set"),
        Attribute("rating", "number"),
        Attribute("review_count", "number"),
    )
}


def find_attribute(
    attributes: Mapping[str, Attribute], name: str, field: str, *, private_too: bool = False
) -> Attribute:
    """Refuses an unknown name, as given in `field`. Callers never learn of a private one."""
    visible = {key: each for key, each in attributes.items() if each.public or private_too}
    if name in visible:
        return visible[name]
    if name == "price":
        advice = "Bound it with the trip's min_price and max_price."
        raise unknown_name(field, name, "an attribute", (), advice)
    raise unknown_name(field, name, "an attribute", visible, "Declare your own under [attributes].")


def unknown_name(
    field: str, name: str, wanted: str, known: Iterable[str], advice: str = ""
) -> InputError:
    """The error for a name that is none of `known`, with the nearest of them."""
    nearest = difflib.get_close_matches(name[:80].lower(), known, 1)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    fault = f"{field}: {name[:80]!r} is not {wanted}. {hint}{advice}"
    return InputError(fault.rstrip(), code="unknown_attribute")


def with_attributes(columns: pa.Schema, attributes: Mapping[str, Attribute]) -> pa.Schema:
    """Adds the declared attributes' columns, and marks those that the model may use."""
    fields = {field.name: field for field in columns}
    for each in attributes.values():
        fields.setdefault(each.column, pa.field(each.column, each.value_type.storage))
        if each.similarity:
            fields[each.column] = fields[each.column].with_metadata({"similarity": "true"})
    return pa.schema(fields.values())


def similarity_columns(listings: pa.Table) -> list[str]:
    """The columns of the attributes that are declared for similarity."""
    return [field.name for field in listings.schema if b"similarity" in (field.metadata or ())]
