"""The price of a stay, in exact integer arithmetic. This is the only place that works it out.

    rent          = sum of the nights' prices × (1 − discount)
    nightly_price = rent / nights
    total_price   = (rent + extra_guest_fee × extra guests × nights + cleaning_fee) × (1 + fee_rate)

Both are rounded once, half up, to the currency's minor unit.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from coview.core.catalogue.column_types import Fraction, Money
from coview.core.kernels.casts import int64
from coview.core.kernels.compile import kernel
from coview.core.parts import Array

# Amounts are counted in parts of this many to the currency's unit, and fractions likewise.
AMOUNT, WHOLE = 10**Money.places, 10**Fraction.places
UNKNOWN = -1
WEEK, MONTH = 7, 28
# A larger fee for a party would overflow.
_MOST_FEES = 1e18

# All zero where a listing has no fees or discounts.
FEES = np.dtype(
    [
        ("cleaning", np.int64),  # UNKNOWN if any fee could not be read.
        ("extra_guest", np.int64),
        ("guests_included", np.int32),
        ("rate", np.int32),
        ("weekly", np.int32),  # Each discount may be UNKNOWN.
        ("monthly", np.int32),
    ]
)
NO_FEES = np.zeros(1, FEES)


class Stay(NamedTuple):
    """What is priced. With no nights, the price is the base price."""

    check_in: int = 0
    nights: int = 0
    guests: int = 0


class StayPrice(NamedTuple):
    """The floats nearest to the exact decimals, or NaN if unknown."""

    nightly: float
    total: float


def fees_of(listings: pa.Table) -> Array:
    def counted(column: pa.ChunkedArray, unit: int) -> Array:
        values = np.rint(np.asarray(column.fill_null(0)) * unit)
        return np.where(np.isnan(values), UNKNOWN, values)

    fees = np.zeros(listings.num_rows, FEES)
    for field, name, unit in (
        ("cleaning", "cleaning_fee", AMOUNT),
        ("extra_guest", "extra_guest_fee", AMOUNT),
        ("rate", "fee_rate", WHOLE),
        ("weekly", "weekly_discount", WHOLE),
    ):
        if listings[name].null_count < len(fees):
            fees[field] = counted(listings[name], unit)
    fees["monthly"] = fees["weekly"]
    if (monthly := listings["monthly_discount"]).null_count < len(fees):
        fees["monthly"] = np.where(monthly.is_valid(), counted(monthly, WHOLE), fees["weekly"])
    if (charges := fees["extra_guest"] != 0).any():
        fees["guests_included"] = charges * np.asarray(listings["guests_included"].fill_null(1))
    fees["cleaning"][(fees["extra_guest"] == UNKNOWN) | (fees["rate"] == UNKNOWN)] = UNKNOWN
    return fees


@kernel(inline="always")
def amount_of(price: float) -> int:
    """UNKNOWN for NaN, or for the mark of no price."""
    return int64(price * AMOUNT + 0.5) if price > 0 else UNKNOWN


@kernel(inline="always")
def discount_of(fees: Any, nights: int) -> int:
    return fees.monthly if nights >= MONTH else fees.weekly if nights >= WEEK else 0


@kernel()
def price_stay(nights_sum: int, nights: int, guests: int, fees: Any, minor_unit: int) -> StayPrice:
    """`nights_sum` and `minor_unit` are amounts: a cent is AMOUNT / 100."""
    discount = discount_of(fees, nights)
    if nights_sum == UNKNOWN or discount == UNKNOWN:
        return StayPrice(np.nan, np.nan)
    rent, rest = _times(nights_sum, 0, WHOLE - discount)
    nightly = _rounded(2 * rent + (2 * rest >= WHOLE * WHOLE), nights, minor_unit)
    guest_nights = max(0, max(guests, 1) - fees.guests_included) * nights
    if fees.cleaning == UNKNOWN or np.float64(fees.extra_guest) * guest_nights > _MOST_FEES:
        return StayPrice(nightly, np.nan)
    subtotal = rent + fees.extra_guest * guest_nights + fees.cleaning
    total, rest = _times(subtotal, rest // WHOLE, WHOLE + fees.rate)
    return StayPrice(nightly, _rounded(2 * total + (2 * rest >= WHOLE * WHOLE), 1, minor_unit))


@kernel(inline="always")
def _times(amount: int, millionths: int, factor: int) -> tuple[int, int]:
    """(amount + millionths / WHOLE) × factor / WHOLE, with its remainder out of WHOLE²."""
    high, low = divmod(amount, WHOLE)
    carried, rest = divmod((low * WHOLE + millionths) * factor, WHOLE * WHOLE)
    return high * factor + carried, rest


@kernel(inline="always")
def _rounded(halves: int, divisor: int, minor_unit: int) -> float:
    """halves / 2 / divisor, rounded half up to the minor unit."""
    step = divisor * minor_unit
    return (halves + step) // (2 * step) * minor_unit / AMOUNT  # type: ignore[no-any-return]
