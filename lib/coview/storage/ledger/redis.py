"""The ledger of a region. Each operation is one of the Lua files in `scripts/`."""

import json
import struct
from collections.abc import Collection, Iterator, Sequence

from coview.core.ledger.entry import Key, Marks, listing_of
from coview.core.ledger.kinds.block import BLOCK
from coview.core.ledger.retirement import Retired
from coview.core.pauses import pause
from coview.runtime.redis.client import pairs
from coview.storage.ledger.epochs import EpochClient, ledger_script
from coview.storage.ledger.ledger import FORMAT, PAGE, SWEEP_PAGE, Ledger, Page, Reviser
from coview.storage.ledger.settings import LedgerSettings
from coview.storage.sessions.redis import run_making_room

_HEADER = struct.Struct("<ddi")
_READ, _WRITE, _BETWEEN, _OLD = map(ledger_script, ("read", "write", "between", "old"))
_RAISE_FORMAT = ledger_script("raise_format")
# What a booking takes in Redis's memory, with its place in the two sorted sets.
_RECORD_BYTES = 600


class RedisLedger(Ledger):
    def __init__(self, settings: LedgerSettings) -> None:
        self.max_age = settings.refuse_seconds
        self._client = EpochClient(settings)

    def revise(self, keys: Collection[Key], reviser: Reviser) -> None:
        # Most keys are new bookings, so guessing that a key is new saves reading it first.
        stored: dict[Key, bytes | None] = {}
        revisions = {key: reviser(key, None) for key in keys}
        while True:
            arguments: list[str | bytes] = []
            marks: dict[str, float] = {}
            for key, revision in revisions.items():
                if revision is not None:
                    record = revision.record
                    packed = _HEADER.pack(*record[1:]) + record.value if record else b""
                    arguments += (key, stored.get(key) or b"", packed)
                    for name, mark in (revision.marks or {}).items():
                        marks[name] = max(mark, marks.get(name, mark))
                pause()
            if not arguments or not (unexpected := self._write(marks, arguments)):
                return
            stored |= unexpected
            held_back = {listing_of(key) for key in unexpected}
            revisions = {
                key: reviser(key, unexpected[key]) if key in unexpected else revision
                for key, revision in revisions.items()
                if listing_of(key) in held_back
            }

    def capacity(self) -> float:
        return self._client.max_memory() / _RECORD_BYTES

    def raise_format(self) -> None:
        self._client.run(_RAISE_FORMAT)

    def raise_marks(self, marks: Marks) -> None:
        self._write(marks, [])

    def read(self, after: int, passing: tuple[Retired, int] | None = None) -> Page:
        passed = (*passing[0], passing[1]) if passing else ()
        epoch, head, milliseconds, *rest = self._client.read(_READ, after, PAGE, *passed)
        age = None if milliseconds is None else max(milliseconds, 0) / 1000
        if head == after:
            return Page(epoch, age, head, head, (), None)
        through, stamped, raised = rest
        changes = [(key.decode(), value) for key, value in pairs(stamped)]
        marks = {name.decode(): float(mark) for name, mark in pairs(raised)}
        return Page(epoch, age, head, through, changes, marks)

    def blocks_of(self, listing_ids: Sequence[str]) -> list[tuple[Key, bytes]]:
        ranges = (key for listing_id in listing_ids for key in BLOCK.key_range(listing_id))
        return [(key.decode(), value) for key, value in pairs(self._client.run(_BETWEEN, *ranges))]

    def keys_logged_before(self, moment: float) -> Iterator[list[Key]]:
        after = 0
        while reply := self._client.run(_OLD, after, SWEEP_PAGE, moment):
            after = reply[0]
            yield [key.decode() for key in reply[1:]]

    def close(self) -> None:
        self._client.redis.close()

    def _write(self, marks: Marks, arguments: list[str | bytes]) -> dict[Key, bytes | None]:
        """Returns the stored values that were not as expected."""
        # As text, since Lua would round them.
        raised = json.dumps({name: repr(mark) for name, mark in marks.items()}) if marks else "{}"
        reply = run_making_room(self._client.redis, _WRITE, FORMAT, raised, *arguments)
        return {key.decode(): value or None for key, value in pairs(reply)}
