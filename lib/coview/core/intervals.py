"""Estimates with 95% intervals. Cases of one session count as one observation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from coview.core.parts import Array

_FOLDS = 30


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def within(self, least: float, most: float) -> "Estimate":
        return Estimate(self.value, max(self.low, least), min(self.high, most))


def ratio_of(above: Array, below: Array, sessions: Array) -> Estimate:
    """The ratio of two sums over the same cases."""
    _, groups = np.unique(sessions, return_inverse=True)
    tops, bottoms = np.bincount(groups, above), np.bincount(groups, below)
    value = tops.sum() / bottoms.sum()
    count, residuals = max(2, len(tops)), tops - value * bottoms
    error = np.sqrt(residuals @ residuals * count / (count - 1)) / bottoms.sum()
    return _around(value, error, count)


def mean_of(values: Array, sessions: Array) -> Estimate:
    """Of one model's results less another's, this is the paired interval."""
    return ratio_of(values, np.ones(len(values)), sessions)


def share_of(hits: Array, sessions: Array) -> Estimate | None:
    """A mean of values from 0 to 1, whose interval does not vanish when all are the same."""
    if (count := len(np.unique(sessions))) < 2:
        return None
    mean = mean_of(hits, sessions)
    if mean.value in (0, 1):
        # The rule of three.
        mean = Estimate(mean.value, mean.value - 3 / count, mean.value + 3 / count)
    return mean.within(0, 1)


def gain_of(hits: Array, others: Array, sessions: Array) -> Estimate | None:
    """By how much one model's hits outnumber another's on the same cases."""
    return mean_of(hits.astype(float) - others, sessions) if len(np.unique(sessions)) > 1 else None


def jackknife(share: Callable[[Array], float], sessions: Array) -> Estimate | None:
    """For a share that is no mean. `share` takes a mask of the cases."""
    folds = np.unique(sessions, return_inverse=True)[1] % _FOLDS
    if (count := folds.max(initial=0) + 1) < 2:
        return None
    error = np.std([share(folds != fold) for fold in range(count)]) * np.sqrt(count - 1)
    return _around(share(folds >= 0), error, count).within(0, 1)


def _around(value: float, error: float, observations: int) -> Estimate:
    reach = special.stdtrit(observations - 1, 0.975) * error
    return Estimate(float(value), float(value - reach), float(value + reach))
