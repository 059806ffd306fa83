"""Comparing arms. A visitor is one observation, because visitors are what is randomised."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scipy import stats

# An unequal split this unlikely means that assignment or logging is at fault.
SAMPLE_RATIO_ALPHA = 0.001


class Sample(NamedTuple):
    """One measure over the visitors of one arm."""

    visitors: int
    mean: float
    variance: float

    @property
    def error(self) -> float:
        return math.sqrt(self.variance / self.visitors)

    def in_units_of(self, unit: float) -> "Sample":
        return Sample(self.visitors, self.mean / unit, self.variance / unit**2)


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float
    standard_error: float

    @classmethod
    def around(cls, value: float, error: float, alpha: float, freedom: float) -> "Interval":
        reach = float(stats.t.isf(alpha / 2, freedom)) * error
        return cls(value, value - reach, value + reach, error)

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class Effect:
    difference: Interval
    # Relative to the control. None if the control's mean is zero.
    lift: Interval | None
    p_value: float
    significant: bool


def mean_of(sample: Sample, alpha: float) -> Interval:
    return Interval.around(sample.mean, sample.error, alpha, max(1, sample.visitors - 1))


def compare(arm: Sample, control: Sample, alpha: float) -> Effect | None:
    """Welch's test, and the lift by the delta method. None if nothing varies."""
    error = math.hypot(arm.error, control.error)
    if min(arm.visitors, control.visitors) < 2 or error == 0:
        return None
    freedom = error**4 / sum(each.error**4 / (each.visitors - 1) for each in (arm, control))
    difference = Interval.around(arm.mean - control.mean, error, alpha, freedom)
    lift = None
    if control.mean > 0:
        ratio = arm.mean / control.mean
        lift_error = math.hypot(arm.error, ratio * control.error) / control.mean
        lift = Interval.around(ratio - 1, lift_error, alpha, freedom)
    p_value = float(2 * stats.t.sf(abs(difference.value) / error, freedom))
    return Effect(difference, lift, p_value, p_value < alpha)


def gap_between(first: Interval, second: Interval, alpha: float) -> Interval:
    """The first less the second, of two independent estimates."""
    error = math.hypot(first.standard_error, second.standard_error)
    return Interval.around(first.value - second.value, error, alpha, math.inf)


def sample_ratio(visitors: Sequence[int], shares: Sequence[float]) -> float:
    """The chance of a split at least this far from the shares."""
    expected = [sum(visitors) * share / sum(shares) for share in shares]
    return float(stats.chisquare(visitors, expected).pvalue)
