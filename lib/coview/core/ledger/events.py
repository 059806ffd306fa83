"""Events as they arrive, checked and put in one canonical form."""

import math
from collections.abc import Mapping, Sequence

from google.protobuf.timestamp_pb2 import Timestamp

from coview.core.catalogue.listing import MAX_ID_BYTES, Listing
from coview.core.catalogue.listing_message import clean_listing, listing_values
from coview.core.days import parse_day
from coview.core.errors import InputError
from coview.v1 import inventory_pb2
from coview.v1.inventory_pb2 import Block, Event, Nights

MAX_EVENTS = 10_000
MAX_EVENT_BYTES = 256_000
HOLD = "hold"
# The years 1 to 9999, which are all that a Timestamp may hold.
_SECONDS = range(-62_135_596_800, 253_402_300_800)

_KINDS = {"": "booking", "booking": "booking", HOLD: HOLD, "host": "host", "host_block": "host"}


def clean_events(events: Sequence[Event]) -> None:
    if len(events) > MAX_EVENTS:
        raise InputError(f"send at most {MAX_EVENTS:,} events in one call, not {len(events):,}")
    for place, event in enumerate(events):
        try:
            clean_event(event)
        except InputError as error:
            raise InputError(f"events[{place}]: {error}") from None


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
        _check_moment(event.occurred_at, "occurred_at")
    match event.WhichOneof("change"):
        case "block":
            _clean_block(event.block)
        case "nights":
            _clean_nights(event.nights)
        case "listing":
            _clean_listing(event.listing, event.listing_id)
        case None:
            raise InputError("give one of block, nights, listing and delist")


def clean_id(text: str, field: str) -> str:
    text = text.strip()
    if not text:
        raise InputError(f"{field} is required")
    if len(text.encode()) > MAX_ID_BYTES or "\0" in text:
        raise InputError(f"{field} may have at most {MAX_ID_BYTES} bytes, and no null character")
    return text


def days_of(change: Block | Nights) -> tuple[int, int]:
    return parse_day(change.check_in, "check_in"), parse_day(change.check_out, "check_out")


def expiry_of(block: Block) -> float:
    return block.expires_at.ToNanoseconds() / 1e9 if block.HasField("expires_at") else math.inf


def delists(event: Event) -> bool:
    return event.HasField("delist") or event.listing.HasField("active")


def listing_of(event: Event, aliases: Mapping[str, str]) -> Listing:
    """The listing of a clean event. Aliases belong to an export, so the ledger keeps raw names."""
    return Listing(listing_id=event.listing_id, **listing_values(event.listing, aliases))


def _check_moment(moment: Timestamp, field: str) -> None:
    """Milliseconds taken for seconds would outrank every later event, or hold a night for ever."""
    if moment.seconds not in _SECONDS or not 0 <= moment.nanos < 1_000_000_000:
        raise InputError(f"{field} must lie in the years 1 to 9999. Are its seconds milliseconds?")


def _clean_block(block: Block) -> None:
    block.block_id = clean_id(block.block_id, "block.block_id")
    kind = _KINDS.get(block.kind) or _KINDS.get(block.kind.strip().lower().replace(" ", "_"))
    if kind is None:
        raise InputError(f"block.kind must be booking, hold or host, not {block.kind[:40]!r}")
    block.kind = kind
    if kind != HOLD:
        # A hold that becomes a booking often keeps its expiry, and must not lapse.
        block.ClearField("expires_at")
    elif block.HasField("expires_at"):
        _check_moment(block.expires_at, "block.expires_at")
        if not block.expires_at.seconds:
            # Some clients send zero for a time that is not set. It must not open the nights.
            block.ClearField("expires_at")
    if block.check_in or block.check_out or not block.cancelled:
        _clean_dates(block)


def _clean_nights(nights: Nights) -> None:
    _clean_dates(nights)
    if nights.minimum_nights < 0 or nights.maximum_nights < 0:
        raise InputError("minimum_nights and maximum_nights cannot be negative")


def _clean_dates(change: Block | Nights) -> None:
    check_in, check_out = days_of(change)
    if check_out <= check_in:
        raise InputError("check_out must be after check_in: it is the morning of departure")


def _clean_listing(listing: inventory_pb2.Listing, listing_id: str) -> None:
    clean_listing(listing)
    if listing.listing_id not in ("", listing_id):
        raise InputError("listing.listing_id differs from the event's listing_id")
    listing.ClearField("listing_id")
    if not listing.market:
        raise InputError("listing.market is required")
    if listing.active:
        listing.ClearField("active")
