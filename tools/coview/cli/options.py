"""From flags, COVIEW_* variables and coview.toml to a command's Options, in that order."""

import argparse
import difflib
import json
import os
import sys
import tomllib
from collections.abc import Callable, Collection
from datetime import date
from pathlib import Path
from types import UnionType
from typing import Any, ClassVar, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from coview.cli.topics import groups_of
from coview.core.errors import InputError
from coview.core.settings import Settings
from coview.storage.settings import ClockSettings

DEFAULT_FILE = Path("coview.toml")
# For pydantic's kinds of fault whose own words do not help, by how the kind's name starts.
_PLAIN_WORDS: dict[str | tuple[str, ...], str] = {
    "extra_forbidden": "unknown key",
    "date_": "must be a date like 2027-07-04",
    ("datetime_", "timezone_"): "must be a time with its UTC offset, like 2027-07-04T03:00:00Z",
}
T = TypeVar("T", bound="CommandOptions")


class CommandOptions(ClockSettings):
    """The base of each command's Options. Every command takes `--today`, so scripts can pin it."""

    # Fields that are given by place on the command line, in this order.
    positional: ClassVar[tuple[str, ...]] = ()
    # What most runs need, which --help shows first.
    everyday: ClassVar[tuple[str, ...]] = ()
    # Counts here whose names are files in other commands. Only a number in coview.toml sets one.
    counts: ClassVar[tuple[str, ...]] = ()


def add_flags(parser: argparse.ArgumentParser, options: type[CommandOptions]) -> None:
    fields = options.flat_fields()
    for name in options.positional:
        parser.add_argument(name, nargs="?", metavar=name.upper(), help=_help(fields[name]))
    for title, names in groups_of(options, options.everyday).items():
        group = parser.add_argument_group(title)
        for name in names:
            if name not in options.positional:
                group.add_argument(_flag(name), dest=name, **_style(name, fields[name]))
    group = parser.add_argument_group("Options of every command")
    group.add_argument("--config", metavar="FILE", help=f"Settings file. [{DEFAULT_FILE}]")
    group.add_argument("--json", action="store_true", help="Print results as JSON.")
    group.add_argument("-h", "--help", action="help", help="Show this help.")


def _style(name: str, field: FieldInfo) -> dict[str, Any]:
    if bool in _kinds(field):
        return {"help": _help(field), "action": argparse.BooleanOptionalAction}
    # The last word names the value, unless it is the "in" of check_in.
    last_word = name.removesuffix("_").rpartition("_")[2]
    style = {"help": _help(field), "metavar": (last_word if len(last_word) > 3 else name).upper()}
    if _is_table(field):
        return style | {"metavar": "JSON"}
    return style | {"action": "extend", "nargs": "+"} if _is_list(field) else style


def flag_like(given: str, options: type[CommandOptions]) -> str:
    """A hint at the flag that was meant, if one is close."""
    names = options.flat_fields().keys() - options.positional
    close = difflib.get_close_matches(given, list(map(_flag, names)), 1, 0.7)
    return f"; did you mean {close[0]}?" if close else ""


def resolve(
    options: type[T], flags: dict[str, Any], every_name: Callable[[], Collection[str]]
) -> T:
    """`every_name` lists the settings of all commands, which share one file."""
    path = flags.get("config") or os.environ.get("COVIEW_CONFIG")
    file = Path(path) if path else DEFAULT_FILE
    written = _read_toml(file) if path or file.exists() else {}
    for key in written.keys() - options.flat_fields().keys():
        if key not in (known := every_name()):
            close = difflib.get_close_matches(key, known, n=1)
            remedy = f"did you mean {close[0]!r}?" if close else "remove it."
            raise InputError(f"{file}: unknown key {key!r}; {remedy}")
    _point_out_misspelt_variables(options, every_name)

    values, origins = {}, {}
    for name, field in options.flat_fields().items():
        variable = f"COVIEW_{name.upper()}"
        if flags.get(name) is not None:
            origins[name] = name.upper() if name in options.positional else _flag(name)
            values[name] = _from_text(flags[name], field, origins[name])
        elif os.environ.get(variable):
            origins[name] = variable
            values[name] = _from_text(os.environ[variable], field, variable)
        elif name in written and (name not in options.counts or isinstance(written[name], int)):
            value = written[name]
            origins[name] = f"{file}: {name}"
            # TOML has dates of its own, and a trip's are text.
            values[name] = value.isoformat() if isinstance(value, date) else value
    try:
        return options.model_validate(values)
    except ValidationError as error:
        # A setting that two parts share is refused by both.
        faults = dict.fromkeys(_fault(fault, origins, options) for fault in error.errors())
        raise InputError("\n".join(faults)) from None


def _point_out_misspelt_variables(
    options: type[CommandOptions], every_name: Callable[[], Collection[str]]
) -> None:
    """Not an error, since Kubernetes sets COVIEW_* variables for a service of that name."""
    for variable in sorted(os.environ):
        name = variable.removeprefix("COVIEW_").lower()
        if variable.startswith("COVIEW_") and name not in options.flat_fields():
            close = difflib.get_close_matches(name, options.flat_fields(), n=1, cutoff=0.85)
            if close and name not in every_name():
                meant = f"COVIEW_{close[0].upper()}"
                print(f"{variable} is no setting; did you mean {meant}?", file=sys.stderr)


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
    return [item.strip() for item in value.split(",")] if _is_list(field) else value


def _fault(fault: Any, origins: dict[str, str], options: type[CommandOptions]) -> str:
    # The value is left out of the message, since it may be a secret.
    plain = (words for kind, words in _PLAIN_WORDS.items() if fault["type"].startswith(kind))
    message: str = next(plain, fault["msg"]).removeprefix("Value error, ")
    path: list[Any] = list(fault["loc"])
    owner: type[Settings] = options
    while path and path[0] in owner.parts():
        owner = owner.parts()[path.pop(0)]
    if not path:
        return message
    name, *inner = path
    if name not in origins:
        shown = name.upper() if name in options.positional else _flag(name)
        return f"{shown} is required" if fault["type"] == "missing" else f"{shown}: {message}"
    return f"{'.'.join([origins[name], *map(str, inner)])}: {message}"


def _choices(field: FieldInfo) -> tuple[Any, ...]:
    is_union = get_origin(field.annotation) in (Union, UnionType)
    return get_args(field.annotation) if is_union else (field.annotation,)


def _kinds(field: FieldInfo) -> set[Any]:
    return {get_origin(choice) or choice for choice in _choices(field)}


def _is_list(field: FieldInfo) -> bool:
    return bool(_kinds(field) & {list, tuple})


def _is_table(field: FieldInfo) -> bool:
    inner = [item for choice in _choices(field) for item in (choice, *get_args(choice))]
    models = any(isinstance(item, type) and issubclass(item, BaseModel) for item in inner)
    return models or dict in _kinds(field)


def _flag(name: str) -> str:
    return "--" + name.removesuffix("_").replace("_", "-")


def _help(field: FieldInfo) -> str:
    text = " ".join((field.description or "").split())
    default = None if field.is_required() else field.get_default(call_default_factory=True)
    if default:
        text += f" [{default}]"
    return text.replace("%", "%%")
