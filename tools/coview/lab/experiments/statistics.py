"""Comparing arms. A visitor is one observation, because visitors are what is randomised."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

from scipy import stats

# An unequal split this unlikely means that assignment or logging is at fault.
SAMPLE_RATIO_ALPHA = 0.001
# With fewer bookings or clicks than this, an arm is a poor judge of its own variance.
_MANY = 100


class SampleMoments(NamedTuple):
    """One measure over the visitors of one arm."""

    visitors: int
    mean: float
    variance: float

    @property
    def error(self) -> float:
        return math.sqrt(self.variance / self.visitors)

    def with_pooled_variance(self, other: "SampleMoments") -> "SampleMoments":
        """A small arm that chanced on few bookings also seems to vary little, and would pass for a
        sure loss. So it is given at least the variance of both arms together."""
        if self.visitors * self.mean >= _MANY:
            return self
        squares = self.visitors * self.variance + other.visitors * other.variance
        return self._replace(
            variance=max(self.variance, squares / (self.visitors + other.visitors))
        )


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

    def in_units_of(self, unit: float) -> "Interval":
        return Interval(*(part / unit for part in astuple(self)))

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class TreatmentEffect:
    difference: Interval
    # Relative to the control. None if the control's mean cannot be told from zero.
    lift: Interval | None
    p_value: float
    significant: bool


def mean_of(sample: SampleMoments, alpha: float) -> Interval:
    return Interval.around(sample.mean, sample.error, alpha, max(1, sample.visitors - 1))


def compare(arm: SampleMoments, control: SampleMoments, alpha: float) -> TreatmentEffect | None:
    """Welch's test, and the lift. None if nothing varies."""
    arm, control = arm.with_pooled_variance(control), control.with_pooled_variance(arm)
    error = math.hypot(arm.error, control.error)
    if min(arm.visitors, control.visitors) < 2 or error == 0:
        return None
    freedom = error**4 / sum(each.error**4 / (each.visitors - 1) for each in (arm, control))
    difference = Interval.around(arm.mean - control.mean, error, alpha, freedom)
    lift = _lift(arm, control, float(stats.t.isf(alpha / 2, freedom)))
    p_value = float(2 * stats.t.sf(abs(difference.value) / error, freedom))
    return TreatmentEffect(difference, lift, p_value, p_value < alpha)


def _lift(arm: SampleMoments, control: SampleMoments, errors: float) -> Interval | None:
    """Fieller's interval, which leaves out zero exactly when the test is significant."""
    if control.mean <= errors * control.error:
        return None
    ratio, own, base = (x / control.mean for x in (arm.mean, arm.error, control.error))
    shrink = 1 - (errors * base) ** 2
    reach = errors * math.sqrt(shrink * own**2 + (ratio * base) ** 2)
    low, high = max(0, ratio - reach) / shrink, (ratio + reach) / shrink
    return Interval(ratio - 1, low - 1, high - 1, math.hypot(own, ratio * base))


def gap_between(first: Interval, second: Interval, alpha: float) -> Interval:
    """The first less the second, of two independent estimates."""
    error = math.hypot(first.standard_error, second.standard_error)
    return Interval.around(first.value - second.value, error, alpha, math.inf)


def sample_ratio(visitors: Sequence[int], shares: Sequence[float]) -> float:
    """The chance of a split at least this far from the shares."""
    expected = [sum(visitors) * share / sum(shares) for share in shares]
    return float(stats.chisquare(visitors, expected).pvalue)
