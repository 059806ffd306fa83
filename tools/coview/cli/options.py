"""From flags, COVIEW_* variables and coview.toml to a command's Options, in that order."""

import argparse
import difflib
import json
import os
import tomllib
from collections.abc import Callable, Collection
from pathlib import Path
from types import UnionType
from typing import Any, ClassVar, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from coview.core.errors import InputError
from coview.core.settings import Settings

DEFAULT_FILE = Path("coview.toml")
T = TypeVar("T", bound="CommandOptions")


class CommandOptions(Settings):
    """The base of each command's Options."""

    # Fields that are given by place on the command line, in this order.
    positional: ClassVar[tuple[str, ...]] = ()


def add_flags(parser: argparse.ArgumentParser, options: type[CommandOptions]) -> None:
    for name in options.positional:
        help_text = _help(options.model_fields[name])
        parser.add_argument(name, nargs="?", metavar=name.upper(), help=help_text)
    for name, field in options.model_fields.items():
        if name in options.positional:
            continue
        kinds = _kinds(field)
        style: dict[str, Any] = {"metavar": name.rpartition("_")[2].upper()}
        if bool in kinds:
            style = {"action": argparse.BooleanOptionalAction}
        elif _is_table(field):
            style["metavar"] = "JSON"
        elif kinds & {list, tuple}:
            style |= {"action": "extend", "nargs": "+"}
        parser.add_argument(_flag(name), dest=name, help=_help(field), **style)
    parser.add_argument("--config", metavar="FILE", help=f"Settings file. [{DEFAULT_FILE}]")


def resolve(
    options: type[T], flags: dict[str, Any], every_name: Callable[[], Collection[str]]
) -> T:
    """`every_name` lists the settings of all commands, which share one file."""
    path = flags.get("config") or os.environ.get("COVIEW_CONFIG")
    file = Path(path) if path else DEFAULT_FILE
    written = _read_toml(file) if path or file.exists() else {}
    for key in written.keys() - options.model_fields.keys():
        if key not in (known := every_name()):
            close = difflib.get_close_matches(key, known, n=1)
            remedy = f"did you mean {close[0]!r}?" if close else "remove it."
            raise InputError(f"{file}: unknown key {key!r}; {remedy}")

    values, origins = {}, {}
    for name, field in options.model_fields.items():
        variable = f"COVIEW_{name.upper()}"
        if flags.get(name) is not None:
            origins[name] = name.upper() if name in options.positional else _flag(name)
            values[name] = _from_text(flags[name], field, origins[name])
        elif os.environ.get(variable):
            origins[name] = variable
            values[name] = _from_text(os.environ[variable], field, variable)
        elif name in written:
            origins[name], values[name] = f"{file}: {name}", written[name]
    try:
        return options.model_validate(values)
    except ValidationError as error:
        faults = [_fault(fault, origins, options) for fault in error.errors()]
        raise InputError("\n".join(faults)) from None


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{file}: {error}") from None


def _from_text(value: Any, field: FieldInfo, origin: str) -> Any:
    """Tables are given as JSON, and lists in variables with commas."""
    if not isinstance(value, str):
        return value
    if _is_table(field):
        try:
            return json.loads(value)
        except ValueError as error:
            raise InputError(f"{origin} must be JSON: {error}") from None
    return value.split(",") if _kinds(field) & {list, tuple} else value


def _fault(fault: Any, origins: dict[str, str], options: type[CommandOptions]) -> str:
    # The value is left out of the message, since it may be a secret.
    message: str = fault["msg"].removeprefix("Value error, ")
    if not fault["loc"]:
        return message
    name, *inner = fault["loc"]
    if name not in origins:
        shown = name.upper() if name in options.positional else _flag(name)
        return f"{shown} is required" if fault["type"] == "missing" else f"{shown}: {message}"
    return f"{'.'.join([origins[name], *map(str, inner)])}: {message}"


def _choices(field: FieldInfo) -> tuple[Any, ...]:
    is_union = get_origin(field.annotation) in (Union, UnionType)
    return get_args(field.annotation) if is_union else (field.annotation,)


def _kinds(field: FieldInfo) -> set[Any]:
    return {get_origin(choice) or choice for choice in _choices(field)}


def _is_table(field: FieldInfo) -> bool:
    inner = [item for choice in _choices(field) for item in (choice, *get_args(choice))]
    models = any(isinstance(item, type) and issubclass(item, BaseModel) for item in inner)
    return models or dict in _kinds(field)


def _flag(name: str) -> str:
    return "--" + name.removesuffix("_").replace("_", "-")


def _help(field: FieldInfo) -> str:
    text = " ".join((field.description or "").split())
    default = None if field.is_required() else field.get_default(call_default_factory=True)
    if default is not False and default not in (None, "", (), [], {}):
        text += f" [{default}]"
    return text.replace("%", "%%")
