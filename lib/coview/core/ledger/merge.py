"""The merge, and its stored form. Each key keeps its highest entries, in any order of arrival."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from coview.core.ledger.entry import UNLOGGED, Entry, Key, make_entry
from coview.core.ledger.kinds import kind_of_event, kind_of_key
from coview.internal.ledger_pb2 import LedgerRecord
from coview.v1.inventory_pb2 import Event

_rank = attrgetter("order", "closes", "canonical")


class Record(NamedTuple):
    """A key's entries as they are stored, and what a store needs to pass over it unread."""

    value: bytes
    first_logged: float
    last_logged: float
    # From `Kind.end_day`.
    end_day: int


def entry_of(event: Event, logged_at: float = UNLOGGED, at_least: float = 0) -> Entry:
    """While the log time is not known, the entry counts as last logged `at_least` this late."""
    kind, canonical = kind_of_event(event), event.SerializeToString(deterministic=True)
    last_logged = at_least if logged_at == UNLOGGED else logged_at
    return make_entry(kind.key(event), event, canonical, kind.closes(event), logged_at, last_logged)


def merge(entries: Sequence[Entry]) -> list[Entry]:
    """The entries of one key that can still matter, highest first."""
    distinct: dict[bytes, Entry] = {}
    for entry in entries:
        if same := distinct.get(entry.canonical):
            entry = entry._replace(
                logged_at=min(entry.logged_at, same.logged_at),
                last_logged=max(entry.last_logged, same.last_logged),
            )
        distinct[entry.canonical] = entry
    return kind_of_key(entries[0].key).merge(sorted(distinct.values(), key=_rank, reverse=True))


def encode(entries: Sequence[Entry], trace: str | None = None) -> Record:
    record = LedgerRecord(trace=trace or "")
    for entry in entries:
        stored = record.entries.add(event=entry.canonical, logged_at=entry.logged_at)
        if entry.last_logged != entry.logged_at:
            stored.last_logged = entry.last_logged
        stored.message = entry.message
    first = min(entry.logged_at for entry in entries)
    last = max(max(entry.logged_at, entry.last_logged) for entry in entries)
    end_day = kind_of_key(entries[0].key).end_day(entries)
    return Record(record.SerializeToString(), first, last, end_day)


def decode(key: Key, value: bytes) -> tuple[list[Entry], str]:
    """A key's entries, and the trace of its last write."""
    record, kind, entries = LedgerRecord.FromString(value), kind_of_key(key), []
    for stored in record.entries:
        canonical, first = stored.event, stored.logged_at
        last = stored.last_logged or (0 if first == UNLOGGED else first)
        event = Event.FromString(canonical)
        entry = make_entry(key, event, canonical, kind.closes(event), first, last)
        entries.append(entry._replace(message=stored.message) if stored.message else entry)
    return entries, record.trace
