"""The merge. Each key keeps its highest entries, so order and repetition never matter."""

import math
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from google.protobuf.timestamp_pb2 import Timestamp

from coview.core.ledger.events import days_of, delists
from coview.internal.ledger_pb2 import LedgerRecord
from coview.v1.inventory_pb2 import Delist, Event

# A key is its kind, a listing's id and, after a null, a block's id. All of a listing's single
# nights share one key, since one event may set hundreds.
Key: TypeAlias = str
BLOCK, NIGHTS, LISTING, WITHHELD = "b", "n", "l", "w"
# The log time of an entry that the consumer has not read yet. No cut passes it.
UNLOGGED = math.inf
# A block's earlier versions tell which nights it covered when an export was made.
_BLOCK_VERSIONS = 8
_MISSING = -math.inf


class Entry(NamedTuple):
    """A clean event in the ledger. The first three fields are its rank."""

    # The revision, then occurred_at in nanoseconds.
    order: tuple[float, float]
    closes: bool
    canonical: bytes
    event: Event
    logged_at: float
    key: Key


class Record(NamedTuple):
    """A key's entries as they are stored, and what a store needs to pass over it unread."""

    value: bytes
    first_logged: float
    last_logged: float
    # The day after the last night that a `nights` entry names.
    end_day: int


_rank = itemgetter(0, 1, 2)


def entry_of(event: Event, logged_at: float = UNLOGGED) -> Entry:
    match event.WhichOneof("change"):
        case "block":
            key = block_keys(event.listing_id)[0] + event.block.block_id
        case "nights":
            key = NIGHTS + event.listing_id
        case _:
            key = LISTING + event.listing_id
    return _entry(key, event, event.SerializeToString(deterministic=True), logged_at)


def withholding(listing_id: str, logged_at: float) -> Entry:
    """Stands in for an unreadable event, which may have been a booking."""
    moment = Timestamp(seconds=math.ceil(logged_at))
    event = Event(listing_id=listing_id, occurred_at=moment, delist=Delist())
    return entry_of(event, logged_at)._replace(key=WITHHELD + listing_id)


def block_keys(listing_id: str) -> tuple[Key, Key]:
    """The keys of a listing's blocks sort from the first of these up to the second."""
    return f"{BLOCK}{listing_id}\0", f"{BLOCK}{listing_id}\1"


def split_key(key: Key) -> tuple[str, str, str]:
    """The kind, the listing's id and the block's id."""
    listing_id, _, block_id = key[1:].partition("\0")
    return key[0], listing_id, block_id


def merge(entries: Sequence[Entry]) -> list[Entry]:
    """The entries of one key that can still matter, highest first."""
    if len(entries) == 1:
        return list(entries)
    # A resent event keeps the time at which it was first logged.
    first_seen = sorted(entries, key=lambda entry: entry.logged_at, reverse=True)
    distinct = {entry.canonical: entry for entry in first_seen}
    ranked = sorted(distinct.values(), key=_rank, reverse=True)
    kind = ranked[0].key[0]
    if kind == BLOCK:
        return ranked[: max(len(winners(ranked)), _BLOCK_VERSIONS)]
    if kind == NIGHTS:
        return _holding_a_night(ranked)
    # A delisted home is still an anchor, so its newest columns stay.
    described = [entry for entry in ranked if entry.event.HasField("listing")]
    return ranked[:1] + [entry for entry in described[:1] if entry is not ranked[0]]


def winners(versions: Sequence[Entry]) -> list[Entry]:
    """The versions of a block that tie for first place. Their closed nights unite."""
    return [entry for entry in versions if entry.order == versions[0].order]


def is_superseded(entry: Entry, merged: Sequence[Entry]) -> bool:
    if entry.key[0] == BLOCK:
        return entry.order < merged[0].order or entry.closes < merged[0].closes
    holders = merged if entry.key[0] == NIGHTS else merged[:1]
    return all(entry.canonical != holder.canonical for holder in holders)


def encode(entries: Sequence[Entry], trace: str | None = None) -> Record:
    record = LedgerRecord(trace=trace or "")
    for entry in entries:
        record.entries.add(event=entry.canonical, logged_at=entry.logged_at)
    times = [entry.logged_at for entry in entries]
    is_nights = entries[0].key[0] == NIGHTS
    end_day = max(days_of(entry.event.nights)[1] for entry in entries) if is_nights else 0
    return Record(record.SerializeToString(), min(times), max(times), end_day)


def decode(key: Key, value: bytes) -> tuple[list[Entry], str]:
    """A key's entries, and the trace of its last write."""
    record = LedgerRecord.FromString(value)
    stored = ((entry.event, entry.logged_at) for entry in record.entries)
    return [_entry(key, Event.FromString(data), data, time) for data, time in stored], record.trace


def night_masks(entries: Iterable[Entry]) -> list[int]:
    """Masks that overlap as the entries' nights do, and are short however far apart those lie."""
    spans = [days_of(entry.event.nights) for entry in entries]
    bit = {day: 1 << place for place, day in enumerate(sorted({d for s in spans for d in s}))}
    return [bit[check_out] - bit[check_in] for check_in, check_out in spans]


def _holding_a_night(ranked: list[Entry]) -> list[Entry]:
    kept, taken = [], 0
    for entry, mask in zip(ranked, night_masks(ranked), strict=True):
        if mask & ~taken:
            kept.append(entry)
            taken |= mask
    return kept


def _entry(key: Key, event: Event, canonical: bytes, logged_at: float) -> Entry:
    revision = event.revision if event.HasField("revision") else _MISSING
    occurred_at = _MISSING
    if event.HasField("occurred_at"):
        moment = event.occurred_at
        occurred_at = moment.seconds * 1_000_000_000 + moment.nanos
    if key[0] == BLOCK:
        closes = not event.block.cancelled
    else:
        closes = not event.nights.open if key[0] == NIGHTS else delists(event)
    return Entry((revision, occurred_at), closes, canonical, event, logged_at, key)
