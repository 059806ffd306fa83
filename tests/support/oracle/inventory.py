"""What can be booked, and for how much: the files, and then the events, one night at a time."""

import math
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from tests.support.oracle.homes import cells_of, home_of, money, rows_of, whole

DAY = timedelta(days=1)
_NOTHING = {}


class Block(NamedTuple):
    check_in: date
    check_out: date
    kind: str
    units: int | None
    from_event: bool


class Prices(NamedTuple):
    nightly: Decimal | None = None
    total: Decimal | None = None


class Inventory:
    """`attributes` are declared as in coview.toml. `places` is the currency's decimal places."""

    def __init__(
        self, today, listings, calendar=None, blocks=None, *, market=None, attributes=None, places=2
    ):
        self.today, self.declared, self.places = today, attributes or {}, places
        self.has_calendar, self.has_blocks = calendar is not None, blocks is not None
        given = {"market": market} if market else {}
        rows = [cells_of(row, self.declared) | given for row in rows_of(listings)]
        self.cells = {cells["listing_id"]: cells for cells in rows}
        self.homes = {id: home_of(cells, self.declared) for id, cells in self.cells.items()}
        # By listing, then date: the calendar's values, and those that events have set.
        self.nights, self.changed = defaultdict(dict), defaultdict(lambda: defaultdict(dict))
        self._calendar_end = date.min
        for row in rows_of(calendar):
            self._read_night(row)
        # A calendar in which no listing's price ever varies repeats stale prices.
        prices = ({x["price"] for x in own.values()} - {0} for own in self.nights.values())
        self._stale_prices = all(len(distinct) < 2 for distinct in prices)
        self.blocks = defaultdict(dict)
        for row in rows_of(blocks):
            self._note_block(row["listing_id"], row, from_event=False)
        self._exported = {id: list(own.values()) for id, own in self.blocks.items()}
        self._taken, self._open = {}, defaultdict(dict)

    def apply(self, event):
        """Events must come in the order of their revisions, as dicts in the proto's own names."""
        id = event["listing_id"]
        self._taken.pop(id, None)
        self._open.pop(id, None)
        if block := event.get("block"):
            self._note_block(id, block, from_event=True)
        for kind in event.keys() & {"nights", "prices", "restrictions"}:
            fields = dict(event[kind])
            stay = list(nights_of(*(_date(fields.pop(x)) for x in ("check_in", "check_out"))))
            for place, night in enumerate(stay):
                if kind == "prices":
                    given = fields["nightly"]
                    self.changed[id][night]["price"] = money(given[place % len(given)])
                elif kind == "nights":
                    unset = {"open": False, "minimum_nights": None, "maximum_nights": None}
                    self.changed[id][night] |= unset | fields
                else:
                    self.changed[id][night] |= fields
        if "delist" in event:
            self._describe(id, {"active": False})
        if update := event.get("listing_update"):
            given = dict(update.get("set", {}))
            given |= given.pop("attributes", {}) | dict.fromkeys(update.get("clear", ()))
            self._describe(id, given)

    def closed_night(self, home, check_in, check_out):
        known = self._open[home.id]
        for night in nights_of(check_in, check_out):
            if night not in known:
                known[night] = self._is_open(home, night)
            if not known[night]:
                return f"night of {night}"
        return None

    def broken_rule(self, home, check_in, check_out):
        """The words for the rule, or True where any words will do."""
        nights, lead = (check_out - check_in).days, (check_in - self.today).days
        minimum, maximum = self.stay_limits(home, check_in)
        if nights < minimum:
            return f"minimum stay is {minimum} nights"
        if nights > maximum:
            return f"maximum stay is {maximum} nights"
        return bool(
            check_in.weekday() not in home.check_in_days
            or check_out.weekday() not in home.check_out_days
            or self._value(home, check_in, "closed_to_arrival")
            or self._value(home, check_out, "closed_to_departure")
            or lead < home.notice
            or (home.window is not None and lead > home.window)
        )

    def allows(self, home, check_in, check_out):
        stay = home, check_in, check_out
        return not (self.broken_rule(*stay) or self.closed_night(*stay))

    def stay_limits(self, home, check_in):
        minimum = self._value(home, check_in, "minimum_nights")
        maximum = self._value(home, check_in, "maximum_nights")
        return (
            home.minimum if minimum is None else minimum,
            (home.maximum if maximum is None else maximum) or math.inf,
        )

    def prices(self, home, check_in, check_out, guests):
        if check_in is None:
            return Prices(home.price and self._rounded(Fraction(home.price)))
        each = [self._price(home, night) for night in nights_of(check_in, check_out)]
        if None in each:
            return Prices()
        nights, discount = len(each), 0
        if nights >= 7:
            monthly = nights >= 28 and home.monthly_discount is not None
            discount = home.monthly_discount if monthly else home.weekly_discount
        rent = Fraction(sum(each)) * (1 - Fraction(discount))
        extra = home.extra_guest_fee * max(0, (guests or 1) - home.guests_included) * nights
        total = (rent + Fraction(extra + home.cleaning_fee)) * (1 + Fraction(home.fee_rate))
        return Prices(self._rounded(rent / nights), self._rounded(total))

    def _rounded(self, amount):
        return Decimal(math.floor(amount * 10**self.places + Fraction(1, 2))).scaleb(-self.places)

    def _price(self, home, night):
        price = self._event_values(home, night).get("price")
        if price is None and not self._stale_prices:
            price = self.nights[home.id].get(night, _NOTHING).get("price")
        return price or home.price

    def _event_values(self, home, night):
        return self.changed[home.id].get(night, _NOTHING) if home.id in self.changed else _NOTHING

    def _value(self, home, night, name):
        value = self._event_values(home, night).get(name)
        return self.nights[home.id].get(night, _NOTHING).get(name) if value is None else value

    def _is_open(self, home, night):
        taken, since_cut, exported = self._units_taken(home)
        left = self._value(home, night, "units_left")
        if left is not None and left <= since_cut[night]:
            return False
        if taken[night] >= (home.rooms if self.has_blocks or left is not None else 1):
            return False
        if (is_open := self._event_values(home, night).get("open")) is not None:
            return is_open
        if not self.has_calendar:
            return True
        shown = self.nights[home.id].get(night, _NOTHING)
        # A night that the calendar closed belongs to its blocks if they took every unit.
        return shown.get("open") or exported[night] >= home.rooms

    def _units_taken(self, home):
        """For each night: by all live blocks, by those of events, and by the export's own stays."""
        if home.id not in self._taken:
            taken, since_cut, exported = self._taken[home.id] = Counter(), Counter(), Counter()
            for block in self.blocks[home.id].values():
                margin = DAY * (0 if block.kind == "host" else home.preparation)
                for night in nights_of(block.check_in - margin, block.check_out + margin):
                    taken[night] += _units(block, home)
                    since_cut[night] += _units(block, home) * block.from_event
            for block in self._exported.get(home.id, ()):
                for night in nights_of(block.check_in, min(block.check_out, self._calendar_end)):
                    exported[night] += _units(block, home)
        return self._taken[home.id]

    def _read_night(self, row):
        night, known = _date(row["date"]), self.nights[row["listing_id"]]
        self._calendar_end = max(self._calendar_end, night + DAY)
        known[night] = {
            "open": row["available"] == "t" and known.get(night, {"open": True})["open"],
            "price": money(row.get("price")),
            **{x: whole(row.get(x)) for x in ("minimum_nights", "maximum_nights", "units_left")},
            **{x: row.get(x) == "t" for x in ("closed_to_arrival", "closed_to_departure")},
        }

    def _note_block(self, id, fields, from_event):
        expiry = fields.get("expires_at")
        expired = expiry and datetime.fromisoformat(expiry) <= datetime.now(UTC)
        if fields.get("cancelled") in ("t", True) or expired:
            self.blocks[id].pop(fields["block_id"], None)
        else:
            stay = _date(fields["check_in"]), _date(fields["check_out"])
            kind, units = fields.get("kind", ""), whole(fields.get("units"))
            self.blocks[id][fields["block_id"]] = Block(*stay, kind, units, from_event)

    def _describe(self, id, values):
        cells = self.cells[id] | {name: _cell(name, value) for name, value in values.items()}
        self.cells[id] = {name: text for name, text in cells.items() if text}
        self.homes[id] = home_of(self.cells[id], self.declared)


def nights_of(check_in, check_out):
    night = check_in
    while night < check_out:
        yield night
        night += DAY


def _units(block, home):
    return block.units or (home.rooms if block.kind == "host" else 1)


def _date(text):
    return date.fromisoformat(text)


def _cell(name, value):
    """A value of an event, as the file would spell it."""
    if isinstance(value, bool):
        return "t" if value else "f"
    if isinstance(value, list):
        return ";".join(value) if name.endswith("_days") else "{" + ",".join(value) + "}"
    return "" if value is None else str(value)
