import numpy as np
import pytest

from coview.core.intervals import gain_of, jackknife, mean_of, ratio_of, share_of


def test_intervals_cover_the_truth_when_a_sessions_cases_go_together():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        sessions = np.repeat(np.arange(150), rng.integers(1, 12, 150))
        luck = rng.beta(0.6, 0.9, 150)[sessions]
        ours, theirs = (rng.random(len(sessions)) < luck * skill for skill in (1, 0.5))
        estimates = (
            (share_of(ours, sessions), 0.4),
            (gain_of(ours, theirs, sessions), 0.2),
            (ratio_of(ours, theirs, sessions), 2),
            (jackknife(lambda cases, ours=ours: ours[cases].mean(), sessions), 0.4),
        )
        covered.append([estimate.low < truth < estimate.high for estimate, truth in estimates])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.03)


def test_a_mean_has_students_interval():
    assert mean_of(np.array([1.0, 2, 3]), np.arange(3)) == pytest.approx((2, -0.484, 4.484), 1e-3)


def test_little_evidence_gives_no_certainty():
    assert share_of(np.zeros(30), np.arange(30)) == (0, 0, 0.1)
    assert share_of(np.ones(5), np.zeros(5)) is None
    assert gain_of(np.ones(0), np.ones(0), np.ones(0)) is None
