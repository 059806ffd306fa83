"""Messages from the values that a program has at hand: numbers, dates, decimals and flags."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from typing import Any, TypeAlias, TypedDict, TypeVar
from uuid import UUID

from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import Message

from coview.v1.similar_pb2 import Area, Condition, GetSimilarListingsRequest, Near, Trip

M = TypeVar("M", bound=Message)
Id: TypeAlias = str | int | UUID
Price: TypeAlias = Decimal | int | float | str
Fields: TypeAlias = Mapping[str, Any]


class SimilarArguments(TypedDict, total=False):
    """The fields of GetSimilarListingsRequest and of its Trip. None leaves one unset."""

    check_in: date | str | None
    check_out: date | str | None
    flexible_days: int | None
    guests: int | None
    min_price: Price | None
    max_price: Price | None
    min_total: Price | None
    max_total: Price | None
    currency: str | None
    amenities: Iterable[str] | None
    where: Iterable[Condition | Fields] | None
    area: Area | Fields | None
    near: Near | Fields | None
    count: int | None
    surface: str | int | None
    session_id: Id | None
    visitor_id: Id | None
    forget_trip: bool | None
    recent_listing_ids: Iterable[Id] | None
    exclude_ids: Iterable[Id] | None
    candidate_ids: Iterable[Id] | None
    fields: Iterable[str] | None


def to_message(kind: type[M], fields: Mapping[str, Any]) -> M:
    """From protobuf's JSON form, more leniently. Raises ValueError if the fields do not fit.

    An id, price or date may be a number, `Decimal` or `date`, and a time a `datetime`. An enum's
    value needs no prefix, as in "sold_out". A list may be any iterable, or its only item.
    """
    message = kind()
    _fill(message, fields)
    return message


def similar_request(anchor_id: Any, arguments: Mapping[str, Any]) -> GetSimilarListingsRequest:
    """From the fields of the request and of its Trip, side by side."""
    in_trip = Trip.DESCRIPTOR.fields_by_name
    given = {name: value for name, value in arguments.items() if name not in in_trip}
    given["trip"] = {name: value for name, value in arguments.items() if name in in_trip}
    request = to_message(GetSimilarListingsRequest, {"anchor_id": anchor_id, **given})
    # On the wire an empty list is no filter. The anchor is the one id that is never shown.
    if given.get("candidate_ids") is not None and not request.candidate_ids:
        request.candidate_ids.append(request.anchor_id)
    return request


def _fill(message: Message, fields: Mapping[str, Any]) -> None:
    """Text and nested messages are set here, several times faster than protobuf's parser does."""
    known, rest = _fields(message.DESCRIPTOR), {}
    for key, value in fields.items():
        if (field := known.get(key)) is None:
            rest[key] = value
        elif value is None:
            continue
        elif field.type == Field.TYPE_STRING and field.is_repeated:
            texts = [each if type(each) is str else as_text(each, key) for each in _items(value)]
            getattr(message, field.name).extend(texts)
        elif field.type == Field.TYPE_STRING:
            if isinstance(value, bool):
                raise ValueError(f"{key} needs text or a number, not a flag")
            setattr(message, field.name, as_text(value, key))
        elif field.message_type and field.message_type.file.package != "google.protobuf":
            _fill_nested(message, field, value)
        else:
            rest[key] = _standard(value, field)
    if rest:
        try:
            json_format.ParseDict(rest, message)
        except json_format.ParseError as error:
            raise ValueError(str(error)) from None


def _fill_nested(message: Message, field: Any, value: Any) -> None:
    if field.containing_oneof and (other := message.WhichOneof(field.containing_oneof.name)):
        raise ValueError(f"give either {other} or {field.name}")
    nested = getattr(message, field.name)
    for number, each in enumerate(_items(value) if field.is_repeated else [value]):
        inner = nested.add() if field.is_repeated else nested
        inner.SetInParent()
        if isinstance(each, Mapping):
            try:
                _fill(inner, each)
            except ValueError as error:
                place = f"{field.name}[{number}]" if field.is_repeated else field.name
                raise ValueError(f"in {place}: {error}") from None
        elif isinstance(each, type(inner)):
            inner.MergeFrom(each)
        else:
            raise ValueError(f"{field.name} needs the fields of {field.message_type.name}")


def _items(value: Any) -> Iterable[Any]:
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return value if several else [value]


def as_text(value: Any, key: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal):
        return f"{value:f}"
    # In pandas, ids become floats when their column has a gap, and dates are times at midnight.
    if isinstance(value, float) and value.is_integer():
        if abs(value) >= 2**53:
            raise ValueError(
                f"{key} has the float {value}, which has lost digits. Give it as text."
            )
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time.min:
        return str(value.date())
    if value is None or isinstance(value, Iterable):
        raise ValueError(f"{key} needs text or a number, not {type(value).__name__}")
    return str(value)


def _standard(value: Any, field: Any) -> Any:
    if field.enum_type and isinstance(value, str):
        name = f"{field.enum_type.name}_{value}".upper()
        return name if name in field.enum_type.values_by_name else value
    if isinstance(value, datetime):
        if value.tzinfo is None:
            raise ValueError(f"{field.name} needs a time zone")
        return value.isoformat()
    # The one open-ended message, a listing's attributes.
    if isinstance(value, Mapping):
        return {name: _standard(each, field) for name, each in value.items()}
    if isinstance(value, set | frozenset | tuple):
        return list(value)
    return float(value) if isinstance(value, Decimal) else value


@cache
def _fields(message: Any) -> dict[str, Any]:
    """By each way to write their names."""
    return {name: field for field in message.fields for name in (field.name, field.json_name)}
