"""The ledger of a region. Each operation is one of the Lua scripts beside this file."""

import hashlib
import json
import struct
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from redis.connection import AbstractConnection
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import NoScriptError, RedisError

from coview.core.errors import UnavailableError
from coview.core.ledger.merge import Entry, Key, block_keys, split_key
from coview.core.ledger.retirement import Marks, Retired
from coview.runtime.connections import open_redis, redis_prefix
from coview.storage.ledger.ledger import (
    FORMAT,
    PAGE,
    SWEEP_PAGE,
    Ledger,
    Merging,
    Page,
    Reviser,
)
from coview.storage.ledger.settings import LedgerSettings

_HEADER = struct.Struct("<ddi")


class Standing(NamedTuple):
    """What a consumer learns when it checks in."""

    epoch: str
    # On Redis's clock, by which every calendar age is measured.
    now: float
    members: list[str]
    offsets: dict[str, int]


class Progress(NamedTuple):
    """How far a consumer has come. It is stored with the entries, and only in its own epoch."""

    epoch: str
    partitions: int
    # By topic:partition, the next offset to read.
    offsets: Mapping[str, int]
    # By partition: when the end offset that it has now reached was read.
    fresh: Mapping[int, float]
    marks: Marks


class RedisLedger(Ledger):
    def __init__(self, settings: LedgerSettings) -> None:
        self.max_age = settings.refuse_seconds
        self._pool = open_redis(settings).connection_pool
        self._idle: list[AbstractConnection] = []
        self._prefix = redis_prefix(settings)

    def revise(self, keys: Collection[Key], reviser: Reviser) -> None:
        self._revise(keys, reviser, {}, {})

    def consume(self, entries: Sequence[Entry], traces: dict[Key, str], progress: Progress) -> None:
        merging = Merging(entries, traces)
        extra = {
            "epoch": progress.epoch,
            "partitions": progress.partitions,
            "offsets": _as_text(progress.offsets),
            "fresh": _as_text(progress.fresh),
        }
        self._revise(merging.arrivals, merging, dict(progress.marks), extra)

    def check_in(self, member: str, seconds: float) -> Standing:
        """Count a consumer as alive for so long."""
        epoch, now, members, offsets = self._run("check_in", (), member, seconds)
        stored = {partition.decode(): int(offset) for partition, offset in _pairs(offsets)}
        return Standing(epoch.decode(), float(now), sorted(m.decode() for m in members), stored)

    def read(self, after: int, passing: tuple[Retired, int] | None = None) -> Page:
        passed = (*passing[0], passing[1]) if passing else ()
        epoch, milliseconds, head, *rest = self._run("read", (), after, PAGE, *passed)
        age = None if milliseconds is None else max(milliseconds, 0) / 1000
        if head == after:
            return Page(epoch, age, head, head, (), None)
        through, stamped, raised = rest
        changes = [(key.decode(), value) for key, value in _pairs(stamped)]
        marks = {name.decode(): float(mark) for name, mark in _pairs(raised)}
        return Page(epoch, age, head, through, changes, marks)

    def blocks_of(self, listing_ids: Sequence[str]) -> list[tuple[Key, bytes]]:
        ranges = (key for listing_id in listing_ids for key in block_keys(listing_id))
        return [(key.decode(), value) for key, value in _pairs(self._run("between", (), *ranges))]

    def keys_logged_before(self, moment: float) -> Iterator[list[Key]]:
        after = 0
        while reply := self._run("old", (), after, SWEEP_PAGE, moment):
            after = reply[0]
            yield [key.decode() for key in reply[1:]]

    def close(self) -> None:
        while self._idle:
            self._idle.pop().disconnect()

    def _revise(
        self,
        keys: Collection[Key],
        reviser: Reviser,
        marks: dict[str, float],
        extra: dict[str, Any],
    ) -> None:
        # Most keys are new bookings, so guessing that a key is new saves reading it first.
        stored: dict[Key, bytes | None] = {}
        revisions = {key: reviser(key, None) for key in keys}
        while True:
            arguments: list[str | bytes] = []
            for key, revision in revisions.items():
                if revision is not None:
                    record = revision.record
                    packed = _HEADER.pack(*record[1:]) + record.value if record else b""
                    arguments += (key, stored.get(key) or b"", packed)
                    for name, mark in (revision.marks or {}).items():
                        marks[name] = max(mark, marks.get(name, mark))
            if not (arguments or extra):
                return
            more = json.dumps(extra | {"marks": _as_text(marks)}) if extra or marks else ""
            reply = self._run("write", (), more, *arguments)
            if not reply:
                return
            unexpected = {key.decode(): value or None for key, value in _pairs(reply)}
            stored |= unexpected
            held_back = {split_key(key)[1] for key in unexpected}
            revisions = {
                key: reviser(key, unexpected[key]) if key in unexpected else revision
                for key, revision in revisions.items()
                if split_key(key)[1] in held_back
            }

    def _run(self, script: str, keys: Sequence[str], *arguments: object) -> Any:
        """The client's pool and retries cost more than the round trip, so this goes beneath."""
        try:
            connection, reused = self._idle.pop(), True
        except IndexError:
            connection, reused = self._pool.connection_class(**self._pool.connection_kwargs), False
        text, digest = _script(script)
        command = (len(keys), *keys, self._prefix, FORMAT, *arguments)
        try:
            try:
                connection.send_command("EVALSHA", digest, *command)
                reply = connection.read_response()
            except NoScriptError:
                connection.send_command("EVAL", text, *command)
                reply = connection.read_response()
        except RedisError as error:
            connection.disconnect()
            # An idle connection may have been closed long ago. Every script can be repeated.
            if reused and isinstance(error, RedisConnectionError):
                return self._run(script, keys, *arguments)
            raise UnavailableError(f"Redis cannot be used: {error}") from error
        self._idle.append(connection)
        return reply


@cache
def _script(name: str) -> tuple[bytes, str]:
    folder = files(__package__) / "scripts"
    text = (folder / "prelude.lua").read_bytes() + (folder / f"{name}.lua").read_bytes()
    return text, hashlib.sha1(text, usedforsecurity=False).hexdigest()


def _pairs(flat: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
    return zip(flat[::2], flat[1::2], strict=True)


def _as_text(numbers: Mapping[Any, float]) -> dict[str, str]:
    """Lua would round a number on its way into a hash."""
    return {str(name): repr(number) for name, number in numbers.items()}
