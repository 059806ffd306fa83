"""The OpenAPI document of the table of RPCs, from their descriptors and the protos' comments."""

import importlib.metadata
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor import FieldDescriptor as Field

from coview.server.api.methods import Method

_INTEGER, _TEXT = {"type": "integer"}, {"type": "string"}
# Protobuf's JSON writes 64-bit integers as strings, and reads either.
_LONG = {"type": ["string", "integer"], "format": "int64"}
_SCALARS: dict[int, dict[str, Any]] = {
    Field.CPPTYPE_INT32: _INTEGER | {"format": "int32"},
    Field.CPPTYPE_UINT32: _INTEGER | {"format": "uint32"},
    Field.CPPTYPE_INT64: _LONG,
    Field.CPPTYPE_UINT64: _LONG,
    Field.CPPTYPE_FLOAT: {"type": "number", "format": "float"},
    Field.CPPTYPE_DOUBLE: {"type": "number", "format": "double"},
    Field.CPPTYPE_BOOL: {"type": "boolean"},
    Field.CPPTYPE_STRING: _TEXT,
}
_WELL_KNOWN: dict[str, dict[str, Any]] = {
    "google.protobuf.Timestamp": _TEXT | {"format": "date-time"},
    "google.protobuf.Struct": {"type": "object"},
    "google.protobuf.Duration": _TEXT | {"examples": ["1.5s"]},
}
_ERROR = {
    "type": "object",
    "properties": {
        "code": _TEXT | {"examples": ["INVALID_ARGUMENT"]},
        "message": _TEXT,
        "errorCode": _TEXT | {"examples": ["past_trip"]},
    },
    "required": ["code", "message", "errorCode"],
}
_DECLARATION = re.compile(r"(message|service|enum) (\w+)|rpc (\w+)|.*?(\w+) = \d+")


def openapi(methods: Sequence[Method]) -> dict[str, Any]:
    schemas: dict[str, Any] = {"Error": _ERROR}
    paths = {method.path: {"post": _operation(method, schemas)} for method in methods}
    return {
        "openapi": "3.1.0",
        "info": {"title": "coview", "version": importlib.metadata.version("coview")},
        "paths": paths,
        "security": [{"token": []}, {}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(method: Method, schemas: dict[str, Any]) -> dict[str, Any]:
    rpc, service = method.descriptor, method.descriptor.containing_service
    return {
        "operationId": rpc.name,
        "tags": [service.name],
        **_described(service.file.name, service.name, rpc.name),
        "x-writes": method.writes,
        "requestBody": {"required": True, **_json(_message(rpc.input_type, schemas))},
        "responses": {
            "200": {"description": "OK", **_json(_message(rpc.output_type, schemas))},
            "default": {"description": "A gRPC status, by name.", **_json(_reference("Error"))},
        },
    }


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _reference(name: str) -> dict[str, Any]:
    return {"$ref": f"#/components/schemas/{name}"}


def _message(message: Descriptor, schemas: dict[str, Any]) -> dict[str, Any]:
    if message.full_name in _WELL_KNOWN:
        return _WELL_KNOWN[message.full_name]
    if message.full_name not in schemas:
        where = message.file.name, message.name
        schema = schemas[message.full_name] = {"type": "object", **_described(*where, "")}
        schema["properties"] = {
            field.json_name: _field(field, schemas) | _described(*where, field.name)
            for field in message.fields
        }
    return _reference(message.full_name)


def _field(field: Any, schemas: dict[str, Any]) -> dict[str, Any]:
    if field.message_type and field.message_type.GetOptions().map_entry:
        values = _field(field.message_type.fields_by_name["value"], schemas)
        return {"type": "object", "additionalProperties": values}
    if field.message_type:
        one = _message(field.message_type, schemas)
    elif field.enum_type:
        one = {"type": "string", "enum": [value.name for value in field.enum_type.values]}
    else:
        one = _SCALARS[field.cpp_type]
    return {"type": "array", "items": one} if field.is_repeated else one


def _described(file: str, owner: str, member: str) -> dict[str, Any]:
    comment = _comments(file).get((owner, member))
    return {"description": comment} if comment else {}


@cache
def _comments(file: str) -> dict[tuple[str, str], str]:
    """Generated code drops comments, so they are read from the .proto that ships beside it."""
    package, _, name = file.rpartition("/")
    comments, owner = {}, ""
    above: list[str] = []
    for line in map(str.strip, (files(package.replace("/", ".")) / name).read_text().splitlines()):
        if line.startswith("//"):
            above.append(line.removeprefix("//").strip())
            continue
        if declared := _DECLARATION.match(line):
            owner = declared[2] or owner
            comments[owner, declared[3] or declared[4] or ""] = "\n".join(above)
        above = []
    return comments
