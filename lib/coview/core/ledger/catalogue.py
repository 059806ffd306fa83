"""The catalogue: an export plus the ledger. A listing's nights are always derived from the two."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from coview.core.catalogue.listing import Listing, listing_at
from coview.core.ledger.availability import Availability, availability, column_value
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.changes import Changes
from coview.core.ledger.entry import Entry
from coview.core.ledger.kinds import kind_of_key
from coview.core.ledger.runs import ListingRuns

_UNCHANGED = Changes()


class Catalogue:
    """Keeps nothing of retired entries, so its size follows the changes since the export."""

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline
        self._changes: dict[str, Changes] = {}
        # About how many entries wait for a listing that neither the export nor an event describes.
        self.unknown_entries = 0

    @property
    def changed_ids(self) -> Collection[str]:
        return self._changes.keys()

    def note(self, entries: Sequence[Entry]) -> None:
        """Take in all that the ledger now holds under one key."""
        listing_id = entries[0].event.listing_id
        changes = self._changes.get(listing_id) or Changes()
        row = self.baseline.row_of(listing_id)
        before = self._waiting(listing_id) if row is None else 0
        kind_of_key(entries[0].key).apply(entries, self.baseline, row, changes)
        if changes.blocks or changes != _UNCHANGED:
            self._changes[listing_id] = changes
        else:
            self._changes.pop(listing_id, None)
        if row is None:
            # In two steps, so that no other thread can add between the read and the write.
            more = self._waiting(listing_id) - before
            self.unknown_entries += more

    def _waiting(self, listing_id: str) -> int:
        changes = self._changes.get(listing_id)
        return max(len(changes.blocks), 1) if changes and changes.columns is None else 0

    def columns(self, listing_id: str) -> Mapping[str, Any] | None:
        """Those that events have given the listing."""
        return self._changes.get(listing_id, _UNCHANGED).columns

    def value(self, column: str, listing_id: str) -> Any:
        changes = self._changes.get(listing_id, _UNCHANGED)
        return column_value(column, self.baseline, self.baseline.row_of(listing_id), changes)

    def listing(self, listing_id: str) -> Listing | None:
        export, row = self.baseline.export, self.baseline.row_of(listing_id)
        exported = None if row is None else listing_at(export.listings, row)
        if (columns := self.columns(listing_id)) is None:
            return exported
        fields = (vars(exported) if exported else {"listing_id": listing_id}) | dict(columns)
        attributes = {**(exported.attributes if exported else {}), **columns.get("attributes", {})}
        fields["attributes"] = {name: x for name, x in attributes.items() if x is not None}
        return Listing(**fields)

    def is_offered(self, listing_id: str) -> bool:
        changes = self._changes.get(listing_id, _UNCHANGED)
        row = self.baseline.row_of(listing_id)
        if changes.withheld or (row is None and changes.columns is None):
            return False
        if row is not None and (unread := self.baseline.export.unread_at(row)):
            is_listed = unread["active"] if changes.listed is None else changes.listed
            return is_listed and all(name in (changes.columns or ()) for name in unread["columns"])
        if changes.listed is not None:
            return changes.listed
        return row is not None and self.baseline.value("active", row) is not False

    def is_only_repriced(self, listing_id: str) -> bool:
        """Whether events have changed nothing of a listing but its nightly prices."""
        return replace(self._changes.get(listing_id, _UNCHANGED), prices=None) == _UNCHANGED

    def prices(self, listing_id: str) -> ListingRuns:
        if (prices := self._changes.get(listing_id, _UNCHANGED).prices) is not None:
            return prices
        return ListingRuns.of(self.baseline.export.prices, self.baseline.row_of(listing_id))

    def availability(self, listing_id: str, now: float) -> Availability:
        changes = self._changes.get(listing_id, _UNCHANGED)
        return availability(self.baseline, self.baseline.row_of(listing_id), changes, now)
