import numpy as np
import pytest

from coview.core.index.masks import rows_of
from coview.core.index.scan import best, score, vector_of
from tests.support.catalogue import homes, index_of


@pytest.mark.parametrize("seed", range(40))
def test_best_agrees_with_a_stable_sort(seed):
    rng = np.random.default_rng(seed)
    size, count = rng.choice([0, 1, 99, 100, 101, 5000]), rng.choice([1, 100, 200])
    scores = rng.choice([np.round, np.exp, np.zeros_like, np.positive])(rng.normal(size=size) * 5)
    scores, rows = scores.astype(np.float32), np.arange(size, dtype=np.int32)
    assert sorted(best(rows, scores, count).rows) == sorted(
        np.argsort(-scores, stable=True)[:count]
    )


@pytest.mark.parametrize("share", [0, 0.05, 0.5, 1])
def test_rows_of_lists_the_set_bits(share):
    bits = np.random.default_rng(0).random(640) < share
    mask = np.packbits(bits, bitorder="little").view(np.uint64)
    assert rows_of(mask).tolist() == np.flatnonzero(bits).tolist()


@pytest.mark.parametrize("width", [5, 32, 100])
def test_the_scan_gives_the_highest_cosines_at_any_width(width):
    index = index_of(homes(500), width=width)
    columns, vectors = index.market("Lisbon").columns, index.snapshot.vectors.astype(np.float32)
    rows = np.arange(500, dtype=np.int32)
    rows, scores = best(rows, score(columns, rows, vector_of(columns, 7), 0.0), 50)
    cosines = vectors @ vectors[7]
    assert scores == pytest.approx(cosines[rows], abs=0.01)
    assert np.sort(scores) == pytest.approx(np.sort(cosines)[-50:], abs=0.01)
