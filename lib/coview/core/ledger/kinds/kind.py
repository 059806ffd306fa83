"""All that the ledger needs to know about a kind of event."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from coview.core.catalogue.export import Export
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.changes import Changes, Part
from coview.core.ledger.entry import Entry, Key, Marks
from coview.v1.inventory_pb2 import Event

FORMAT = 2


class Need(NamedTuple):
    """Entries were deleted because an export had something, so later ones must have it too."""

    # Its value is the day after the last night that those entries named.
    mark: str
    what: str
    is_met: Callable[[Export], bool]


class Kind(ABC):
    """`entries` are those of one key, highest first. `row` is the listing's in the export."""

    # Begins each of its keys, and is stored.
    letter: str
    # The fields of `Event.change` that it takes. Fields that overrule each other share a kind.
    fields: tuple[str, ...] = ()
    needs: tuple[Need, ...] = ()
    part = Part.CALENDAR

    def clean(self, event: Event) -> None:  # noqa: B027
        """Refuse a malformed change, or else rewrite it so that equal meanings have equal bytes."""

    def check(self, event: Event, export: Export) -> None:  # noqa: B027
        """Refuse a clean event that makes no sense with the export being served."""

    def format_of(self, event: Event) -> int:
        """The first version of the ledger's format whose readers understand an event."""
        return FORMAT

    def key(self, event: Event) -> Key:
        """A key may stand for many nights or columns, which `merge` then settles one by one."""
        return self.letter + event.listing_id

    def closes(self, event: Event) -> bool:
        """Such an event wins a tie."""
        return False

    @abstractmethod
    def merge(self, entries: list[Entry]) -> list[Entry]:
        """The entries that can still matter. The order of their arrival must not."""

    def is_superseded(self, entry: Entry, entries: Sequence[Entry]) -> bool:
        return all(entry.canonical != kept.canonical for kept in entries)

    @abstractmethod
    def apply(
        self, entries: Sequence[Entry], baseline: Baseline, row: int | None, changes: Changes
    ) -> None:
        """Replace what this key said in `changes` with what its unretired entries say now."""

    def is_retired_by_cut(self, baseline: Baseline) -> bool:
        """Whether the cut retires every record whose `end_day` is within the calendar."""
        return True

    def end_day(self, entries: Sequence[Entry]) -> int:
        return 0

    def sweep(
        self, entries: Sequence[Entry], old: Sequence[bool], baseline: Baseline, row: int | None
    ) -> tuple[list[Entry], Marks]:
        """Delete retired entries that are `old`. Returns those that stay, and marks to raise."""
        return [] if all(old) else list(entries), {}
