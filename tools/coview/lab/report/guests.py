"""Are guests booking homes that suit them?"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from coview.core.earth import EARTH_KM
from coview.core.intervals import Estimate
from coview.lab.logs.logs import DAY, LogDatabase, Period
from coview.lab.report.guardrail import MIN_OBSERVATIONS, Guardrail, Periods, quantile, ratio

BOOKINGS_NEEDED = "bookings in the interactions, with timestamps"
_WEEK = 7 * DAY
# How long a booking with no dates is taken to stay open.
_OPEN_DAYS = 30
_CANCELLATION_RISE, _REVIEW_FALL, _DISTANCE_RISE = 1.25, 0.98, 1.5

_SUITS = (
    "Compare the arms or snapshots of these days: the strip may be leading guests to worse homes."
)
_CANCELLATIONS = Guardrail(
    "cancellations", "Open bookings cancelled in a week", "share", "higher", _SUITS
)
_REVIEWS = Guardrail("review_score", "Review score", "number", "lower", _SUITS)
_DISTANCE = Guardrail(
    "anchor_to_booked_km",
    "Anchor to booked home, median km",
    "number",
    "higher",
    "Guests book further from the homes that they were reading. The strip may have lost its sense "
    "of place, or what is near may be sold out.",
)


class _Cancelled(NamedTuple):
    # With its exact Poisson interval.
    weekly_rate: Estimate
    cancellations: int
    open_bookings: int


def cancellations(logs: LogDatabase, periods: Periods) -> Guardrail:
    """As a rate among open bookings: a plain ratio of counts rises whenever bookings fall."""
    if not logs.has("bookings WHERE cancelled IS NOT NULL"):
        return _CANCELLATIONS.lacking(f"{BOOKINGS_NEEDED}, and their cancellations (kind `cancel`)")
    now, before = (_cancelled(logs, period) for period in periods)
    if now is None:
        return _CANCELLATIONS.lacking("bookings that were open in these days")
    baseline = before.weekly_rate if before and before.open_bookings >= MIN_OBSERVATIONS else None
    made = logs.value(f"SELECT count(*) FROM bookings WHERE {periods.recent.holds()}")
    return _CANCELLATIONS.against(
        now.weekly_rate, baseline, _CANCELLATION_RISE, cancelled=now.cancellations, booked=made
    )


def review_score(logs: LogDatabase, periods: Periods) -> Guardrail:
    # Reviews come as a table of their own or on interactions, and may be the same ones.
    table = "reviews" if logs.has("reviews WHERE time IS NOT NULL") else "interactions"
    sources = [f"{table} WHERE score IS NOT NULL AND {period.holds()}" for period in periods]
    counts = [logs.value(f"SELECT count(*) FROM {source}") for source in sources]
    value, baseline = (ratio(logs, "sum(score)", "count(*)", source, "row") for source in sources)
    if value is None:
        return _REVIEWS.lacking("--reviews with a date and a score, from these days")
    baseline = baseline if min(counts) >= MIN_OBSERVATIONS else None
    return _REVIEWS.against(value, baseline, _REVIEW_FALL, reviews=counts[0])


def anchor_to_booked(logs: LogDatabase, periods: Periods) -> Guardrail:
    if not logs.has("listings WHERE latitude IS NOT NULL"):
        return _DISTANCE.lacking("latitude and longitude in the listings")
    (value, count), (baseline, before) = (_distance(logs, period) for period in periods)
    if value is None:
        return _DISTANCE.lacking(f"{BOOKINGS_NEEDED}, and the views before them")
    baseline = baseline if min(count, before) >= MIN_OBSERVATIONS else None
    return _DISTANCE.against(value, baseline, _DISTANCE_RISE, bookings=count)


def _cancelled(logs: LogDatabase, period: Period) -> _Cancelled | None:
    count, weeks, bookings = logs.row(f"""
        SELECT count(*) FILTER ({period.holds("cancelled")}),
            sum(least(closed, {period.end}) - greatest(time, {period.start})) / {_WEEK}, count(*)
        FROM (
            SELECT time, cancelled, epoch_us(check_in::TIMESTAMP) + {DAY} AS arrived, coalesce(
                cancelled, CASE WHEN arrived > time THEN arrived END, time + {_OPEN_DAYS * DAY}
            ) AS closed FROM bookings)
        WHERE time <= {period.end} AND closed > {period.start}
    """)
    if not weeks:
        return None
    low, high = np.nan_to_num(stats.gamma.ppf([0.025, 0.975], [count, count + 1])).tolist()
    return _Cancelled(Estimate(count / weeks, low / weeks, high / weeks), count, bookings)


def _distance(logs: LogDatabase, period: Period) -> tuple[Estimate | None, int]:
    """The anchor is the last other listing viewed in the day before the booking."""
    kilometres, counts = logs.columns(f"""
        WITH pairs AS (
            SELECT b.row, arg_max(v.row, v.time) AS anchor
            FROM bookings b JOIN interactions v USING (who)
            WHERE {period.holds("b.time")} AND v.time > {period.start - DAY} AND v.kind = 'view'
                AND v.row <> b.row AND b.time - v.time BETWEEN 0 AND {DAY}
            GROUP BY b.id, b.row)
        SELECT round(2 * {EARTH_KM} * asin(sqrt(least(1,
            sin(radians(a.latitude - b.latitude) / 2) ^ 2
            + cos(radians(a.latitude)) * cos(radians(b.latitude))
            * sin(radians(a.longitude - b.longitude) / 2) ^ 2))), 2), count(*)
        FROM pairs JOIN listings b USING (row) JOIN listings a ON a.row = anchor
        WHERE a.latitude IS NOT NULL AND b.latitude IS NOT NULL GROUP BY 1 ORDER BY 1
    """)
    count = int(counts.sum())
    return quantile(kilometres, counts, 0.5, count) if count else None, count
