"""Messages to and from protobuf's standard JSON form."""

import json
import math
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import Message

from coview.client.messages import to_message
from coview.core.errors import InputError

# Protobuf parses JSON in Python, so a body of tiny values would hold a server for many seconds.
MAX_OBJECTS, MAX_VALUES = 100_000, 1_000_000

_Convert = Callable[[Any], Any]
_AS_THEY_ARE = {Field.TYPE_STRING, Field.TYPE_BOOL, Field.TYPE_INT32, Field.TYPE_UINT32}
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode
# Zeros and empty lists are written too, so that a caller need not know protobuf's defaults.
to_standard = partial(json_format.MessageToDict, always_print_fields_with_no_presence=True)


def json_reader(kind: type[Message]) -> Callable[[bytes], Message]:
    def read(body: bytes) -> Message:
        if body.count(b"{") > MAX_OBJECTS or body.count(b",") > MAX_VALUES:
            raise InputError(
                f"a body may hold {MAX_OBJECTS:,} objects and {MAX_VALUES:,} values. Send several."
            )
        try:
            if body.lstrip()[:1] not in (b"{", b""):
                raise ValueError("it must be a JSON object")
            return to_message(kind, json.loads(body.strip() or b"{}", object_pairs_hook=_object))
        # The parser raises whatever a value of the wrong type leads to.
        except Exception as error:
            raise InputError(f"the body is not a {kind.DESCRIPTOR.name}: {error}") from None

    return read


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"it has the duplicate key {repeated}")
    return fields


def json_writer(kind: type[Message]) -> Callable[[Message], bytes]:
    """The same as `to_standard` gives, in under half the time."""
    convert = _converter(kind.DESCRIPTOR)
    return lambda message: _encode(convert(message)).encode()


@cache
def _converter(message: Descriptor) -> _Convert:
    """Messages of plain fields are done here, and all others are left to protobuf."""
    fields: list[Any] = list(message.fields)
    if message.file.package == "google.protobuf" or not all(map(_is_plain, fields)):
        return to_standard
    steps = [(each.name, each.json_name, each.has_presence, _field(each)) for each in fields]

    def convert(value: Any) -> dict[str, Any]:
        return {
            json_name: getattr(value, name) if step is None else step(getattr(value, name))
            for name, json_name, optional, step in steps
            if not optional or value.HasField(name)
        }

    return convert


def _is_plain(field: Any) -> bool:
    if field.message_type:
        return not field.message_type.GetOptions().map_entry
    return field.type in {*_AS_THEY_ARE, Field.TYPE_ENUM, Field.TYPE_FLOAT, Field.TYPE_DOUBLE}


def _field(field: Any) -> _Convert | None:
    one = _value(field)
    if not field.is_repeated:
        return one
    return list if one is None else lambda values: [one(value) for value in values]


def _value(field: Any) -> _Convert | None:
    if field.message_type:
        # Looked up when used, since a message may contain its own type.
        inner = field.message_type
        return lambda value: _converter(inner)(value)
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, number)
    if field.type == Field.TYPE_FLOAT:
        # With the fewest digits that give the same 32 bits.
        return lambda value: _number(float(str(np.float32(value))))
    return _number if field.type == Field.TYPE_DOUBLE else None


def _number(value: float) -> float | str:
    return value if math.isfinite(value) else json.dumps(value)
