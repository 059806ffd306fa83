"""Made-up prices and fees, which vary as in the most variable real city that we measured.

There 86% of listings had prices that vary. Half of those had 49 runs of one price or fewer, and a
tenth over 154. Half had 11 distinct prices or fewer, and one in a hundred over 205.
"""

from dataclasses import replace

import numpy as np

from benchmarks.support.reference import with_columns
from coview.core.catalogue.export import Runs

_VARYING_SHARE = 0.86
FEE_RATE = 0.12


def with_prices(export, rng):
    listings, span = export.listings, export.calendar.span
    base, count = listings["price"].to_numpy(), len(listings)
    changes = rng.lognormal(np.log(49), 0.89, count).clip(2, span.nights)
    changes *= rng.random(count) < _VARYING_SHARE
    distinct = np.minimum(rng.lognormal(np.log(11), 1.26, count).clip(2), changes).astype(int)
    # The day after the calendar's last ends each listing's runs.
    begins = rng.random((count, span.nights + 1), np.float32) < (changes / span.nights)[:, None]
    begins[:, 0] = begins[:, -1] = changes > 0
    row, night = begins.nonzero()
    # A listing's own prices lie between 70% and 150% of its base price.
    step = rng.integers(distinct[row]) / (distinct[row] - 1)
    values = np.where(night == span.nights, 0, (base[row] * (0.7 + 0.8 * step**2)).round())
    starts = np.append(0, begins.sum(axis=1).cumsum())
    fees = {
        "cleaning_fee": 5 * np.ceil(base * rng.uniform(0, 0.15, count)),
        "extra_guest_fee": rng.choice([0.0, 0.0, 10.0, 15.0], count),
        "guests_included": rng.choice(np.array([1, 2, 4], np.int32), count),
        "weekly_discount": rng.choice([0, 0.1], count),
        "fee_rate": np.full(count, FEE_RATE),
    }
    days = (span.first_day + night).astype(np.int32)
    return replace(export, listings=with_columns(listings, fees), prices=Runs(starts, days, values))


def bound_on_total(request, **fields):
    """The same trip, with bounds on its total that about as many listings pass."""
    changed = type(request)()
    changed.CopyFrom(request)
    trip = changed.trip
    trip.min_total, trip.max_total = (str(5 * int(x)) for x in (trip.min_price, trip.max_price))
    trip.min_price = trip.max_price = ""
    trip.MergeFrom(type(trip)(**fields))
    return changed
