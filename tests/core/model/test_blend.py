import math

import numpy as np
import pytest

from coview.core.model.blend import blend

EAST, NORTH = np.array([[1, 0]], np.float32), np.array([[0, 1]], np.float32)


def blended(behaviour, content, sessions, constant=40):
    return blend(behaviour, content, np.array([sessions]), constant)[0].tolist()


@pytest.mark.parametrize(
    ("sessions", "constant", "expected"),
    [
        (0, 40, [0, 1]),
        (40, 40, [0.5**0.5, 0.5**0.5]),
        (120, 40, [3 / 10**0.5, 1 / 10**0.5]),
        (1, 0, [1, 0]),
        (0, 0, [0, 1]),
        (1000, math.inf, [0, 1]),
    ],
)
def test_behaviour_counts_by_its_sessions_and_the_result_is_unit(sessions, constant, expected):
    assert blended(EAST, NORTH, sessions, constant) == pytest.approx(expected)


def test_where_the_two_cancel_the_heavier_stands_and_behaviour_on_a_tie():
    assert blended(EAST, -EAST, 40) == [1, 0]
    assert blended(EAST, -EAST, 40, 40.001) == [-1, 0]


@pytest.mark.parametrize("broken", [0, np.nan, np.inf])
def test_a_zero_or_non_finite_side_gives_way(broken):
    unusable = np.full((1, 2), broken, np.float32)
    assert blended(unusable, NORTH, 5, 0) == [0, 1]
    assert blended(EAST, unusable, 0) == [1, 0]
