"""Who gets the slots? A ranker that feeds on its own clicks shows ever fewer homes."""

import math
from typing import NamedTuple

import numpy as np

from coview.core.parts import Array
from coview.lab.logs.logs import LogDatabase, Period
from coview.lab.report.availability import STRIPS_NEEDED
from coview.lab.report.guardrail import MIN_OBSERVATIONS, Guardrail, Periods, exact
from coview.storage.strips.log import TRIP_COLUMNS

_TOP = 0.01
# With fewer slots for each listing, chance alone makes exposure look unequal.
_SLOTS_TO_JUDGE, _SLOTS_TO_COMPARE = 1, 5
_TOP_RISE, _LEAST_TOP_RISE, _GINI_RISE = 1.5, 0.03, 0.1
_LEAST_TOP_LIMIT = 0.25
_CURVE = np.linspace(0, 1, 101)

_COLLAPSE = (
    "Popularity may have collapsed: the slots go to ever fewer homes. Look at what changed in the "
    "snapshot or the settings, and keep the explore slot and the caps on."
)
_TOP_SHARE = Guardrail(
    "top_1_percent_share",
    "Top 1% of homes' share of slots",
    "share",
    "higher",
    _COLLAPSE,
)
_GINI = Guardrail("host_gini", "Host-exposure Gini", "number", "higher", _COLLAPSE)


class Exposure(NamedTuple):
    """Of the offered listings in the markets that were asked about. Counts are sorted."""

    listings: Array
    hosts: Array
    # The top share that needs no fault to explain it.
    natural_top_share: float

    def covers(self, slots_each: int) -> bool:
        return bool(self.listings.sum() >= slots_each * len(self.listings))


def exposure(logs: LogDatabase, periods: Periods) -> tuple[list[Guardrail], dict[str, list[float]]]:
    """The two guardrails, and each period's Lorenz curve of listings."""
    visitors, earlier = (
        logs.value(f"SELECT count(DISTINCT who) FROM served WHERE {period.holds()}")
        for period in periods
    )
    now = _exposure(logs, periods.recent, 1)
    if now is None:
        return [each.lacking(STRIPS_NEEDED) for each in (_TOP_SHARE, _GINI)], {}
    # Both measures fall as a sample grows, so the baseline is thinned to about the same size.
    strips, strips_before = (
        logs.value(f"SELECT count(*) FROM served WHERE {period.holds()}") for period in periods
    )
    before = _exposure(logs, periods.baseline, strips / max(1, strips_before))
    comparable = min(visitors, earlier) >= MIN_OBSERVATIONS and now.covers(_SLOTS_TO_COMPARE)
    curves = {"recent": now, "baseline": before}
    return (
        [
            _top_guardrail(now, before, visitors, comparable),
            _gini_guardrail(now, before, comparable),
        ],
        {name: _lorenz(each.listings) for name, each in curves.items() if each},
    )


def gini(counts: Array) -> float:
    """Of sorted counts: 0 if all are equal, and near 1 if one has everything."""
    ranks = np.arange(1, len(counts) + 1, dtype=float)
    return float((2 * ranks - len(counts) - 1) @ counts / (len(counts) * counts.sum()))


def _top_guardrail(
    now: Exposure, before: Exposure | None, visitors: int, comparable: bool
) -> Guardrail:
    baseline = exact(_top_share(before.listings)) if before else None
    limit = None
    if baseline and comparable:
        limit = max(_TOP_RISE * baseline.value, baseline.value + _LEAST_TOP_RISE)
    if visitors >= MIN_OBSERVATIONS and now.covers(_SLOTS_TO_JUDGE):
        # A collapse that lasts becomes the baseline, and must go on being reported.
        limit = min(limit or 1, max(_LEAST_TOP_LIMIT, now.natural_top_share))
    guardrail = _TOP_SHARE.lacking(
        f"{MIN_OBSERVATIONS} visitors, and as many slots as there are listings"
    )
    unshown = float(np.mean(now.listings == 0))
    return guardrail.measured(exact(_top_share(now.listings)), baseline, limit, never_shown=unshown)


def _gini_guardrail(now: Exposure, before: Exposure | None, comparable: bool) -> Guardrail:
    if not now.hosts.any():
        return _GINI.lacking("host_id in the listings")
    baseline = exact(gini(before.hosts)) if before and before.hosts.any() else None
    limit = baseline.value + _GINI_RISE if baseline and comparable else None
    return _GINI.measured(exact(gini(now.hosts)), baseline, limit, hosts=len(now.hosts))


def _exposure(logs: LogDatabase, period: Period, kept: float) -> Exposure | None:
    source = f"served WHERE {period.holds()} AND who % 10000 < {math.ceil(10_000 * kept)}"
    logs.execute(f"""
        CREATE OR REPLACE TABLE shown AS
        SELECT market, host_id, coalesce(slots, 0) AS slots, coalesce(views, 0) AS views
        FROM listings
        LEFT JOIN (
            SELECT listing_id, count(*) AS slots
            FROM (SELECT unnest(unpinned_ids) AS listing_id FROM {source}) GROUP BY 1
        ) USING (listing_id)
        LEFT JOIN (
            SELECT anchor_id AS listing_id, count(*) AS views FROM {source} GROUP BY 1
        ) USING (listing_id)
        WHERE slots > 0 OR active AND market IN (SELECT market FROM {source})
    """)
    slots, views = map(np.sort, logs.columns("SELECT slots, views FROM shown"))
    if not slots.any():
        return None
    (hosts,) = logs.columns(
        "SELECT sum(slots)::BIGINT FROM shown WHERE host_id IS NOT NULL GROUP BY host_id"
    )
    # Visitors may themselves look at few homes, or all ask for one trip that few homes fit.
    # For each trip: its share of its market's requests, times the top's share of what fits it.
    trip = ", ".join(f'"{name}"' for name in TRIP_COLUMNS)
    narrowness = logs.value(f"""
        WITH sizes AS (SELECT market, count(*) AS size FROM shown GROUP BY 1),
        trips AS (
            SELECT market, count(*) AS asked, avg(eligible_count) AS eligible FROM {source}
            GROUP BY market, {trip})
        SELECT sum(asked * asked / all_asked * least(1, 2 * ceil({_TOP} * size) / eligible))
            / sum(asked)
        FROM (
            SELECT *, sum(asked) OVER (PARTITION BY market) AS all_asked FROM trips
            WHERE eligible > 0)
        JOIN sizes USING (market)
    """)
    browsing = _top_share(views) if views.any() else 0
    return Exposure(slots, np.sort(hosts), 2 * browsing + 1.5 * (narrowness or 0))


def _top_share(counts: Array) -> float:
    return float(counts[-math.ceil(_TOP * len(counts)) :].sum() / counts.sum())


def _lorenz(counts: Array) -> list[float]:
    """The share of slots that the most shown 0%, 1%, ... 100% of listings have."""
    shares = np.append(0, counts[::-1].cumsum()) / counts.sum()
    return list(np.interp(_CURVE * len(counts), np.arange(len(shares)), shares).tolist())
