"""How long new hosts wait for a first booking. Those still waiting count too (Kaplan–Meier)."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import ndtri

from coview.core.intervals import Estimate
from coview.core.parts import Array
from coview.lab.logs.logs import DAY, LogDatabase, Period
from coview.lab.report.guardrail import MIN_OBSERVATIONS, Guardrail, Periods
from coview.lab.report.guests import BOOKINGS_NEEDED

# Many hosts are never booked, so a mean wait exists only up to some day.
FIRST_DAYS = 30
_WAIT_RISE = 1.1

_WAIT = Guardrail(
    "new_host_days_to_first_booking",
    "New hosts' days to a first booking",
    "number",
    "higher",
    "New hosts wait longer. Check that the explore slot is on, and that their nights are open.",
)


@dataclass(frozen=True)
class HostWaits:
    """For each new host, the days until a first booking or else the end of the log."""

    hosts: Array
    days: Array
    booked: Array

    def __len__(self) -> int:
        return len(self.days)

    def of(self, hosts: Array) -> "HostWaits":
        kept = np.isin(self.hosts, hosts)
        return HostWaits(self.hosts[kept], self.days[kept], self.booked[kept])

    def waiting(self, horizon: int) -> Array:
        """The share still waiting in the middle of each of the first days."""
        waits = stats.CensoredData.right_censored(self.days, ~self.booked)
        return np.asarray(stats.ecdf(waits).sf.evaluate(np.arange(horizon) + 0.5))

    def mean(self, horizon: int) -> Estimate:
        """How many of the first days a host waits on average, with Greenwood's interval."""
        waiting, middles = self.waiting(horizon), np.arange(horizon) + 0.5
        at_risk = len(self) - np.searchsorted(np.sort(self.days), middles - 1, "right")
        events = np.diff(
            np.searchsorted(np.sort(self.days[self.booked]), middles, "right"), prepend=0
        )
        areas = waiting[::-1].cumsum()[::-1]
        variance = (areas**2 * events / np.maximum(1, at_risk * (at_risk - events))).sum()
        value, reach = float(waiting.sum()), float(ndtri(0.975) * np.sqrt(variance))
        return Estimate(value, value - reach, value + reach).within(0, horizon)


def waits(logs: LogDatabase, joined: Period, end: int, bookings: str = "bookings") -> HostWaits:
    """Of the hosts who joined in a period and within the log, which so has their first booking."""
    hosts, days, booked = logs.columns(f"""
        WITH hosts AS (
            SELECT host_id, epoch_us(min(host_since)::TIMESTAMP) AS joined FROM listings
            WHERE host_id IS NOT NULL GROUP BY 1
            HAVING {joined.holds("joined")}
                AND joined > (SELECT min(time) FROM interactions) - {DAY}),
        firsts AS (
            SELECT host_id, min(time) AS first FROM {bookings} JOIN listings USING (row)
            WHERE time <= {end} GROUP BY 1)
        SELECT hash(host_id), (coalesce(first, {end}) - joined) / {DAY}, first IS NOT NULL
        FROM hosts LEFT JOIN firsts USING (host_id) WHERE coalesce(first, {end}) >= joined
    """)
    return HostWaits(hosts, days, booked)


def joined_lately(periods: Periods) -> Period:
    """A week's hosts have not waited long enough to tell, so the baseline's days count as well."""
    return Period(periods.baseline.start, periods.recent.end)


def new_host_wait(logs: LogDatabase, periods: Periods) -> Guardrail:
    if not logs.has("listings WHERE host_id IS NOT NULL AND host_since IS NOT NULL"):
        return _WAIT.lacking("host_id and host_since in the listings")
    if not logs.has("bookings WHERE time IS NOT NULL"):
        return _WAIT.lacking(BOOKINGS_NEEDED)
    start, end = joined = joined_lately(periods)
    now, before = waits(logs, joined, end), waits(logs, Period(2 * start - end, start), end)
    if not len(now):
        return _WAIT.lacking(f"hosts who joined from {joined}, and interactions since then")
    horizon = horizon_of(now)
    baseline = before.mean(horizon) if min(len(now), len(before)) >= MIN_OBSERVATIONS else None
    booked = 1 - float(now.waiting(horizon)[-1])
    details = {"hosts": len(now), "of_first_days": horizon, "share_booked_by_then": booked}
    return _WAIT.against(now.mean(horizon), baseline, _WAIT_RISE, **details)


def horizon_of(hosts: HostWaits) -> int:
    """No further than any host has been followed."""
    followed = FIRST_DAYS if hosts.booked.all() else hosts.days.max()
    return int(np.clip(followed, 1, FIRST_DAYS))
