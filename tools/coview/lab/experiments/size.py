"""How many visitors a test needs."""

import math

from scipy.special import ndtri


def visitors_per_arm(
    baseline: float, std_dev: float, effect: float, alpha: float, power: float
) -> int:
    """For a two-sided test of a relative `effect`, between two arms of one size.

    The factor is rounded up, which gives the customary 16σ²/δ² at the usual levels.
    """
    factor = math.ceil(2 * (ndtri(1 - alpha / 2) + ndtri(power)) ** 2)
    return max(2, math.ceil(factor * (std_dev / (baseline * effect)) ** 2))
