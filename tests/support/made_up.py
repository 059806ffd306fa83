"""Made-up files and events that try the edges of every rule."""

import csv
import json
from datetime import timedelta

from tests.support.catalogue import TODAY

ATTRIBUTES = {
    "superhost": {"type": "flag", "column": "host_is_superhost"},
    "district": {"type": "category"},
    "beds": {"type": "number"},
    "views": {"type": "set"},
}
_PRICES = ["0", "49.99", "80", "99.995", "100", "120.5", "133.33", "250", "1999"]
# For each column of a listing that has come since the first release, some values.
_TERMS = {
    "cleaning_fee": ["0", "25", "49.95", "120"],
    "extra_guest_fee": ["0", "7.5", "12.345"],
    "guests_included": [1, 2, 4],
    "weekly_discount": ["0", "0.1", "0.125", "0.333333"],
    "monthly_discount": ["0", "0.25", "0.4"],
    "fee_rate": ["0", "0.1", "0.1425"],
    "check_in_days": [["sat"], ["fri", "sat"], ["mon", "tue", "wed", "thu", "sun"]],
    "check_out_days": [["sat"], ["sun", "mon"], ["mon", "tue", "wed", "thu", "fri"]],
    "advance_notice_days": [0, 1, 3, 14, 70],
    "booking_window_days": [0, 30, 90, 365],
    "preparation_nights": [0, 1, 2],
    "identical_units": [1, 2, 3],
    "rating": [3.5, 4.82, 4.83, 4.84, 5],
    "review_count": [0, 1, 12, 300],
}
ATTRIBUTE_VALUES = {
    "superhost": [True, False],
    "district": ["Old Town", "old town", "Harbour", "École"],
    "beds": [1, 2, 2.5, 7],
    "views": [["sea"], ["Sea", "garden"], ["mountain", "garden", "city"]],
}
AMENITIES = ["Wifi", "Wireless Internet", *(f"Thing {number}" for number in range(12))]


def listings(rng):
    def maybe(value, share=0.9):
        return value if rng.random() < share else ""

    rows = []
    for number in range(400):
        placed = rng.random() < 0.9
        row = {
            "listing_id": f"{rng.randrange(1000):03}-{number}",
            "market": rng.choice(["Alps", "Alps", "Bay"]),
            "latitude": round(rng.gauss(46, 0.003), 5) if placed else "",
            "longitude": round(rng.gauss(8, 0.004), 5) if placed else "",
            "price": maybe(rng.choice([0, 49.99, 90, 100, 100, 110, 111.5, 250])),
            "capacity": maybe(rng.choice([2, 4, 6, 10])),
            "bedrooms": maybe(rng.choice([1, 2])),
            "room_type": maybe("Entire home"),
            "host_id": maybe(f"host-{int(rng.paretovariate(0.5))}"),
            "amenities": maybe(json.dumps(rng.sample(AMENITIES, rng.choice([3, 9, 12, 13])))),
            "minimum_nights": maybe(rng.choice([1, 1, 2, 3, 7, 8, 28])),
            "maximum_nights": maybe(rng.choice([0, 1, 5, 30, 1125])),
            "description": maybe(f"Text {rng.randrange(20)}", 0.5),
            "photo_hash": maybe(f"photo-{rng.randrange(20)}", 0.3),
            "unit_id": maybe(f"unit-{rng.randrange(10)}", 0.1),
            "active": rng.choice("ttttttttf"),
        }
        rows.append(row)
    return rows


def calendar(rng, homes):
    for home in homes:
        is_open, rules = True, ("", "")
        for day in range(-3, rng.choice([0, 70, 200, 200, 200])):
            if rng.random() < (0.06 if is_open else 0.2):
                is_open = not is_open
            if rng.random() < 0.04:
                rules = rng.choice(["", 1, 3, 10]), rng.choice(["", 0, 4, 1125])
            # Some nights are missing, and some are given twice.
            for state in rng.choices([[is_open], [], [False, True]], [200, 1, 1])[0]:
                yield {
                    "listing_id": home["listing_id"],
                    "date": TODAY + timedelta(days=day),
                    "available": "ft"[state],
                    "minimum_nights": rules[0],
                    "maximum_nights": rules[1],
                }


def blocks(rng, homes):
    for number in range(1200):
        check_in = TODAY + timedelta(days=rng.randrange(-10, 150))
        expiry = rng.choice(["", "", "2020-01-01T00:00:00Z", "2150-01-01T00:00:00Z"])
        yield {
            "listing_id": rng.choice(homes)["listing_id"],
            "block_id": number,
            "check_in": check_in,
            "check_out": check_in + timedelta(days=rng.choice([1, 3, 7, 40])),
            "kind": "hold" if expiry else rng.choice(["booking", "host"]),
            "cancelled": rng.choice("fffft"),
            "expires_at": expiry,
        }


def add_terms(rng, homes):
    """Fees, stay rules and attributes, each on some of the listings."""
    for home in homes:
        for name, values in (_TERMS | ATTRIBUTE_VALUES).items():
            value = rng.choice(values) if rng.random() < _share(name) else ""
            if isinstance(value, list):
                value = json.dumps(value) if name == "views" else ";".join(value)
            home[ATTRIBUTES.get(name, {}).get("column", name)] = value
        home["instant_bookable"] = rng.choice(["t", "f", ""])


def add_nightly_terms(rng, nights, *, units_left):
    """A night that is given twice has the same terms both times."""
    listing_id = day = None
    for night in nights:
        if night["listing_id"] != listing_id:
            varies, strict, counted = (rng.random() < share for share in (0.7, 0.3, 0.3))
            price = left = ""
        if (night["listing_id"], night["date"]) != (listing_id, day):
            if varies and rng.random() < 0.2:
                price = rng.choice(["", *_PRICES])
            if counted and rng.random() < 0.1:
                left = rng.choice(["", 0, 1, 2, 3])
            closed = {
                name: rng.choice(["t", "f", "f", "", ""]) if strict else ""
                for name in ("closed_to_arrival", "closed_to_departure")
            }
        listing_id, day = night["listing_id"], night["date"]
        yield night | closed | {"price": price} | ({"units_left": left} if units_left else {})


def write(folder, rng, tables):
    """Each table as a CSV file, with its rows in no order."""
    folder.mkdir(exist_ok=True)
    files = {name: folder / f"{name}.csv" for name in tables}
    for name, path in files.items():
        rows = list(tables[name])
        rng.shuffle(rows)
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    return files


def events(rng, oracle, count, *, first_revision=1, attributes=None):
    """Events of every kind that leaves twins as they are, in the order of their revisions.

    `attributes` gives the values that each declared attribute may be set to.
    """
    ids, attributes = rng.choices(sorted(oracle.homes), k=count // 6), attributes or {}
    for revision in range(first_revision, first_revision + count):
        listing_id, check_in = rng.choice(ids), oracle.today + timedelta(days=rng.randrange(60))
        nights = rng.choice([1, 2, 5, 30])
        stay = {"check_in": str(check_in), "check_out": str(check_in + timedelta(days=nights))}
        block = {"block_id": rng.choice(["A", "B", "C", *oracle.blocks[listing_id]][:5])}
        booking = {"kind": rng.choice(["booking", "booking", "hold", "host"])}
        restrictions = {
            "closed_to_arrival": rng.random() < 0.3,
            "closed_to_departure": rng.random() < 0.3,
            "units_left": rng.randrange(4),
        }
        changes = {
            "block": block | stay | booking | rng.choice([{}, {}, {"units": rng.choice([1, 2])}]),
            "nights": stay | {"open": rng.random() < 0.7} | rng.choice([{}, {"minimum_nights": 3}]),
            "prices": stay | {"nightly": rng.choices(_PRICES, k=rng.choice([1, nights]))},
            "restrictions": stay
            | dict(rng.sample(sorted(restrictions.items()), rng.randint(1, 3))),
            "listing_update": _update(rng, attributes),
        }
        if rng.random() < 0.3:
            changes["block"] = block | {"cancelled": True}
        kind = rng.choice([*changes, "block"])
        change = {kind: changes[kind]} if rng.random() < 0.99 else {"delist": {}}
        yield {"listing_id": listing_id, "revision": revision} | change


def _update(rng, attributes):
    values = _TERMS | attributes | {"instant_bookable": [True, False], "active": [True]}
    *given, last = rng.sample(sorted(values), 3)
    fields = {name: rng.choice(values[name]) for name in given}
    if own := {name: fields.pop(name) for name in given if name in attributes}:
        fields["attributes"] = own
    return {"set": fields, "clear": [last] if last != "active" and rng.random() < 0.5 else []}


def _share(name):
    return 0.15 if name.endswith("_days") else 0.7
