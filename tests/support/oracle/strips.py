"""Which homes a request may be shown, and what is wrong with a strip."""

import math
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from tests.support.oracle.homes import BUILT_IN, amenity, value_of
from tests.support.oracle.inventory import DAY, Inventory, nights_of
from tests.support.oracle.places import are_near, founders_of, kilometres

SOON_DAYS, HORIZON_DAYS = 60, 400


@dataclass(frozen=True)
class Question:
    anchor: str
    check_in: date | None = None
    check_out: date | None = None
    guests: int | None = None
    min_price: Decimal | None = None
    max_price: Decimal | None = None
    min_total: Decimal | None = None
    max_total: Decimal | None = None
    flexible_days: int = 0
    amenities: tuple = ()
    where: tuple = ()  # Each condition is a dict of the proto's fields.
    area: tuple = ()  # South, west, north and east.
    near: tuple = ()  # Latitude, longitude and kilometres.
    candidates: tuple = ()
    exclude: tuple = ()
    count: int = 10


class Oracle(Inventory):
    def __init__(self, today, *, hidden=(), **files):
        """`hidden` holds the conditions of a rule that hides homes."""
        super().__init__(today, **files)
        self.hidden, self.founder = hidden, founders_of(self.homes.values())
        self._shortest_stays, self._last = {}, (None, None)

    def apply(self, event):
        super().apply(event)
        self._shortest_stays.pop(event["listing_id"], None)
        self._last = None, None

    def stays(self, question):
        """The dates that may be offered, in order of preference."""
        if not question.check_in:
            return [(None, None)]
        days = range(-question.flexible_days, question.flexible_days + 1)
        shifts = [shift * DAY for shift in sorted(days, key=abs)]
        stays = [(question.check_in + shift, question.check_out + shift) for shift in shifts]
        return [stay for stay in stays if stay[0] >= self.today]

    def filters(self, question, stay, within_days=SOON_DAYS):
        """In the funnel's order. Each gives the words for what stops a home, or True where any
        words will do, or something false."""
        anchor = self.homes[question.anchor]

        def prices(home):
            return self.prices(home, *stay, question.guests)

        filters = {
            "market": lambda home: home.market != anchor.market and f"is in {home.market},",
            "listed": lambda home: not home.active,
        }
        if question.check_in:
            filters["nights"] = lambda home: self.closed_night(home, *stay)
            filters["stay_rules"] = lambda home: self.broken_rule(home, *stay)
        else:
            longest = max(7, anchor.minimum)
            filters["bookable_soon"] = lambda home: not self._has_stay(home, within_days, longest)
        if question.guests:
            filters["guests"] = lambda home: _too_small(home, question.guests)
        if any(nightly := (question.min_price, question.max_price)):
            dated = bool(question.check_in)
            filters["price"] = lambda x: _outside(prices(x).nightly if dated else x.price, *nightly)
        if any(totals := (question.min_total, question.max_total)):
            filters["total"] = lambda home: _outside(prices(home).total, *totals)
        if wanted := set(map(amenity, question.amenities)):
            filters["amenities"] = lambda home: ", ".join(sorted(wanted - home.amenities))
        if question.where:
            filters["where"] = lambda home: self.unmet(question.where, home, anchor)
        if question.area:
            filters["area"] = lambda home: not (home.place and _within(home.place, *question.area))
        if question.near:
            *centre, km = question.near
            filters["near"] = lambda x: not (x.place and kilometres(x.place, centre) <= km)
        if candidates := set(question.candidates):
            filters["candidates"] = lambda home: home.id not in candidates
        if self.hidden:
            filters["hidden"] = lambda home: not self.unmet(self.hidden, home, anchor)
        unwanted = dict.fromkeys(question.exclude, "exclude_ids") | {anchor.id: "the anchor"}
        return filters | {"excluded": lambda home: unwanted.get(home.id)}

    def unmet(self, conditions, home, anchor):
        """The attribute of the first condition that a home fails."""
        return next((x["attribute"] for x in conditions if not self._meets(x, home, anchor)), None)

    def search(self, question):
        """How many days ahead an undated stay may begin, the homes left after each filter, and
        the dates for which each eligible home is offered."""
        if self._last[0] is not question:
            found = self._search(question, SOON_DAYS)
            if not question.check_in and len(found[2]) < question.count:
                found = self._search(question, HORIZON_DAYS)
            self._last = question, found
        return self._last[1]

    def funnel(self, question):
        return self.search(question)[1]

    def eligible(self, question):
        return self.funnel(question)["excluded"]

    def faults(self, question, shown, eligible_count):
        """What is wrong with a strip of the ids `shown`."""
        eligible = self.eligible(question)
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
            faults += [f"{home.id} breaks {cap}" for cap in self.caps(home, strip[:slot], question)]
        if len(strip) < question.count:
            spare = [home.id for home in eligible if not self.caps(home, strip, question)]
            if spare:
                faults.append(f"the strip is short, and {spare[0]} could have joined it")
        return faults

    def card_faults(self, question, response):
        """What is wrong with the dates, prices and reasons on a response's cards."""
        anchor, offers = self.homes[question.anchor], self.search(question)[2]
        asked = question.check_in, question.check_out
        own = self.prices(anchor, *asked, question.guests)
        for slot in response.listings:
            home, stay = self.homes[slot.listing_id], offers.get(slot.listing_id, asked)
            prices = self.prices(home, *stay, question.guests)
            expected = [_text(x) for x in (*prices, *(stay if stay != asked else (None, None)))]
            if [slot.nightly_price, slot.total_price, slot.check_in, slot.check_out] != expected:
                yield f"{home.id} should show {expected}"
            price, anchors = prices[bool(question.check_in)], own[bool(question.check_in)]
            roomy = home.capacity and anchor.capacity and home.capacity >= anchor.capacity
            if "for less" in slot.reason and not (roomy and price and anchors and price < anchors):
                yield f"{home.id} at {price} is not for less than {anchors}"
        if question.flexible_days:
            free = (x for x in self.stays(question) if anchor.active and self.allows(anchor, *x))
            stay = next(free, asked)
            expected = [_text(day) for day in (stay if stay != asked else (None, None))]
            if [response.anchor_check_in, response.anchor_check_out] != expected:
                yield f"the anchor's dates should be {expected}"

    def caps(self, home, earlier, question):
        """The caps that a home would break after some slots, each with the homes at fault."""
        anchor = self.homes[question.anchor]
        founder, close = self.founder, are_near(home, anchor)
        is_free = not question.check_in or any(
            self.allows(anchor, *x) for x in self.stays(question)
        )
        hidden = [anchor] if anchor.unit or (anchor.active and is_free) else []
        crowds = {
            "twin": (1, [x for x in (*hidden, *earlier) if founder[x.id] == founder[home.id]]),
            "host_cap": (2, [x for x in earlier if home.host and x.host == home.host]),
            "nearby_cap": (4, [x for x in earlier if are_near(home, x)]),
            "anchor_cap": (4, [x for x in earlier if close and are_near(anchor, x)]),
        }
        return {cap: crowd for cap, (most, crowd) in crowds.items() if len(crowd) >= most}

    def _search(self, question, within_days):
        passed, offers = {}, {}
        for stay in self.stays(question):
            left = self.homes.values()
            for name, stops in self.filters(question, stay, within_days).items():
                left = [home for home in left if not stops(home)]
                passed.setdefault(name, {}).update((home.id, home) for home in left)
            offers = {home.id: stay for home in left} | offers
        return within_days, {name: list(left.values()) for name, left in passed.items()}, offers

    def _has_stay(self, home, within_days, longest):
        known = self._shortest_stays.setdefault(home.id, {})
        if (within_days, longest) not in known:
            known[within_days, longest] = any(
                self._may_begin(home, start, longest)
                for start in nights_of(self.today, self.today + within_days * DAY)
                if not self.closed_night(home, start, start + DAY)
            )
        return known[within_days, longest]

    def _may_begin(self, home, start, longest):
        """Days that are closed to departure may ask for a longer stay than the minimum does."""
        for nights in range(max(2, self.stay_limits(home, start)[0]), longest + 1):
            if not self.broken_rule(home, start, end := start + nights * DAY):
                # A longer stay would have the same closed night.
                return not self.closed_night(home, start, end)
        return False

    def _meets(self, condition, home, anchor):
        name = condition["attribute"]
        kind = BUILT_IN.get(name) or self.declared[name]["type"]
        values = home.attributes[name]
        any_of, all_of, none_of = (
            {value_of(kind, text) for text in condition.get(part, ())}
            for part in ("any_of", "all_of", "none_of")
        )
        if condition.get("same_as_anchor"):
            all_of |= anchor.attributes[name]
        if "min" in condition or "max" in condition:
            low, high = condition.get("min", -math.inf), condition.get("max", math.inf)
            if not any(Decimal(str(low)) <= value <= Decimal(str(high)) for value in values):
                return False
        return (not any_of or any_of & values) and all_of <= values and not none_of & values


def _too_small(home, guests):
    return home.capacity < guests and f"sleeps {home.capacity}" if home.capacity else "unknown"


def _outside(price, low, high):
    if price is None:
        return "unknown"
    return (low and price < low and "below") or (high and price > high and "above")


def _within(place, south, west, north, east):
    latitude, longitude = place
    across = west <= longitude <= east if west <= east else not east < longitude < west
    return south <= latitude <= north and across


def _text(value):
    return "" if value is None else str(value)
