"""Events as they arrive, checked and put in one canonical form."""

from collections.abc import Sequence

from coview.core.catalogue.export import Export
from coview.core.errors import InputError
from coview.core.ledger.fields import check_moment, clean_id
from coview.core.ledger.kinds import kind_of_event
from coview.core.pauses import pause
from coview.v1.inventory_pb2 import Event

MAX_EVENTS = 10_000
MAX_EVENT_BYTES = 256_000


def clean_events(events: Sequence[Event], served: Export | None = None) -> None:
    if len(events) > MAX_EVENTS:
        raise InputError(f"send at most {MAX_EVENTS:,} events in one call, not {len(events):,}")
    for place, event in enumerate(events):
        try:
            clean_event(event)
            if served:
                kind_of_event(event).check(event, served)
        except InputError as error:
            raise InputError(f"events[{place}]: {error}") from None
        pause()


def clean_event(event: Event) -> None:
    """Refuse a malformed event, or else rewrite it so that equal meanings have equal bytes."""
    if (size := event.ByteSize()) > MAX_EVENT_BYTES:
        raise InputError(f"an event may have at most {MAX_EVENT_BYTES:,} bytes")
    event.DiscardUnknownFields()
    if event.ByteSize() < size:
        raise InputError("the event has a field that this coview does not know; upgrade coview")
    event.listing_id = clean_id(event.listing_id, "listing_id")
    if not (event.HasField("revision") or event.HasField("occurred_at")):
        raise InputError("give a revision or occurred_at, so that the newest event can win")
    if event.HasField("occurred_at"):
        check_moment(event.occurred_at, "occurred_at")
    kind_of_event(event).clean(event)
