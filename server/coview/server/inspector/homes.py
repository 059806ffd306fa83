"""Listings as the page shows them, with the calendar that the server holds just now."""

from typing import Any

from coview.core.days import date_text
from coview.core.index.index import Index

# A map of more dots than this shows nothing more.
_MOST_DOTS = 1500
_SHOWN = (
    *("listing_id", "market", "name", "description", "latitude", "longitude", "price", "currency"),
    *("capacity", "bedrooms", "host_id", "property_type", "room_type", "amenities"),
    *("minimum_nights", "photo", "rating", "review_count", "cleaning_fee", "check_in_days"),
    *("check_out_days", "advance_notice_days", "preparation_nights", "identical_units"),
    *("booking_window_days", "extra_guest_fee", "guests_included", "fee_rate"),
    *("weekly_discount", "monthly_discount"),
)


def describe_home(index: Index, listing_id: str) -> dict[str, Any]:
    """`nights` has a 1 for each open night from `today` on, and ends with what is known."""
    listing, (market, row) = index.listing(listing_id), index.find(listing_id)
    today, horizon = market.today(), index.horizon
    open_nights = market.calendar(row)[0] >> max(0, today - horizon.first_day)
    known = min(market.profile.calendar_end or today, horizon.end_day) - today
    nights = "".join(str(open_nights >> night & 1) for night in range(known))
    public = public_attributes(index)
    private = index.export.attributes.keys() - public
    shown = {name: None if name in private else getattr(listing, name) for name in _SHOWN}
    # A fee that could not be read is NaN, which JSON lacks.
    shown = {name: value if value == value else None for name, value in shown.items()}
    shown["attributes"] = {name: x for name, x in listing.attributes.items() if name in public}
    # A photo may also be a path on the machine that built the export.
    if not (listing.photo or "").lower().startswith(("http://", "https://")):
        shown["photo"] = None
    return shown | {"today": date_text(today), "nights": nights}


def public_attributes(index: Index) -> list[str]:
    return [name for name, attribute in index.export.attributes.items() if attribute.public]


def market_dots(index: Index, market_name: str) -> list[tuple[str, float, float]]:
    """The id and place of an even sample of a market's listings, which stands in for map tiles."""
    profile = index.market(market_name).profile
    listings = index.export.listings.select(["listing_id", "latitude", "longitude"])
    rows = range(0, profile.exported, 1 + profile.exported // _MOST_DOTS)
    if not rows:
        return []
    sample = listings.slice(profile.first, profile.exported).take(list(rows)).drop_null()
    return list(zip(*sample.to_pydict().values(), strict=True))
