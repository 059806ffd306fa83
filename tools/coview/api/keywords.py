"""Settings from a function's keywords."""

import difflib
import os
import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from pydantic import ValidationError

from coview.core.errors import InputError
from coview.core.settings import Settings

Location: TypeAlias = str | os.PathLike[str]
T = TypeVar("T", bound=Settings)


def refuse_unknown(given: Iterable[str], known: Collection[str], noun: str) -> None:
    for name in given:
        if name not in known:
            hints = [f"; did you mean {one}?" for one in difflib.get_close_matches(name, known, 1)]
            raise InputError(f"{name} is no {noun}{''.join(hints)}")


def settings_of(kind: type[T], config: Location | None, keywords: dict[str, Any]) -> T:
    """`config` is a coview.toml, in which the keys of other commands are passed over."""
    names = kind.flat_fields()
    refuse_unknown(keywords, names, "setting")
    try:
        written = tomllib.loads(Path(config).read_text("utf-8-sig")) if config else {}
    except (OSError, ValueError) as error:
        raise InputError(f"{config}: {error}") from None
    given = {name: value for name, value in written.items() if name in names}
    for name, value in keywords.items():
        if value is not None:
            given[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        # The values are left out, since one may be a secret.
        faults = (
            ": ".join([*(one for one in map(str, fault["loc"]) if one in names), fault["msg"]])
            for fault in error.errors()
        )
        raise InputError("\n".join(dict.fromkeys(faults))) from None
