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

    def eligible(self, question):
        anchor = self.homes[question.anchor]
        return [
            home
            for home in self.homes.values()
            if home.market == anchor.market
            and home is not anchor
            and home.id not in question.exclude
            and home.active
            and _suits(home, question)
            and self._has_dates(home, anchor, question)
        ]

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
            if broken := self._broken_cap(home, strip[:slot], anchor):
                faults.append(f"{home.id} {broken}")
        if len(strip) < question.count:
            spare = [home.id for home in eligible if not self._broken_cap(home, strip, anchor)]
            if spare:
                faults.append(f"the strip is short, and {spare[0]} could have joined it")
        return faults

    def _broken_cap(self, home, earlier, anchor):
        if any(self.founder[home.id] == self.founder[other.id] for other in (anchor, *earlier)):
            return "is a twin"
        if home.host and sum(other.host == home.host for other in earlier) >= 2:
            return "is its host's third"
        if sum(_near(home, other) for other in earlier) >= 4:
            return "has four others near it"
        if _near(home, anchor) and sum(_near(anchor, other) for other in earlier) >= 4:
            return "is the fifth near the anchor"
        return None

    def _has_dates(self, home, anchor, question):
        if question.check_in:
            return self._is_bookable(home, question.check_in, question.check_out)
        return self._soonest[home.id] <= max(7, anchor.minimum)

    def _shortest_stay_soon(self, home):
        stays = [
            nights
            for start in _nights(self.today, self.today + 60 * DAY)
            if (nights := max(2, self._rules(home, start)[0])) < 2000
            and self._is_bookable(home, start, start + nights * DAY)
        ]
        return min(stays, default=math.inf)

    def _rules(self, home, check_in):
        _, minimum, maximum = self.nights[home.id].get(check_in, (False, None, None))
        return (
            home.minimum if minimum is None else minimum,
            (home.maximum if maximum is None else maximum) or math.inf,
        )

    def _is_bookable(self, home, check_in, check_out):
        minimum, maximum = self._rules(home, check_in)
        nights, blocked = self.nights[home.id], self.blocked[home.id]
        return minimum <= (check_out - check_in).days <= maximum and all(
            night not in blocked and (not self.has_calendar or nights.get(night, (False,))[0])
            for night in _nights(check_in, check_out)
        )


def _suits(home, question):
    low, high = question.min_price, question.max_price
    return (
        (not question.guests or (home.capacity or 0) >= question.guests)
        and (low is None or (home.price is not None and home.price >= low))
        and (high is None or (home.price is not None and home.price <= high))
        and all(_amenity(name) in home.amenities for name in question.amenities)
    )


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
    name = " ".join(name.lower().split())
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
