import numpy as np

from coview.indexer.behaviour.sampler import Sampler


def test_draws_follow_the_counts_and_log_q_says_how_often():
    random = np.random.default_rng(0)
    counts = random.pareto(1, 60).round()
    sampler = Sampler.of(counts, np.array([0, 1, 25, 60]))
    rows = np.full(50_000, 7)
    drawn = sampler.draw(rows, 3, 2, random)

    masses = np.sqrt(counts)
    local = masses * (np.arange(60) >= 1) * (np.arange(60) < 25)
    expected = 3 * local / local.sum() + 2 * masses / masses.sum()
    assert set(drawn[:, :3].ravel()) == set(np.flatnonzero(local))
    np.testing.assert_allclose(
        np.bincount(drawn.ravel(), minlength=60) / len(rows), expected, atol=0.01
    )
    np.testing.assert_allclose(
        np.exp(sampler.log_q(rows[:1], np.arange(60)[None], 3, 2))[0], expected, atol=1e-5
    )


def test_a_market_that_nobody_viewed_still_gives_its_own_listings():
    sampler = Sampler.of(np.array([5, 9, 0, 0, 0]), np.array([0, 2, 5]))
    assert set(sampler.draw(np.array([3]), 200, 0, np.random.default_rng(0))[0]) == {2, 3, 4}
