"""An event as the ledger holds it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from coview.v1.inventory_pb2 import Event

# The letter of a kind, a listing's id and, after a null, whatever else tells keys apart.
Key: TypeAlias = str
# What the ledger has deleted, and so what an export must make up for. Each mark only ever rises.
Marks: TypeAlias = Mapping[str, float]
# The log time of an entry that the consumer has not read yet. No cut passes it.
UNLOGGED = math.inf


class Order(NamedTuple):
    """Of two events, the higher wins. A part that is missing is minus infinity."""

    revision: float
    occurred_nanoseconds: float


class Entry(NamedTuple):
    """A clean event in the ledger. The first three fields are its rank."""

    order: Order
    closes: bool
    canonical: bytes
    event: Event
    # When it was first logged, and last. A caller may send an event again at any time.
    logged_at: float
    last_logged: float
    key: Key
    # What could not be read, if this entry withholds a listing.
    message: bytes = b""


def make_entry(
    key: Key, event: Event, canonical: bytes, closes: bool, logged_at: float, last_logged: float
) -> Entry:
    revision = event.revision if event.HasField("revision") else -math.inf
    occurred = -math.inf
    if event.HasField("occurred_at"):
        occurred = event.occurred_at.seconds * 1_000_000_000 + event.occurred_at.nanos
    return Entry(Order(revision, occurred), closes, canonical, event, logged_at, last_logged, key)


def listing_of(key: Key) -> str:
    return key[1:].partition("\0")[0]


def winners(ranked: Sequence[Entry]) -> Sequence[Entry]:
    """The entries that tie for first place."""
    if len(ranked) < 2 or ranked[1].order != ranked[0].order:
        return ranked[:1]
    return [entry for entry in ranked if entry.order == ranked[0].order]
