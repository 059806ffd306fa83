"""A trip: what a traveller has stated, checked and turned into numbers."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from coview.core.catalogue.amenities import canonical_amenity
from coview.core.days import parse_day
from coview.core.errors import InputError
from coview.v1 import similar_pb2

MAX_GUESTS = 1000
MAX_AMENITIES = 50
MAX_AMENITY_LENGTH = 500

_PRICE = re.compile(r"[0-9]{1,12}(\.[0-9]{1,20})?")
_CURRENCY = re.compile(r"[A-Z]{3}")


class Trip(NamedTuple):
    """Zero or empty is unstated. Prices stay decimal text until they meet a rate."""

    check_in: int = 0
    nights: int = 0
    guests: int = 0
    min_price: str = ""
    max_price: str = ""
    currency: str = ""
    amenities: tuple[str, ...] = ()


def read_trip(trip: similar_pb2.Trip, aliases: Mapping[str, str]) -> Trip:
    check_in, nights = _stay(trip.check_in, trip.check_out)
    guests, names = trip.guests, trip.amenities
    if not 0 <= guests <= MAX_GUESTS:
        raise InputError(f"guests must be from 1 to {MAX_GUESTS}, not {guests}")
    amenities: tuple[str, ...] = ()
    if names:
        if len(names) > MAX_AMENITIES or max(map(len, names)) > MAX_AMENITY_LENGTH:
            raise InputError(
                f"a trip may name {MAX_AMENITIES} amenities of {MAX_AMENITY_LENGTH} characters"
            )
        amenities = tuple(dict.fromkeys(canonical_amenity(name, aliases) for name in names))
    low, high, currency = _budget(trip.min_price, trip.max_price, trip.currency)
    return Trip(check_in, nights, guests, low, high, currency, amenities)


@lru_cache(maxsize=16384)
def _stay(check_in: str, check_out: str) -> tuple[int, int]:
    if not (check_in or check_out):
        return 0, 0
    if not (check_in and check_out):
        raise InputError("give both check_in and check_out, or neither")
    first = parse_day(check_in, "check_in")
    nights = parse_day(check_out, "check_out") - first
    if nights < 1:
        raise InputError(f"check_out ({check_out}) must be after check_in ({check_in})")
    return first, nights


@lru_cache(maxsize=16384)
def _budget(low: str, high: str, currency: str) -> tuple[str, str, str]:
    for name, price in ("min_price", low), ("max_price", high):
        if price and not _PRICE.fullmatch(price):
            raise InputError(f"{name} must be a decimal number like 120.50, not {price[:40]!r}")
    if low and high and float(low) > float(high):
        raise InputError(f"min_price ({low}) is above max_price ({high})")
    if currency and not _CURRENCY.fullmatch(currency.upper()):
        raise InputError(f"currency must be a code like EUR, not {currency[:40]!r}")
    return low, high, currency.upper()
