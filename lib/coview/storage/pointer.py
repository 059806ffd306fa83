"""The pointer to the release being served: a row of numbered files, of which the last counts.

A move creates the next number, and only one writer can. That makes it a compare-and-swap on any
storage that can create a file exclusively, with no lock that a dead indexer could leave behind.
"""

import json
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from coview.core.errors import CorruptReleaseError, InputError
from coview.storage.folders import check_format
from coview.storage.locations import Place

FORMAT = 1


class Position(NamedTuple):
    version: str | None = None
    # What was served before, oldest first. A rollback returns to the last.
    earlier: tuple[str, ...] = ()
    # What was rolled back from.
    withdrawn: tuple[str, ...] = ()
    # What a prune is removing, and can therefore never be pointed to.
    pruned: tuple[str, ...] = ()


class Pointer:
    def __init__(self, place: Place) -> None:
        self._place = place
        self._last_seen = 0

    def read(self) -> Position:
        return self._latest()[1]

    def move(self, decide: Callable[[Position], Position | None]) -> Position | None:
        """`decide` is asked again whenever another writer moves first. None leaves the pointer."""
        self._require_exclusive_writes()
        while True:
            number, position = self._latest()
            if (moved := decide(position)) is None:
                return None
            note = {"format": FORMAT, "at": datetime.now(UTC).isoformat(), "id": uuid.uuid4().hex}
            if self._place.create(_name(number + 1), json.dumps(note | moved._asdict()).encode()):
                return moved

    def _latest(self) -> tuple[int, Position]:
        # Replicas poll, so the row is listed once and then followed by trying the next number.
        if number := self._last_seen:
            with suppress(FileNotFoundError):
                return self._follow(number)
        numbers = [name.removesuffix(".json") for name in self._place.names()]
        number = max((int(name) for name in numbers if name.isdecimal()), default=0)
        return self._follow(number) if number else (0, Position())

    def _follow(self, number: int) -> tuple[int, Position]:
        text = self._place.read(_name(number))
        with suppress(FileNotFoundError):
            while True:
                text = self._place.read(_name(number + 1))
                number += 1
        self._last_seen = number
        return number, _parse(text, f"{self._place}/{_name(number)}")

    def _require_exclusive_writes(self) -> None:
        if self._place.local is None and all(
            self._place.create("probe", uuid.uuid4().bytes) for _ in range(2)
        ):
            raise InputError(
                f"{self._place} ignores conditional writes (If-None-Match), so two indexers could"
                " undo each other's releases. Upgrade the storage server."
            )


def _name(number: int) -> str:
    return f"{number:08d}.json"


def _parse(text: bytes, where: str) -> Position:
    try:
        stored = json.loads(text)
        check_format(stored["format"], FORMAT, where)
        return Position(stored["version"], *(tuple(stored[key]) for key in Position._fields[1:]))
    except (ValueError, KeyError, TypeError):
        raise CorruptReleaseError(
            f"{where} is damaged. Delete it to return to the release before."
        ) from None
