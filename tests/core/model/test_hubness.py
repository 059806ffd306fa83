import numpy as np
import pytest

from coview.core.model.blend import unit
from coview.core.model.hubness import MAX_SAMPLE, hubness, market_hubness


def random_vectors(count, seed=0):
    return unit(np.random.default_rng(seed).normal(size=(count, 16)).astype(np.float32))


@pytest.mark.parametrize("size", [2, 20, 21, 300])
def test_hubness_is_the_mean_cosine_to_the_twenty_nearest_others(size):
    market = random_vectors(size)
    others = [np.delete(market, row, axis=0) @ market[row] for row in range(size)]
    expected = [np.sort(cosines)[-20:].mean() for cosines in others]

    np.testing.assert_allclose(market_hubness(market), expected, atol=1e-5)
    assert hubness(market[:1], market[1:]) == pytest.approx(expected[0], abs=1e-5)


def test_a_listing_with_no_neighbour_has_none():
    alone = random_vectors(1)
    assert market_hubness(alone) == hubness(alone, alone[:0]) == [0]


def test_in_a_sampled_market_new_and_old_listings_are_measured_alike():
    market = random_vectors(MAX_SAMPLE + 100)
    measured = market_hubness(market)

    np.testing.assert_allclose(hubness(market[1::2], market), measured[1::2], atol=1e-5)
    # Those in the sample do not count themselves as neighbours.
    assert measured[::2].mean() == pytest.approx(measured[1::2].mean(), abs=0.005)
