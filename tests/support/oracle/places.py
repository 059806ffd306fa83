"""Distances, and the twins that lie close together."""

import math
from collections import defaultdict


def kilometres(one, other):
    (north, east), (other_north, other_east) = (map(math.radians, x) for x in (one, other))
    haversine = (
        math.sin((north - other_north) / 2) ** 2
        + math.cos(north) * math.cos(other_north) * math.sin((east - other_east) / 2) ** 2
    )
    return 2 * 6371.0088 * math.asin(math.sqrt(haversine))


def are_near(one, other):
    return bool(one.place and other.place) and kilometres(one.place, other.place) <= 0.3


def founders_of(homes):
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
    if None in (one.capacity, one.room_type) or not are_near(one, other):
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
