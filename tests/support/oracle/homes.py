"""A listing, as its row of the file describes it."""

import csv
import gzip
import json
from dataclasses import dataclass
from decimal import Decimal

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
SYNONYMS = {
    "wireless internet": "wifi",
    "elevator in building": "elevator",
    "smoke detector": "smoke alarm",
    "carbon monoxide detector": "carbon monoxide alarm",
}
AIRBNB_NAMES = {
    "id": "listing_id",
    "accommodates": "capacity",
    "extra_people": "extra_guest_fee",
    "review_scores_rating": "rating",
    "number_of_reviews": "review_count",
}
BUILT_IN = {
    **dict.fromkeys(["bedrooms", "bathrooms", "capacity", "rating", "review_count"], "number"),
    **dict.fromkeys(["room_type", "property_type"], "category"),
    "instant_bookable": "flag",
    "host_id": "id",
    "amenities": "amenities",
}


@dataclass(frozen=True)
class Home:
    id: str
    market: str
    place: tuple | None  # In degrees.
    price: Decimal | None
    capacity: int | None
    bedrooms: float | None
    room_type: str | None
    host: str | None
    amenities: frozenset
    minimum: int
    maximum: int | None
    description: str | None
    photo_hash: str | None
    unit: str | None
    active: bool
    cleaning_fee: Decimal
    extra_guest_fee: Decimal
    guests_included: int
    weekly_discount: Decimal
    monthly_discount: Decimal | None
    fee_rate: Decimal
    check_in_days: frozenset
    check_out_days: frozenset
    notice: int
    window: int | None
    preparation: int
    rooms: int
    # Each attribute's values, as a set that is empty if they are unknown.
    attributes: dict


def cells_of(row, declared):
    """A row under coview's names. `declared` gives each attribute's type and column."""
    cells = {AIRBNB_NAMES.get(name, name): text.strip() for name, text in row.items()}
    if not cells.get("bathrooms") and (text := cells.get("bathrooms_text", "").lower()):
        cells["bathrooms"] = "0.5" if "half" in text else text.split()[0]
    cells |= {name: row[own.get("column", name)].strip() for name, own in declared.items()}
    return {name: text for name, text in cells.items() if text and text != "N/A"}


def home_of(cells, declared):
    cell = cells.get
    place = cell("latitude"), cell("longitude")
    included = whole(cell("guests_included"))
    types = BUILT_IN | {name: own["type"] for name, own in declared.items()}
    attributes = {name: _values(kind, cell(name)) for name, kind in types.items()}
    return Home(
        id=cell("listing_id"),
        market=cell("market"),
        place=tuple(map(float, place)) if all(place) else None,
        price=money(cell("price")) or None,
        capacity=whole(cell("capacity")) or None,
        bedrooms=float(cell("bedrooms")) if cell("bedrooms") else None,
        room_type=cell("room_type"),
        host=cell("host_id"),
        amenities=attributes["amenities"],
        minimum=whole(cell("minimum_nights")) or 1,
        maximum=whole(cell("maximum_nights")),
        description=cell("description"),
        photo_hash=cell("photo_hash"),
        unit=cell("unit_id"),
        active=cell("active") != "f",
        cleaning_fee=money(cell("cleaning_fee")),
        extra_guest_fee=money(cell("extra_guest_fee")),
        guests_included=1 if included is None else included,
        weekly_discount=money(cell("weekly_discount")),
        monthly_discount=money(cell("monthly_discount")) if cell("monthly_discount") else None,
        fee_rate=money(cell("fee_rate")),
        check_in_days=_weekdays(cell("check_in_days")),
        check_out_days=_weekdays(cell("check_out_days")),
        notice=whole(cell("advance_notice_days")) or 0,
        window=whole(cell("booking_window_days")),
        preparation=whole(cell("preparation_nights")) or 0,
        rooms=whole(cell("identical_units")) or 1,
        attributes=attributes,
    )


def value_of(kind, text):
    """One value of an attribute, in the form in which two are compared."""
    if kind == "number":
        return Decimal(text)
    if kind == "flag":
        return "true" if text.lower() in ("t", "true") else "false"
    if kind == "amenities":
        return amenity(text)
    return text if kind == "id" else text.casefold()


def _values(kind, text):
    if text is None:
        return frozenset()
    names = [text]
    if kind in ("set", "amenities"):
        names = json.loads(text) if text[0] == "[" else next(csv.reader([text[1:-1]]), [])
    return frozenset(value_of(kind, name) for name in names) - {""}


def _weekdays(text):
    return frozenset(map(WEEKDAYS.index, text.split(";")) if text else range(7))


def amenity(name):
    name = " ".join(name.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())
    return SYNONYMS.get(name, name)


def money(text):
    return Decimal((text or "0").replace("$", "").replace(",", ""))


def whole(text):
    return int(float(text)) if text else None


def rows_of(path):
    if path is not None:
        opener = gzip.open if str(path).endswith(".gz") else open
        with opener(path, "rt", encoding="utf-8", newline="") as file:
            yield from csv.DictReader(file)
