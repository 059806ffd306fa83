"""Was the calendar current, and was there enough to choose from?"""

from typing import NamedTuple

from coview.core.intervals import Estimate
from coview.lab.logs.logs import DAY, SECOND, LogDatabase, Period
from coview.lab.report.guardrail import MIN_OBSERVATIONS, Guardrail, Periods, exact, quantile

STRIPS_NEEDED = "strips of this --surface in the log"
_MOST_STALE, _MOST_BOOKED = 0.01, 0.001
# A booking takes a moment to reach the ledger, and the two logs' clocks differ.
_GRACE = 120 * SECOND
# A log with no cancellations cannot tell whether an older booking still stands.
_SURELY_STANDING = DAY
_FEWEST_BOOKINGS = 3

_STALE = Guardrail(
    "stale_strips",
    "Strips from a stale calendar",
    "share",
    "higher",
    "A region fell behind Kafka. Check the brokers and `coview consume`.",
)
_BOOKED = Guardrail(
    "booked_homes_shown",
    "Slots already booked",
    "share",
    "higher",
    "The calendar is stale: homes were shown for nights that your interactions say were booked. "
    "Check that every booking reaches ApplyEvents or Kafka, then run `coview reconcile`.",
)
_FEWER = (
    "Fewer homes pass the filters. Look for a calendar running out, lost listings or a sell-out."
)
_SOME_BEFORE = "an earlier period in which it was surely above 0, or a limit of your own"
_MEDIAN = Guardrail("eligible_median", "Eligible homes, median", "count", "lower", _FEWER)
_LOWEST = Guardrail(
    "eligible_first_percentile", "Eligible homes, 1st percentile", "count", "lower", _FEWER
)


class _BookedSlots(NamedTuple):
    """Dated slots whose nights were already booked, and the bookings that had taken them."""

    share: float
    slots: int
    bookings: int


def stale_strips(logs: LogDatabase, periods: Periods, stale_seconds: float) -> Guardrail:
    (share, oldest), (before, _) = (
        logs.row(f"""
            SELECT avg((calendar_age > {stale_seconds})::INT), max(calendar_age)
            FROM strips WHERE {period.holds()}
        """)
        for period in periods
    )
    if share is None:
        return _STALE.lacking("strips in the log")
    baseline = None if before is None else exact(before)
    return _STALE.measured(exact(share), baseline, _MOST_STALE, oldest_seconds=oldest)


def booked_homes_shown(logs: LogDatabase, periods: Periods) -> Guardrail:
    """A calendar that is never told of bookings looks fresh to itself, so ask the bookings."""
    if not logs.has("bookings WHERE time IS NOT NULL AND check_out IS NOT NULL"):
        return _BOOKED.lacking(
            "bookings in the interactions, with timestamp, check_in and check_out"
        )
    now, before = (_booked(logs, period) for period in periods)
    if now is None:
        return _BOOKED.lacking("strips for dated trips, and bookings from the same days")
    # One or two bookings may be mistakes of the log, such as a cancellation that it lacks.
    value = Estimate(now.share, now.share if now.bookings >= _FEWEST_BOOKINGS else 0.0, now.share)
    baseline = exact(before.share) if before else None
    return _BOOKED.measured(value, baseline, _MOST_BOOKED, slots=now.slots, bookings=now.bookings)


def eligible_sizes(logs: LogDatabase, periods: Periods) -> list[Guardrail]:
    (recent, judged), (before, compared) = (_eligible(logs, period) for period in periods)
    if not recent:
        return [each.lacking(STRIPS_NEEDED) for each in (_MEDIAN, _LOWEST)]
    if not judged:
        few = f"the strips of {MIN_OBSERVATIONS} visitors"
        return [
            each.lacking(few).measured(value, None, None)
            for each, value in zip((_MEDIAN, _LOWEST), recent, strict=True)
        ]
    median, lowest = before if compared else (None, None)
    # Most strips being empty needs no baseline.
    median_limit = max(1, median.low / 2 if median else 0)
    # A limit of zero could never be broken, so it must not pass for one that holds.
    lowest_limit = lowest.low / 2 if lowest and lowest.low else None
    return [
        _MEDIAN.measured(recent[0], median, median_limit),
        _LOWEST.lacking(_SOME_BEFORE).measured(recent[1], lowest, lowest_limit),
    ]


def _booked(logs: LogDatabase, period: Period) -> _BookedSlots | None:
    dated = f"strips WHERE {period.holds()} AND check_in IS NOT NULL"
    slots = logs.value(f"SELECT sum(len(listing_ids)) FROM {dated}")
    if not slots:
        return None
    knows_cancellations = logs.has("booking_events WHERE kind = 'cancel'")
    until = f"coalesce(cancelled, {period.end + _GRACE})"
    if not knows_cancellations:
        until = f"time + {_SURELY_STANDING}"
    # One booking does not fill a listing of several rooms.
    standing = f"""bookings JOIN listings USING (row) WHERE coalesce(identical_units, 1) = 1
        AND time <= {period.end} AND {until} > {period.start}"""
    if not logs.has(standing):
        return None
    wrong, bookings = logs.row(f"""
        WITH standing AS (
            SELECT id, listing_id, check_in, check_out, time + {_GRACE} AS since,
                {until} - {_GRACE} AS until
            FROM {standing}),
        slots AS (
            SELECT request_id, time, check_in, check_out, unnest(listing_ids) AS listing_id,
                coalesce(unnest(shifts), 0)::INT AS shift
            FROM {dated})
        SELECT count(DISTINCT (request_id, listing_id)), count(DISTINCT id)
        FROM slots s JOIN standing b USING (listing_id)
        WHERE s.time BETWEEN since AND until
            AND s.check_in + shift < b.check_out AND b.check_in < s.check_out + shift
    """)
    return _BookedSlots(wrong / slots, wrong, bookings)


def _eligible(logs: LogDatabase, period: Period) -> tuple[list[Estimate], bool]:
    """The median and the 1st percentile, and whether there are visitors enough to judge them."""
    source = f"served WHERE {period.holds()}"
    sizes, counts = logs.columns(
        f"SELECT eligible_count, count(*) FROM {source} GROUP BY 1 ORDER BY 1"
    )
    visitors = logs.value(f"SELECT count(DISTINCT who) FROM {source}")
    found = [quantile(sizes, counts, share, visitors) for share in (0.5, 0.01) if visitors]
    return found, visitors >= MIN_OBSERVATIONS
