"""A strip as a person would read it."""

import math
from collections.abc import Callable

from coview.cli.output import print_table, say
from coview.core.catalogue.listing import Listing
from coview.v1.similar_pb2 import SOURCE_GUESS, GetSimilarListingsResponse, UsedTrip


def print_strip(
    anchor: Listing,
    response: GetSimilarListingsResponse,
    find: Callable[[str], Listing],
    booked: bool = False,
) -> None:
    facts = [anchor.room_type, anchor.capacity and f"sleeps {anchor.capacity}", price_of(anchor)]
    lead = "After booking" if booked else "Instead of"
    say(f"{lead} {anchor.listing_id} in {anchor.market}: {name_of(anchor) or 'no name'}")
    if any(facts):
        say("  " + ", ".join(str(fact) for fact in facts if fact))
    say(f"Trip: {_trip(response.trip)}. Listings that pass: {response.eligible_count:,}.")

    cards = []
    for place, slot in enumerate(response.listings, 1):
        home = find(slot.listing_id)
        cards.append(
            {
                "#": place,
                "Listing": home.listing_id,
                "Name": name_of(home),
                "Market": slot.market,
                "Sleeps": home.capacity,
                "Price": price_of(home),
                "Away": _distance(anchor, home),
                "Why": f"{slot.reason} (explore)" if slot.explore else slot.reason,
            }
        )
    if cards:
        headers = [header for header in cards[0] if any(card[header] for card in cards)]
        say()
        print_table(headers, ([card[header] for header in headers] for card in cards))
    if response.shortfall:
        say(f"\n{response.shortfall}")


def name_of(listing: Listing) -> str:
    name = " ".join((listing.name or "").split())
    return name if len(name) <= 60 else f"{name[:59]}…"


def price_of(listing: Listing) -> str | None:
    if listing.price is None:
        return None
    return f"{listing.price:,.2f}".removesuffix(".00") + f" {listing.currency or ''}".rstrip()


def _distance(one: Listing, other: Listing) -> str | None:
    if one.latitude is None or one.longitude is None:
        return None
    if other.latitude is None or other.longitude is None:
        return None
    # Along a great circle, since the next trip may be on another continent.
    here, there = math.radians(one.latitude), math.radians(other.latitude)
    east = math.radians(other.longitude - one.longitude)
    cosine = math.sin(here) * math.sin(there) + math.cos(here) * math.cos(there) * math.cos(east)
    return f"{6371 * math.acos(max(-1, min(cosine, 1))):,.1f} km"


def _trip(trip: UsedTrip) -> str:
    parts = [f"{trip.check_in} to {trip.check_out}" if trip.check_in else "no dates"]
    if trip.guests and trip.guests_source != SOURCE_GUESS:
        parts.append(f"{trip.guests} guest{'s' * (trip.guests > 1)}")
    if trip.price_source and trip.price_source != SOURCE_GUESS:
        bounds = [
            trip.min_price and f"from {trip.min_price}",
            trip.max_price and f"up to {trip.max_price}",
        ]
        parts.append(" ".join(filter(None, [*bounds, trip.currency])))
    return ", ".join([*parts, *trip.amenities])
