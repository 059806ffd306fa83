"""`listing` and `delist`: a listing's columns, and whether it is offered."""

from collections.abc import Sequence

from coview.core.catalogue.listing import Listing
from coview.core.catalogue.listing_message import clean_listing, listing_values
from coview.core.errors import InputError
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.changes import Changes
from coview.core.ledger.entry import Entry
from coview.core.ledger.kinds.kind import Kind
from coview.v1.inventory_pb2 import Event


class ListingKind(Kind):
    letter, fields = "l", ("listing", "delist")

    def clean(self, event: Event) -> None:
        if event.HasField("delist"):
            return
        listing = event.listing
        clean_listing(listing)
        if listing.listing_id not in ("", event.listing_id):
            raise InputError("listing.listing_id differs from the event's listing_id")
        listing.ClearField("listing_id")
        if not listing.market:
            raise InputError("listing.market is required")
        if listing.active:
            listing.ClearField("active")

    def closes(self, event: Event) -> bool:
        return event.HasField("delist") or event.listing.HasField("active")

    def merge(self, entries: list[Entry]) -> list[Entry]:
        # A delisted home is still an anchor, so its newest columns stay.
        described = [entry for entry in entries if entry.event.HasField("listing")]
        return entries[:1] + [entry for entry in described[:1] if entry is not entries[0]]

    def is_superseded(self, entry: Entry, entries: Sequence[Entry]) -> bool:
        return entry.canonical != entries[0].canonical

    def apply(
        self, entries: Sequence[Entry], baseline: Baseline, row: int | None, changes: Changes
    ) -> None:
        winner, event = entries[0], entries[-1].event
        changes.listing = changes.listed = None
        if winner.logged_at < baseline.cut:
            return
        changes.listed = not winner.closes
        if event.HasField("listing") and (entries[-1].logged_at >= baseline.cut or row is None):
            values = listing_values(event.listing, baseline.export.amenity_aliases)
            changes.listing = Listing(listing_id=event.listing_id, **values)


LISTING = ListingKind()
