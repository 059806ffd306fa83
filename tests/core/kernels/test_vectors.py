import numba
import numpy as np
import pytest

from coview.core.kernels.vectors import aligned_zeros, as_vectors, dot, load, store, unit, zero


@numba.njit
def arithmetic(table):
    first, second = load(table, 0), load(table, 1)
    store(table, 2, first + 2.5 * second - first * second)
    store(table, 3, unit(first))
    store(table, 4, unit(zero(table)))
    return dot(first, second)


@pytest.mark.parametrize("width", [32, 48])
def test_vector_arithmetic_agrees_with_numpy(width):
    table = aligned_zeros(6, width)
    table[:] = np.random.default_rng(0).normal(size=table.shape)
    first, second, *_, last = table.copy()

    assert arithmetic(as_vectors(table)) == pytest.approx(first @ second, abs=1e-4)
    expected = [
        first + 2.5 * second - first * second,
        first / np.linalg.norm(first),
        0 * first,
        last,
    ]
    np.testing.assert_allclose(table[2:], expected, atol=1e-5)
    assert table.ctypes.data % 128 == 0
