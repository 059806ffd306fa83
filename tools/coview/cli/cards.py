"""A strip as a person would read it."""

import math
from collections.abc import Callable
from decimal import Decimal

from google.protobuf.json_format import MessageToDict

from coview.cli.output import print_table, say
from coview.core.catalogue.listing import Listing
from coview.core.earth import EARTH_KM
from coview.v1.similar_pb2 import SOURCE_GUESS, GetSimilarListingsResponse, UsedTrip


def print_strip(
    anchor: Listing,
    response: GetSimilarListingsResponse,
    find: Callable[[str], Listing],
    booked: bool = False,
) -> None:
    facts = [anchor.room_type, anchor.capacity and f"sleeps {anchor.capacity}", _base_price(anchor)]
    lead = "After booking" if booked else "Instead of"
    say(f"{lead} {anchor.listing_id} in {anchor.market}: {name_of(anchor) or 'no name'}")
    if any(facts):
        say("  " + ", ".join(str(fact) for fact in facts if fact))
    say(f"Trip: {_trip(response.trip)}. Listings that pass: {response.eligible_count:,}.")

    if response.anchor_check_in:
        say(f"It is free from {response.anchor_check_in} to {response.anchor_check_out} instead.")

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
                "Dates": slot.check_in and f"{slot.check_in} to {slot.check_out}",
                "A night": money(slot.nightly_price, slot.currency),
                "Total": money(slot.total_price, slot.currency),
                "Away": _distance(anchor, home),
                "Why": slot.reason + " (explore)" * slot.explore + " (promoted)" * slot.promoted,
            }
            | {name: _field(value) for name, value in sorted(MessageToDict(slot.fields).items())}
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


def money(amount: str, currency: str | None) -> str:
    return amount and f"{Decimal(amount):,f} {currency or ''}".rstrip()


def _base_price(listing: Listing) -> str:
    if listing.price is None:
        return ""
    return f"base price {money(repr(listing.price).removesuffix('.0'), listing.currency)}"


def _field(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.15g}" if isinstance(value, float) else "" if value is None else str(value)


def _distance(one: Listing, other: Listing) -> str | None:
    if one.latitude is None or one.longitude is None:
        return None
    if other.latitude is None or other.longitude is None:
        return None
    # Along a great circle, since the next trip may be on another continent.
    here, there = math.radians(one.latitude), math.radians(other.latitude)
    east = math.radians(other.longitude - one.longitude)
    cosine = math.sin(here) * math.sin(there) + math.cos(here) * math.cos(there) * math.cos(east)
    return f"{EARTH_KM * math.acos(max(-1, min(cosine, 1))):,.1f} km"


def _trip(trip: UsedTrip) -> str:
    parts = [f"{trip.check_in} to {trip.check_out}" if trip.check_in else "no dates"]
    if trip.flexible_days:
        parts[0] += f" ± {_counted(trip.flexible_days, 'day')}"
    if trip.guests and trip.guests_source != SOURCE_GUESS:
        parts.append(_counted(trip.guests, "guest"))
    if trip.price_source != SOURCE_GUESS:
        parts.append(_bounds(trip.min_price, trip.max_price, trip.currency, "a night"))
    parts += [_bounds(trip.min_total, trip.max_total, trip.currency, "in all"), *trip.amenities]
    if trip.where:
        parts.append(_counted(len(trip.where), "condition"))
    if trip.HasField("area"):
        parts.append("in the map area")
    if trip.HasField("near"):
        parts.append(f"within {trip.near.km:g} km")
    return ", ".join(filter(None, parts))


def _bounds(low: str, high: str, currency: str, unit: str) -> str:
    words = [low and f"from {low}", high and f"up to {high}", currency, unit]
    return " ".join(filter(None, words)) if low or high else ""


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count > 1)}"
