"""Means with 95% intervals. A paired difference is the mean of the differences."""

from typing import NamedTuple

import numpy as np

from coview.core.parts import Array


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def mean_of(values: Array, groups: Array) -> Estimate:
    """The cases of one group, such as a session, go together and count as one draw."""
    mean = float(values.mean())
    residuals = np.bincount(np.unique(groups, return_inverse=True)[1], values - mean)
    variance = residuals @ residuals * len(residuals) / max(len(residuals) - 1, 1)
    margin = 1.96 * float(np.sqrt(variance)) / len(values)
    return Estimate(mean, mean - margin, mean + margin)
