"""Do recent sessions still look like those that the snapshot learned from?"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from coview.core.intervals import Estimate
from coview.core.model.snapshot import Snapshot
from coview.core.parts import Array
from coview.lab.logs.logs import DAY, SECOND, LogDatabase, Period
from coview.lab.report.guardrail import MIN_OBSERVATIONS, Guardrail

# Stricter than the customary 0.25, which a change from winter to summer barely reaches.
_MOST_PSI = 0.15
# A visitor who views more homes than this in a day is a crawler, and training left them out.
_MOST_VIEWS = 100
# Bins with fewer visits than this on both sides are pooled, since their logarithms are noise.
_FEWEST_IN_BIN = 10

_DRIFT = Guardrail(
    "population_stability",
    "Population stability index",
    "number",
    "higher",
    "Travellers want other things than the snapshot learned from, as at a change of season. "
    "Run `coview build` on recent interactions.",
)


def _bands(value: str, edges: list[int]) -> str:
    """SQL for the name of a whole number's band."""
    spans = [(low + 1, high) for low, high in pairwise(edges)]
    names = [f"up to {edges[0]}", *(f"{a} to {b}" if a < b else str(b) for a, b in spans)]
    cases = (
        f"WHEN {value} <= {edge} THEN '{name}'" for edge, name in zip(edges, names, strict=True)
    )
    return f"CASE {' '.join(cases)} WHEN {value} IS NOT NULL THEN 'over {edges[-1]}' END"


# Of the listings viewed, which the snapshot has counted with older sessions weighing less.
_OF_LISTINGS = {
    "market": "market",
    "price": "['cheapest', 'second', 'middle', 'fourth', 'dearest'][quintile] || ' fifth'",
    "capacity": _bands("capacity", [2, 4, 6, 8]),
    "property type": "property_type",
}
# Of the trips stated, for which the interactions must reach back into the training window.
_OF_TRIPS = {
    "days ahead": _bands("ahead", [3, 7, 14, 30, 60, 120]),
    "nights": _bands("nights", [1, 2, 3, 5, 7, 14]),
    "guests": _bands("guests", [1, 2, 4, 6]),
}


@dataclass(frozen=True)
class FeatureDrift:
    feature: str
    psi: Estimate
    # The bin that moved most, and its share on each side.
    bin: str
    trained: float
    recent: float


def drift(
    logs: LogDatabase, period: Period | None, snapshot: Snapshot
) -> tuple[Guardrail, list[FeatureDrift]]:
    """With no period, the interactions have no times, and all of them count as recent."""
    if "demand" not in snapshot.models or not snapshot.sessions.any():
        return _DRIFT.lacking("a snapshot that was built with interactions"), []
    _make_visits(logs, "recent", period)
    visits = logs.value("SELECT count(*) FROM recent")
    if visits < MIN_OBSERVATIONS:
        return _DRIFT.lacking(f"{MIN_OBSERVATIONS} recent sessions in the interactions"), []
    shifts = [*_listing_shifts(logs, period, snapshot, visits), *_trip_shifts(logs, snapshot)]
    if not shifts:
        return _DRIFT.lacking("several markets, or prices, capacities or trips to compare"), []
    shifts.sort(key=lambda shift: (-shift.psi.low, -shift.psi.value))
    return _DRIFT.measured(shifts[0].psi, None, _MOST_PSI, feature=shifts[0].feature), shifts


def stability(trained: Array, recent: Array) -> Estimate:
    """The index of two histograms of independent visits, less what chance alone would give."""
    totals = trained.sum(), recent.sum()
    expected, seen = ((counts + 0.5) / (counts + 0.5).sum() for counts in (trained, recent))
    psi = float((seen - expected) @ np.log(seen / expected))
    # Times this scale, the index is about chi-squared with a degree for each bin but one.
    scale, freedom = sum(1 / total for total in totals), len(trained) - 1
    value = max(0.0, psi - freedom * scale)
    reach = 2 * float(np.sqrt(2 * freedom * scale**2 + 4 * value * scale))
    return Estimate(value, max(0.0, value - reach), value + reach)


def _make_visits(logs: LogDatabase, table: str, period: Period | None) -> None:
    """A visitor's day stands for a session, which needs no sorting of the log."""
    logs.execute(f"""
        CREATE TABLE {table} AS
        SELECT who, time // {DAY} AS day, count(DISTINCT row) AS homes, max(guests) AS guests,
            min(check_in) - DATE '1970-01-01' - day AS ahead, min(check_out - check_in) AS nights
        FROM {_interest(period)} GROUP BY who, day HAVING homes <= {_MOST_VIEWS}
    """)


def _interest(period: Period | None) -> str:
    when = period.holds() if period else "true"
    return f"interactions WHERE kind IN ('view', 'save', 'book') AND {when}"


def _listing_shifts(
    logs: LogDatabase, period: Period | None, snapshot: Snapshot, visits: int
) -> list[FeatureDrift]:
    demand = snapshot.models["demand"].parts["sessions"]
    counted = pa.table({"listing_id": snapshot.listings["listing_id"], "seen": demand})
    logs.db.register("counted", counted)
    logs.execute(f"""
        CREATE TABLE interest AS
        WITH viewed AS (
            SELECT row, count(*) AS seen
            FROM (SELECT DISTINCT row, who, time // {DAY} AS day FROM {_interest(period)}) v
            SEMI JOIN recent r ON v.who = r.who AND v.day IS NOT DISTINCT FROM r.day GROUP BY row)
        SELECT market, capacity, property_type, coalesce(c.seen, 0) AS trained,
            coalesce(v.seen, 0) AS recent, CASE WHEN price IS NOT NULL THEN least(5, 1 + floor(
                5 * percent_rank() OVER (PARTITION BY market, price IS NULL ORDER BY price)
            ))::INT END AS quintile
        FROM listings LEFT JOIN counted c USING (listing_id) LEFT JOIN viewed v USING (row)
    """)
    # The homes of one session are alike, so each side has only as many observations as sessions.
    sizes = snapshot.facts["training"]["sessions"], visits
    found = (_shift(logs, name, sql, "interest", sizes) for name, sql in _OF_LISTINGS.items())
    return [shift for shift in found if shift]


def _trip_shifts(logs: LogDatabase, snapshot: Snapshot) -> list[FeatureDrift]:
    newest = snapshot.facts["training"]["newest_time"]
    if newest is None:
        return []
    end, weeks = (newest + 1) * SECOND, snapshot.facts["settings"]["training_weeks"]
    _make_visits(logs, "learned", Period(end - round(7 * weeks * DAY), end))
    source = """(SELECT *, 1 AS trained, 0 AS recent FROM learned
        UNION ALL SELECT *, 0, 1 FROM recent)"""
    found = (_shift(logs, name, sql, source) for name, sql in _OF_TRIPS.items())
    return [shift for shift in found if shift]


def _shift(
    logs: LogDatabase, feature: str, label: str, source: str, sizes: tuple[int, int] | None = None
) -> FeatureDrift | None:
    """`sizes` are the numbers of independent observations, where the counts overstate them."""
    bins, *sides = logs.columns(f"""
        SELECT {label} AS bin, sum(trained)::DOUBLE, sum(recent)::DOUBLE FROM {source}
        WHERE bin IS NOT NULL GROUP BY 1 ORDER BY 1
    """)
    counts = np.stack(sides)
    if len(bins) < 2 or counts.sum(axis=1).min() < MIN_OBSERVATIONS:
        return None
    shares = counts / counts.sum(axis=1, keepdims=True)
    totals = np.minimum(sizes or np.inf, counts.sum(axis=1))
    counts, rare = shares * totals[:, None], shares.max(axis=0) * totals.min() < _FEWEST_IN_BIN
    if rare.any():
        counts = np.column_stack([counts[:, ~rare], counts[:, rare].sum(axis=1)])
    moved = int(np.abs(shares[1] - shares[0]).argmax())
    return FeatureDrift(feature, stability(*counts), bins[moved], *shares[:, moved].tolist())
