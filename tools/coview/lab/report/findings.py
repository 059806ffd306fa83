"""Everything that a report measures."""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

from coview.core.days import day_of
from coview.core.errors import MissingDataError
from coview.core.intervals import Estimate
from coview.core.model.snapshot import Snapshot
from coview.lab.logs.logs import DAY, SECOND, LogDatabase, Period, moment
from coview.lab.report import availability, guests
from coview.lab.report.drift import FeatureDrift, drift
from coview.lab.report.exploration import Exploration, exploration
from coview.lab.report.exposure import exposure
from coview.lab.report.guardrail import Guardrail, Periods
from coview.lab.report.newcomers import new_host_wait
from coview.lab.report.pins import PinnedSlots, pinned_slots
from coview.lab.report.settings import ReportSettings


@dataclass(frozen=True)
class DailyTraffic:
    day: str
    strips: int
    short_share: float
    click_rate: float
    eligible_median: float


@dataclass(frozen=True)
class StripFindings:
    surface: str
    strips: int
    served: Periods
    # The interactions' own, since the two logs are seldom exported at one moment.
    activity: Periods
    guardrails: list[Guardrail]
    drift: list[FeatureDrift]
    exploration: Exploration
    pinned: PinnedSlots | None
    exposure_curves: dict[str, list[float]]
    days: list[DailyTraffic]
    # The day on which a log ends, if that is too long ago to say anything of the present.
    ended: str | None

    @property
    def broken(self) -> list[Guardrail]:
        return [each for each in self.guardrails if each.status == "broken"]

    @property
    def held(self) -> list[Guardrail]:
        return [each for each in self.guardrails if each.status == "ok"]

    @property
    def ok(self) -> bool:
        return bool(self.held) and not self.broken and not self.ended

    def as_json(self) -> dict[str, Any]:
        guardrails = {
            each.name: _plain(each) | {"status": each.status} | _interval(each.value)
            for each in self.guardrails
        }
        broken = [each.name for each in self.broken]
        return {"ok": self.ok, "broken": broken, **_plain(self), "guardrails": guardrails}


def measure(
    logs: LogDatabase,
    snapshot: Snapshot,
    settings: ReportSettings,
    surface: str,
    stale_seconds: float,
    today: int,
) -> StripFindings:
    # Surfaces choose among different homes, so a change in their mix would pass for a fault. The
    # arm of an experiment that has no strip is logged too.
    logs.execute(f"""
        CREATE VIEW served AS
        SELECT *, list_filter(listing_ids, lambda id, i: promoted[i] IS NOT TRUE) AS unpinned_ids
        FROM strips WHERE count > 0 AND surface = '{surface}'
    """)
    last_strip, last_act = (
        logs.value(f"SELECT max(time) FROM {table}") for table in ("strips", "interactions")
    )
    if last_strip is None and not logs.has("interactions"):
        raise MissingDataError(
            "there is nothing to report on: the strip log is empty, and there are no interactions. "
            "Serve some strips, and pass --interactions."
        )
    served = _periods(last_strip or last_act or 0, settings)
    activity = _periods(last_act or last_strip or 0, settings)
    stability, shifts = drift(logs, activity.recent if last_act else None, snapshot)
    of_exposure, curves = exposure(logs, served)
    guardrails = [
        availability.stale_strips(logs, served, stale_seconds),
        availability.booked_homes_shown(logs, served),
        *availability.eligible_sizes(logs, served),
        *of_exposure,
        new_host_wait(logs, activity),
        guests.cancellations(logs, activity),
        guests.review_score(logs, activity),
        guests.anchor_to_booked(logs, activity),
        stability,
    ]
    # Random slots are few, so they are taken from both periods, as far as clicks are known.
    known = last_act + SECOND if last_act else served.recent.end
    whole = Period(served.baseline.start, min(served.recent.end, known))
    end = min(served.recent.end, activity.recent.end)
    outdated = not settings.until and end // DAY < today - settings.report_days
    return StripFindings(
        surface=surface,
        strips=logs.value(f"SELECT count(*) FROM served WHERE {served.recent.holds()}"),
        served=served,
        activity=activity,
        guardrails=[_with_own_limit(each, settings) for each in guardrails],
        drift=shifts,
        exploration=exploration(logs, whole, activity),
        pinned=pinned_slots(logs, served.recent),
        exposure_curves=curves,
        days=_days(logs, Period(served.baseline.start, served.recent.end)),
        ended=f"{moment(end):%Y-%m-%d}" if outdated else None,
    )


def _periods(newest: int, settings: ReportSettings) -> Periods:
    """Whole days in UTC, though the last may be cut short by the end of the log."""
    last_day = day_of(settings.until) if settings.until else newest // DAY
    midnight = (last_day + 1) * DAY - 1
    start = midnight - settings.report_days * DAY
    end = min(midnight, newest) if newest > start else midnight
    return Periods(Period(start, end), Period(start - settings.baseline_days * DAY, start))


def _with_own_limit(guardrail: Guardrail, settings: ReportSettings) -> Guardrail:
    if guardrail.value is None or guardrail.name not in settings.limits:
        return guardrail
    return replace(guardrail, limit=settings.limits[guardrail.name], needs=None)


def _days(logs: LogDatabase, period: Period) -> list[DailyTraffic]:
    rows = logs.rows(f"""
        SELECT served_at::DATE::TEXT, count(*), avg((len(listing_ids) < count)::INT),
            avg(coalesce(list_has_any(clicked, unpinned_ids), false)::INT),
            approx_quantile(eligible_count, 0.5)
        FROM served
        LEFT JOIN (
            SELECT request_id, list(listing_id) AS clicked FROM clicks GROUP BY request_id
        ) USING (request_id)
        WHERE {period.holds()} GROUP BY 1 ORDER BY 1
    """)
    return [DailyTraffic(*row) for row in rows]


def _interval(estimate: Estimate | None) -> dict[str, float | None]:
    return dict(estimate._asdict()) if estimate else dict.fromkeys(Estimate._fields)


def _plain(value: Any) -> Any:
    """As JSON holds it, with names for the parts of every tuple."""
    if isinstance(value, Period):
        return str(value)
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if hasattr(value, "_asdict"):
        return {name: _plain(part) for name, part in value._asdict().items()}
    return [_plain(part) for part in value] if isinstance(value, list) else value
