"""A booking of "102.0" or "0102" would be acknowledged, and leave the listing 102 on offer."""

import re
from collections.abc import Container, Iterator, Sequence

from coview.core.errors import InputError
from coview.v1.inventory_pb2 import Event

_NUMBER = re.compile(r"0*(\d{1,20}?)(\.0+)?", re.ASCII)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_MOST_DIGITS = 20


def refuse_misspelt_ids(events: Sequence[Event], known: Container[str]) -> None:
    """Refuse an unknown id that is a known one in another spelling, unless an event creates it."""
    created = {event.listing_id for event in events if event.HasField("listing")}
    for place, event in enumerate(events):
        listing_id = event.listing_id
        if listing_id in known or listing_id in created:
            continue
        if meant := next((one for one in _spellings(listing_id) if one in known), None):
            raise InputError(
                f"events[{place}]: no listing has the id {listing_id!r}, but one has {meant!r}. "
                "Send the id as the listings table has it. If this is another listing, send its "
                "`listing` event first"
            )


def _spellings(listing_id: str) -> Iterator[str]:
    if number := _NUMBER.fullmatch(listing_id):
        yield from (number[1].zfill(width) for width in range(len(number[1]), _MOST_DIGITS + 1))
    elif _UUID.fullmatch(listing_id):
        yield from (listing_id.lower(), listing_id.upper())
