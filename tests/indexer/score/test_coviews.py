from collections import defaultdict

import numpy as np
import pytest

from coview.indexer.score import coviews
from coview.indexer.score.counting import COUNTS, NEAR
from coview.indexer.score.coviews import count_coviews
from coview.indexer.score.popularity import recency
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.workers import Workers

STARTS = np.array([0, 20, 21, 45])


@pytest.fixture(scope="module")
def sessions():
    random = np.random.default_rng(0)
    views = [random.integers(44, size=random.integers(1, 25)) for _ in range(40)]
    booked = [random.choice([-1, each[-1]]) for each in views]
    return Sessions.of(views, booked=booked, weights=np.linspace(0.1, 1, len(views)))


def counted(sessions, starts=STARTS):
    pairs = count_coviews(sessions, recency(sessions), starts, Workers())
    anchors = np.repeat(np.arange(starts[-1]), np.diff(pairs.starts))
    keys = zip(anchors.tolist(), pairs.rows.tolist(), strict=True)
    return dict(zip(keys, np.expm1(pairs.counts.astype(float)), strict=True))


def slowly_counted(sessions):
    counts = defaultdict(lambda: dict.fromkeys(COUNTS, 0.0))
    markets = np.searchsorted(STARTS, np.arange(STARTS[-1]), "right")
    for number, (weight, recent) in enumerate(
        zip(sessions.weights, recency(sessions), strict=True)
    ):
        views, met = list(enumerate(sessions.views(number).tolist())), set()
        for (i, anchor), (j, row) in ((first, second) for first in views for second in views):
            if anchor != row and abs(i - j) <= 10 and markets[anchor] == markets[row]:
                pair, closeness = counts[anchor, row], abs(i - j) ** -0.5
                pair["near"] += weight * closeness
                pair["recent"] += recent * closeness
                pair["after"] += weight * closeness * (j > i)
                pair["next"] += weight * (j == i + 1)
                pair["previous"] += weight * (j == i - 1)
                met.add((anchor, row))
        for anchor, row in met:
            counts[anchor, row]["sessions"] += weight
            counts[anchor, row]["booked"] += weight * (row == sessions.booked[number])
    steps = np.zeros((STARTS[-1], STARTS[-1]))
    for pair, count in counts.items():
        steps[pair] = count["near"]
    steps /= steps.sum(axis=1, keepdims=True).clip(min=1e-9)
    for pair, chance in np.ndenumerate(steps @ steps):
        if chance and pair[0] != pair[1]:
            counts[pair]["two_hops"] = 100 * chance
    return {pair: list(count.values()) for pair, count in counts.items()}


@pytest.mark.parametrize("partition_views", [100, 10**6])
def test_counts_agree_with_a_slow_count_however_they_are_partitioned(
    sessions, monkeypatch, partition_views
):
    monkeypatch.setattr(coviews, "_PARTITION_VIEWS", partition_views)
    fast, slow = counted(sessions), slowly_counted(sessions)

    assert fast.keys() == slow.keys()
    np.testing.assert_allclose(
        [fast[pair] for pair in slow], list(slow.values()), rtol=5e-3, atol=1e-4
    )


def test_the_budget_keeps_the_strongest_pairs(sessions, monkeypatch):
    near = {pair: counts[NEAR] for pair, counts in counted(sessions).items()}
    monkeypatch.setattr(coviews, "MAX_PAIRS", 100)
    kept = counted(sessions).keys()

    assert 90 < len(kept) <= 100
    assert set(sorted(near, key=near.get)[-30:]) <= kept


def test_an_anchor_keeps_only_its_strongest_pairs():
    sessions = Sessions.of([[0, row] for row in range(1, 101) for _ in range(row)])
    kept = [row for anchor, row in counted(sessions, np.array([0, 101])) if anchor == 0]
    assert kept == list(range(100, 100 - coviews.MAX_PER_ANCHOR, -1))
