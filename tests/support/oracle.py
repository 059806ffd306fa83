"""A slow second opinion on strips, written from the rules alone.

It reads the raw files with the csv module and shares no code with the product. It knows tidy
comma-separated files and Inside Airbnb's, with one currency and a pinned date.
"""

import csv
import gzip
import json
import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

DAY = timedelta(days=1)
SYNONYMS = {
    "wireless internet": "wifi",
    "elevator in building": "elevator",
    "smoke detector": "smoke alarm",
    "carbon monoxide detector": "carbon monoxide alarm",
}


@dataclass(frozen=True)
class Home:
    id: str
    market: str
    place: tuple | None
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


@dataclass(frozen=True)
class Question:
    anchor: str
    check_in: date | None = None
    check_out: date | None = None
    guests: int | None = None
    min_price: Decimal | None = None
    max_price: Decimal | None = None
    amenities: tuple = ()
    exclude: tuple = ()
    count: int = 10


class Oracle:
    def __init__(self, today, listings, calendar=None, blocks=None, market=None):
        self.today = today
        self.homes = {home.id: home for home in (_home(row, market) for row in _rows(listings))}
        self.has_calendar = calendar is not None
        # By listing, then night: whether it is open, and its minimum and maximum.
        self.nights = defaultdict(dict)
        for row in _rows(calendar):
            night, known = date.fromisoformat(row["date"]), self.nights[row["listing_id"]]
            is_open = row["available"] == "t" and known.get(night, (True,))[0]
            rules = (_whole(row.get("minimum_nights")), _whole(row.get("maximum_nights")))
            known[night] = (is_open, *rules)
        self.blocked = defaultdict(set)
        for row in _rows(blocks):
            expiry = row.get("expires_at")
            expired = expiry and datetime.fromisoformat(expiry) <= datetime.now(UTC)
            if row.get("cancelled") != "t" and not expired:
                stay = _nights(*(date.fromisoformat(row[x]) for x in ("check_in", "check_out")))
                self.blocked[row["listing_id"]].update(stay)
        self.founder = _founders(self.homes.values())
        self._soonest = {id: self._shortest_stay_soon(home) for id, home in self.homes.items()}

    def filters(self, question):
        """In the funnel's order. Each gives the words for what stops a home, or something false."""
        anchor, stay = self.homes[question.anchor], (question.check_in, question.check_out)
        filters = {
            "market": lambda home: home.market != anchor.market and f"is in {home.market},",
            "listed": lambda home: not home.active and "inactive",
        }
        if question.check_in:
            filters["nights"] = lambda home: self._closed_night(home, *stay)
            filters["stay_rules"] = lambda home: self._broken_rule(home, *stay)
        else:
            longest = max(7, anchor.minimum)
            filters["bookable_soon"] = lambda home: _not_soon(self._soonest[home.id], longest)
        if question.guests:
            filters["guests"] = lambda home: _too_small(home, question.guests)
        if question.min_price or question.max_price:
            filters["price"] = lambda home: _outside(home, question.min_price, question.max_price)
        if wanted := set(map(_amenity, question.amenities)):
            filters["amenities"] = lambda home: ", ".join(sorted(wanted - home.amenities))
        unwanted = dict.fromkeys(question.exclude, "exclude_ids") | {anchor.id: "the anchor"}
        return filters | {"excluded": lambda home: unwanted.get(home.id)}

    def funnel(self, question):
        """The homes that are left after each filter."""
        left, funnel = self.homes.values(), {}
        for name, stops in self.filters(question).items():
            left = funnel[name] = [home for home in left if not stops(home)]
        return funnel

    def eligible(self, question):
        return self.funnel(question)["excluded"]

    def faults(self, question, shown, eligible_count):
        """What is wrong with a strip of the ids `shown`."""
        eligible, anchor = self.eligible(question), self.homes[question.anchor]
        strip = [self.homes[id] for id in shown]
        faults = []
        if eligible_count != len(eligible):
            faults.append(f"eligible_count is {eligible_count}, not {len(eligible)}")
        if len(strip) > question.count:
            faults.append("the strip is too long")
        allowed = {home.id for home in eligible}
        for slot, home in enumerate(strip):
            if home.id not in allowed:
                faults.append(f"{home.id} is not eligible")
            faults += [f"{home.id} breaks {cap}" for cap in self.caps(home, strip[:slot], anchor)]
        if len(strip) < question.count:
            spare = [home.id for home in eligible if not self.caps(home, strip, anchor)]
            if spare:
                faults.append(f"the strip is short, and {spare[0]} could have joined it")
        return faults

    def caps(self, home, earlier, anchor):
        """The caps that a home would break after some slots, each with the homes at fault."""
        founder, close = self.founder, _near(home, anchor)
        crowds = {
            "twin": (1, [x for x in (anchor, *earlier) if founder[x.id] == founder[home.id]]),
            "host_cap": (2, [x for x in earlier if home.host and x.host == home.host]),
            "nearby_cap": (4, [x for x in earlier if _near(home, x)]),
            "anchor_cap": (4, [x for x in earlier if close and _near(anchor, x)]),
        }
        return {cap: crowd for cap, (most, crowd) in crowds.items() if len(crowd) >= most}

    def _shortest_stay_soon(self, home):
        stays = [
            nights
            for start in _nights(self.today, self.today + 60 * DAY)
            if (nights := max(2, self._rules(home, start)[0])) < 2000
            and not self._broken_rule(home, start, start + nights * DAY)
            and not self._closed_night(home, start, start + nights * DAY)
        ]
        return min(stays, default=math.inf)

    def _rules(self, home, check_in):
        _, minimum, maximum = self.nights[home.id].get(check_in, (False, None, None))
        return (
            home.minimum if minimum is None else minimum,
            (home.maximum if maximum is None else maximum) or math.inf,
        )

    def _broken_rule(self, home, check_in, check_out):
        (minimum, maximum), nights = self._rules(home, check_in), (check_out - check_in).days
        if nights < minimum:
            return f"minimum stay is {minimum} nights"
        return nights > maximum and f"maximum stay is {maximum} nights"

    def _closed_night(self, home, check_in, check_out):
        nights, blocked = self.nights[home.id], self.blocked[home.id]
        for night in _nights(check_in, check_out):
            if night in blocked or (self.has_calendar and not nights.get(night, (False,))[0]):
                return f"night of {night}"
        return None


def _not_soon(shortest, longest):
    return shortest > longest and ("no allowed stay" if shortest == math.inf else f"is {shortest} ")


def _too_small(home, guests):
    return home.capacity < guests and f"sleeps {home.capacity}" if home.capacity else "unknown"


def _outside(home, low, high):
    if home.price is None:
        return "unknown"
    return (low and home.price < low and "below") or (high and home.price > high and "above")


def _founders(homes):
    founder, units, founders = {}, {}, defaultdict(list)
    for home in sorted(homes, key=lambda home: (home.unit is None, home.id)):
        alike = founders[home.market, home.capacity, home.bedrooms, home.room_type]
        if home.unit:
            founder[home.id] = units.setdefault((home.market, home.unit), home.id)
        else:
            founder[home.id] = next((x.id for x in alike if _are_twins(home, x)), home.id)
        if founder[home.id] == home.id:
            alike.append(home)
    return founder


def _are_twins(one, other):
    if None in (one.capacity, one.bedrooms, one.room_type) or not _near(one, other):
        return False
    either = len(one.amenities | other.amenities)
    return bool(
        (one.photo_hash and one.photo_hash == other.photo_hash)
        or (one.description and one.description == other.description)
        or (
            either >= 10
            and 10 * len(one.amenities & other.amenities) >= 9 * either
            and one.price
            and other.price
            and 10 * abs(one.price - other.price) <= max(one.price, other.price)
        )
    )


def _near(one, other):
    if not one.place or not other.place:
        return False
    (north, east), (other_north, other_east) = one.place, other.place
    haversine = (
        math.sin((north - other_north) / 2) ** 2
        + math.cos(north) * math.cos(other_north) * math.sin((east - other_east) / 2) ** 2
    )
    return 2 * 6_371_008.8 * math.asin(math.sqrt(haversine)) <= 300


def _home(row, market):
    def cell(*names):
        return next((row[name].strip() for name in names if row.get(name, "").strip()), None)

    price = Decimal((cell("price") or "0").replace("$", "").replace(",", ""))
    place = cell("latitude"), cell("longitude")
    listed = cell("amenities") or "[]"
    names = json.loads(listed) if listed[0] == "[" else next(csv.reader([listed[1:-1]]), [])
    return Home(
        id=cell("listing_id", "id"),
        market=market or cell("market"),
        place=tuple(math.radians(float(part)) for part in place) if all(place) else None,
        price=price or None,
        capacity=_whole(cell("capacity", "accommodates")) or None,
        bedrooms=float(cell("bedrooms")) if cell("bedrooms") else None,
        room_type=cell("room_type"),
        host=cell("host_id"),
        amenities=frozenset(_amenity(name) for name in names) - {""},
        minimum=_whole(cell("minimum_nights")) or 1,
        maximum=_whole(cell("maximum_nights")),
        description=cell("description"),
        photo_hash=cell("photo_hash"),
        unit=cell("unit_id"),
        active=cell("active") != "f",
    )


def _amenity(name):
    name = " ".join(name.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())
    return SYNONYMS.get(name, name)


def _whole(text):
    return int(float(text)) if text else None


def _nights(check_in, check_out):
    night = check_in
    while night < check_out:
        yield night
        night += DAY


def _rows(path):
    if path is not None:
        opener = gzip.open if str(path).endswith(".gz") else open
        with opener(path, "rt", encoding="utf-8", newline="") as file:
            yield from csv.DictReader(file)
