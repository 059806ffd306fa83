"""The merge. Each key keeps its highest entries, so order and repetition never matter."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from coview.core.ledger.events import MAX_EVENT_BYTES, days_of, delists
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
    # When it was first logged, and last. A caller may send an event again at any time.
    logged_at: float
    last_logged: float
    key: Key
    # What could not be read, if this entry withholds a listing.
    message: bytes = b""


class Record(NamedTuple):
    """A key's entries as they are stored, and what a store needs to pass over it unread."""

    value: bytes
    first_logged: float
    last_logged: float
    # The day after the last night that a `nights` entry names.
    end_day: int


_rank = itemgetter(0, 1, 2)


def entry_of(event: Event, logged_at: float = UNLOGGED, at_least: float = 0) -> Entry:
    """While the log time is not known, the entry counts as last logged `at_least` this late."""
    match event.WhichOneof("change"):
        case "block":
            key = block_keys(event.listing_id)[0] + event.block.block_id
        case "nights":
            key = NIGHTS + event.listing_id
        case _:
            key = LISTING + event.listing_id
    canonical = event.SerializeToString(deterministic=True)
    return _entry(
        key, event, canonical, logged_at, at_least if logged_at == UNLOGGED else logged_at
    )


def withholding(listing_id: str, logged_at: float, message: bytes = b"") -> Entry:
    """Stands in for an unreadable message, which may have been a booking. Each has its own key."""
    key = f"{WITHHELD}{listing_id}\0{hashlib.blake2b(message, digest_size=8).hexdigest()}"
    kept = message if len(message) <= MAX_EVENT_BYTES else b""
    entry = entry_of(Event(listing_id=listing_id, delist=Delist()), logged_at)
    return entry._replace(key=key, message=kept)


def release(withheld: Entry) -> Entry:
    """Ends a withholding, whose message has now been applied, by outranking it."""
    event = Event(listing_id=withheld.event.listing_id, revision=1, delist=Delist())
    return entry_of(event, withheld.last_logged)._replace(key=withheld.key)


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
    distinct: dict[bytes, Entry] = {}
    for entry in entries:
        same = distinct.get(entry.canonical, entry)
        distinct[entry.canonical] = entry._replace(
            logged_at=min(entry.logged_at, same.logged_at),
            last_logged=max(entry.last_logged, same.last_logged),
        )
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
        stored = record.entries.add(event=entry.canonical, logged_at=entry.logged_at)
        if entry.last_logged != entry.logged_at:
            stored.last_logged = entry.last_logged
        stored.message = entry.message
    times = [time for entry in entries for time in (entry.logged_at, entry.last_logged)]
    is_nights = entries[0].key[0] == NIGHTS
    end_day = max(days_of(entry.event.nights)[1] for entry in entries) if is_nights else 0
    return Record(
        record.SerializeToString(), min(e.logged_at for e in entries), max(times), end_day
    )


def decode(key: Key, value: bytes) -> tuple[list[Entry], str]:
    """A key's entries, and the trace of its last write."""
    record = LedgerRecord.FromString(value)
    entries = []
    for stored in record.entries:
        first = stored.logged_at
        last = stored.last_logged or (0 if first == UNLOGGED else first)
        entry = _entry(key, Event.FromString(stored.event), stored.event, first, last)
        entries.append(entry._replace(message=stored.message) if stored.message else entry)
    return entries, record.trace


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


def _entry(key: Key, event: Event, canonical: bytes, logged_at: float, last_logged: float) -> Entry:
    revision = event.revision if event.HasField("revision") else _MISSING
    occurred_at = _MISSING
    if event.HasField("occurred_at"):
        moment = event.occurred_at
        occurred_at = moment.seconds * 1_000_000_000 + moment.nanos
    if key[0] == BLOCK:
        closes = not event.block.cancelled
    else:
        closes = not event.nights.open if key[0] == NIGHTS else delists(event)
    return Entry((revision, occurred_at), closes, canonical, event, logged_at, last_logged, key)
