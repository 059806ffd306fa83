"""A guardrail, and the one rule that judges them all."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from coview.core.intervals import Estimate, ratio_of
from coview.core.parts import Array
from coview.lab.logs.logs import LogDatabase, Period
from coview.lab.report.settings import GuardrailName

Status = Literal["ok", "broken", "not judged", "not measured"]
# With fewer visitors, bookings or hosts than this, a figure is shown but not judged.
MIN_OBSERVATIONS = 30
# Visitors are summed into this many groups, whose spread gives an interval.
_FOLDS = 64


class Periods(NamedTuple):
    recent: Period
    baseline: Period


@dataclass(frozen=True)
class Guardrail:
    """Broken when the whole interval of its value lies beyond its limit."""

    name: GuardrailName
    title: str
    unit: Literal["share", "count", "number"]
    worse: Literal["higher", "lower"]
    # What to look into when it is broken.
    advice: str
    value: Estimate | None = None
    baseline: Estimate | None = None
    limit: float | None = None
    # What is missing, if there is no value or no limit.
    needs: str | None = "an earlier period with enough data, or a limit of your own"
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def status(self) -> Status:
        if self.value is None:
            return "not measured"
        if self.limit is None:
            return "not judged"
        higher = self.worse == "higher"
        beyond = self.value.low > self.limit if higher else self.value.high < self.limit
        return "broken" if beyond else "ok"

    def lacking(self, needs: str) -> "Guardrail":
        return replace(self, needs=needs)

    def measured(
        self, value: Estimate, baseline: Estimate | None, limit: float | None, **details: Any
    ) -> "Guardrail":
        needs = self.needs if limit is None else None
        return replace(
            self, value=value, baseline=baseline, limit=limit, needs=needs, details=details
        )

    def against(
        self, value: Estimate, baseline: Estimate | None, factor: float, **details: Any
    ) -> "Guardrail":
        """The limit is a multiple of the worse end of the baseline's interval."""
        edge = baseline and (baseline.high if self.worse == "higher" else baseline.low)
        return self.measured(value, baseline, None if edge is None else factor * edge, **details)


def exact(value: float) -> Estimate:
    return Estimate(float(value), float(value), float(value))


def ratio(
    logs: LogDatabase, above: str, below: str, source: str, by: str = "who"
) -> Estimate | None:
    """One SQL aggregate over another. Rows with the same `by` count as one observation."""
    tops, bottoms = logs.columns(f"""
        SELECT coalesce({above}, 0)::DOUBLE, coalesce({below}, 0)::DOUBLE
        FROM {source} GROUP BY hash({by}) % {_FOLDS}
    """)
    return ratio_of(tops, bottoms, np.arange(len(tops))) if bottoms.sum() > 0 else None


def quantile(values: Array, counts: Array, share: float, observations: int) -> Estimate:
    """Of sorted values and how often each occurs. The interval is that of its rank."""
    reach = ndtri(0.975) * np.sqrt(share * (1 - share) / observations)
    ranks = np.array([share, share - reach, share + reach]).clip(0, 1) * counts.sum()
    return Estimate(*map(float, values[np.searchsorted(counts.cumsum(), ranks)]))
