"""What is stored of a visitor. Merging is commutative, idempotent and bounded.

Each list keeps one entry for a key, and the newest entries up to a limit. The same order decides
both, so an entry that was dropped can never win later, whatever order the updates come in.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from coview.core.errors import CorruptReleaseError
from coview.internal.visitors_pb2 import VisitorEntries, VisitorState

FORMAT = 1
DAY = 86_400_000
# Weakest first.
KINDS = ("view", "save", "book", "dislike")
LIMITS = {"view": 200, "save": 1000, "book": 200, "dislike": 1000, "impressions": 2000, "tags": 100}
# In tenths, so that counts add up to the same whole numbers in every region.
TENTHS = {"view": 3, "save": 10, "book": 10, "dislike": 0}

# A name, a time in milliseconds and a detail, as in VisitorEntries.
Entry: TypeAlias = tuple[str, int, int]
NOBODY = VisitorState(format=FORMAT)


class Count(NamedTuple):
    """What one listing drew on one day, or a change to that."""

    listing_id: str
    day: int
    tenths: int
    impressions: int


def read_state(stored: bytes | None) -> VisitorState:
    state = VisitorState.FromString(stored) if stored else NOBODY
    if state.format > FORMAT:
        raise CorruptReleaseError("a visitor was recorded by a newer coview. Upgrade to read it.")
    return state


def read_update(message: bytes) -> VisitorState:
    """From Kafka, where anyone may have written it. ValueError if it is not an update."""
    if not VisitorState.FromString(message).received_at:
        raise ValueError("it has no time of receipt")
    update = read_state(message)
    lists = {name: entries_of(getattr(update, name)) for name in LIMITS}
    checked = update_of(update.received_at, **lists)
    checked.erased_at = update.erased_at
    return checked


def entries_of(column: VisitorEntries) -> Iterator[Entry]:
    return zip(column.names[:], column.times[:], column.details[:], strict=True)


def update_of(received_at: int, **lists: Iterable[Entry]) -> VisitorState:
    columns = {name: _newest(name, entries) for name, entries in lists.items()}
    return VisitorState(format=FORMAT, received_at=received_at, **columns)  # type: ignore[arg-type]


def erasure_at(milliseconds: int) -> VisitorState:
    """An erasure is merged like any update, so a replay of older ones brings nothing back."""
    return VisitorState(format=FORMAT, erased_at=milliseconds)


def merge(*states: VisitorState) -> VisitorState:
    merged = erasure_at(max(state.erased_at for state in states))
    alive = [state for state in states if state.received_at > merged.erased_at]
    merged.received_at = min((state.received_at for state in alive), default=0)
    for name in LIMITS:
        columns = [column for state in alive if (column := getattr(state, name)).names]
        if len(columns) > 1:
            columns = [_newest(name, (entry for one in columns for entry in entries_of(one)))]
        if columns:
            getattr(merged, name).CopyFrom(columns[0])
    return merged


def strongest(state: VisitorState, until: float = float("inf")) -> dict[str, tuple[int, str]]:
    """The time and kind of each listing's strongest interaction up to a moment."""
    return {
        listing_id: (time, kind)
        for kind in KINDS
        for listing_id, time, _ in entries_of(getattr(state, kind))
        if time <= until
    }


def count_changes(before: VisitorState, after: VisitorState) -> list[Count]:
    """Counts follow the states and not the requests, so a retry or an erasure leaves no trace."""
    tenths, impressions = Counter[tuple[str, int]](), Counter[tuple[str, int]]()
    if any(getattr(before, kind) != getattr(after, kind) for kind in KINDS):
        old, new = strongest(before).items(), strongest(after).items()
        for sign, changed in (-1, old - new), (1, new - old):
            for listing_id, (time, kind) in changed:
                tenths[listing_id, time // DAY] += sign * TENTHS[kind]
    if before.impressions != after.impressions:
        seen, seen_now = set(entries_of(before.impressions)), set(entries_of(after.impressions))
        for sign, shown in (-1, seen - seen_now), (1, seen_now - seen):
            for listing_id, time, _ in shown:
                impressions[listing_id, time // DAY] += sign
    keys = (key for key in tenths.keys() | impressions.keys() if tenths[key] or impressions[key])
    return [Count(*key, tenths[key], impressions[key]) for key in keys]


def _newest(name: str, entries: Iterable[Entry]) -> VisitorEntries:
    if name == "tags":
        ordered = sorted(entries, key=lambda entry: (entry[1], entry[2], entry[0]))
        winners = {entry[0]: entry for entry in ordered}
    else:
        # A later day renews an entry, but within a day the first stands. A retry that leaves the
        # time to the server then changes nothing.
        ordered = sorted(entries, key=lambda entry: (entry[1] // DAY, -entry[1], entry))
        winners = {entry[::2]: entry for entry in ordered}  # type: ignore[misc]
    won = set(winners.values())
    kept = [entry for entry in dict.fromkeys(ordered) if entry in won][-LIMITS[name] :]
    names, times, details = zip(*kept, strict=True) if kept else ((), (), ())
    return VisitorEntries(names=names, times=times, details=details)
