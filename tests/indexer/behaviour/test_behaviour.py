from dataclasses import replace

import numpy as np
import pytest

from coview.core.kernels.vectors import as_vectors
from coview.core.model.blend import unit
from coview.indexer.behaviour import skip_gram, softmax
from coview.indexer.behaviour import vectors as behaviour
from coview.indexer.behaviour.neighbourhoods import Neighbourhoods
from coview.indexer.behaviour.sampler import Sampler
from coview.indexer.behaviour.smoothing import smooth
from coview.indexer.behaviour.vectors import epochs_for, learn_behaviour
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.settings import TrainingSettings
from tests.support.sessions import (
    CIRCLES,
    LISTINGS,
    MARKET_STARTS,
    circle_share,
    planted_sessions,
    scrambled,
)

each_objective = pytest.mark.parametrize("objective", ["softmax", "skip-gram"])


def learn(sessions, starts=MARKET_STARTS, correction=1.0, **settings):
    settings = TrainingSettings(**{"threads": 1} | settings)
    return learn_behaviour(sessions, starts, settings, correction=correction)


def random_table(seed):
    return unit(np.random.default_rng(seed).normal(size=(LISTINGS, 32)).astype(np.float32))


@each_objective
@pytest.mark.parametrize("threads", [1, 3])
def test_the_planted_circles_are_found(objective, threads):
    vectors = learn(planted_sessions(3000), objective=objective, threads=threads)

    assert circle_share(vectors) > 0.95
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-4)


@each_objective
def test_scrambled_sessions_teach_no_circles(objective):
    assert circle_share(learn(scrambled(planted_sessions(3000)), objective=objective)) < 0.15


@each_objective
def test_one_thread_repeats_exactly(objective):
    first, again, other = (
        learn(planted_sessions(200), objective=objective, seed=x) for x in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


@each_objective
def test_heavy_sessions_outvote_more_numerous_light_ones(objective):
    light = scrambled(planted_sessions(20_000))
    views = np.split(light.rows, light.starts[1:-1])
    heavy = planted_sessions(1000)
    both = Sessions.of(views + np.split(heavy.rows, heavy.starts[1:-1]))
    weighted = replace(both, weights=np.where(both.times < len(light), 0.002, 1).astype(np.float32))

    even, uneven = (
        circle_share(learn(each, objective=objective, epochs=2)) for each in (both, weighted)
    )
    assert uneven > even + 0.3


@each_objective
def test_a_booking_is_paired_with_views_beyond_the_window(objective):
    random = np.random.default_rng(0)
    views = [[n % 20, *random.integers(40, 120, 14), 20 + n % 20] for n in range(2000)]
    sessions = Sessions.of(views, booked=[each[-1] for each in views])

    def matched(**settings):
        table = learn(sessions, objective=objective, epochs=16, **settings)
        return ((table[:20] @ table[20:40].T).argmax(axis=1) == np.arange(20)).mean()

    assert matched() > 0.7
    assert matched(booking_context=False) < 0.3


@each_objective
def test_a_booked_listing_lies_nearer_its_circle_than_one_that_was_only_viewed(objective):
    sessions = planted_sessions(3000)
    lasts = sessions.rows[sessions.starts[1:] - 1]
    chosen = np.random.default_rng(0).random(LISTINGS) < 0.2
    sessions = replace(sessions, booked=np.where(chosen[lasts], lasts, -1))

    def lead(**settings):
        table = learn(sessions, objective=objective, epochs=1, **settings)
        nearness = np.where(CIRCLES[:, None] == CIRCLES, table @ table.T, np.nan)
        apart = 1 - np.nanmean(nearness, axis=1)
        return apart[~chosen].mean() / apart[chosen].mean()

    assert lead() > 1.2 > 1.1 > lead(booking_context=False)


def test_market_negatives_find_the_circles_within_many_markets():
    random, starts = np.random.default_rng(0), np.arange(0, 8001, 40)
    sessions = Sessions.of(
        random.integers(1000, size=(8000, 1)) * 8 + random.integers(8, size=(8000, 4))
    )

    def found(**settings):
        markets = learn(sessions, starts, **settings).reshape(200, 40, -1)
        nearest = (markets @ markets.transpose(0, 2, 1)).argsort()[..., -8:]
        return (nearest // 8 == np.arange(40)[:, None] // 8).mean()

    assert found(epochs=2) > found(epochs=2, market_negatives=False) + 0.03


def test_on_skewed_data_logq_beats_none_and_the_reversed_sign():
    random, listings, circles = np.random.default_rng(0), 2000, 20
    chances = 1 / np.arange(1, listings // circles + 1) ** 1.1
    places = random.choice(len(chances), (22_000, 3), p=chances / chances.sum())
    sessions = Sessions.of(places * circles + random.integers(circles, size=(len(places), 1)))
    training, test = sessions.split(0.1)
    firsts = test.starts[:-1][test.lengths > 1]
    anchors, targets = test.rows[firsts], test.rows[firsts + 1]

    def recall(correction):
        table = learn(training, np.array([0, listings]), correction, epochs=8)
        scores = table[anchors] @ table.T
        return ((scores > scores[np.arange(len(targets)), targets, None]).sum(axis=1) <= 10).mean()

    with_logq, without, reversed_sign = map(recall, (1, 0, -1))
    assert with_logq > max(without, reversed_sign) + 0.02


def test_a_softmax_step_follows_the_gradient_of_its_loss():
    views, booked, rate, counter = np.array([3, 50, 7, 3, 90], np.int32), 90, 3e-5, np.uint64(5)
    counts = np.arange(1.0, LISTINGS + 1)
    sampler = Sampler.of(counts, MARKET_STARTS)
    # Two neighbourhoods in the first market, with every view in the second.
    numbers = np.searchsorted([3, *MARKET_STARTS[1:]], np.arange(LISTINGS), "right").astype("i4")
    near = Sampler.of(counts, np.array([0, 3, *MARKET_STARTS[1:]]))
    neighbourhoods = Neighbourhoods(numbers, np.arange(LISTINGS, dtype=np.int32), near)
    source = softmax.Negatives.of(sampler, neighbourhoods, counts, True, 1)
    before, table = random_table(0).astype(np.float64), random_table(0)
    batch = np.array([0, len(views)]), views, np.array([booked], np.int32)
    owners, order, scratch = np.zeros(5, np.int32), np.arange(5), softmax.SoftmaxBuffers.of(32)
    softmax.softmax(
        as_vectors(table), *batch, owners, order, source, scratch, np.float32(rate), counter
    )
    drawn, anywhere = scratch.drawn, softmax.NEGATIVES - softmax.NEAR - softmax.LOCAL

    def log_q(rows):
        wide = sampler.log_q(views[:1], rows[None], softmax.LOCAL, anywhere)
        return np.logaddexp(wide, near.log_q(views[:1], rows[None], softmax.NEAR, 0))[0]

    def loss(table):
        table, total = unit(table), 0
        for place, target in enumerate(views):
            shares = softmax.DECAY[abs(np.arange(len(views)) - place)]
            shares = np.where((views == booked) | (target == booked), 1, shares) * (views != target)
            rows = np.append(target, drawn[drawn != target])
            logits = softmax.SCALE * table[rows] @ unit([shares] @ table[views])[0]
            logits += softmax.POPULARITY * np.log1p(counts[rows])
            logits -= log_q(rows)
            total += np.log(np.exp(logits).sum()) - logits[0]
        return total

    for row in (3, 50, 90, *drawn[::15]):
        nudges = np.zeros((32, LISTINGS, 32))
        nudges[:, row] = 1e-5 * np.eye(32)
        slopes = [(loss(before + nudge) - loss(before - nudge)) / 2e-5 for nudge in nudges]
        np.testing.assert_allclose((before - table)[row] / rate, slopes, atol=0.03)


def test_a_neighbourhood_is_near_listings_of_one_market(monkeypatch):
    monkeypatch.setattr("coview.indexer.behaviour.neighbourhoods.SIZE", 20)
    table, random = random_table(0)[CIRCLES], np.random.default_rng(0)
    numbers, members, sampler = Neighbourhoods.of(table, np.ones(LISTINGS), MARKET_STARTS, random)

    assert (numbers[members] == sampler.markets).all()
    markets = np.searchsorted(MARKET_STARTS, np.arange(LISTINGS), "right")
    assert len(set(zip(numbers, markets, strict=True))) == len(set(numbers)) > 3 * markets.max()
    assert len(set(zip(numbers, CIRCLES, strict=True))) == len(set(CIRCLES))


def test_smoothing_moves_a_listing_of_few_sessions_towards_those_viewed_with_it():
    before, table, counts = random_table(0), random_table(0), np.zeros(LISTINGS)
    counts[1] = 3000
    smooth(table, Sessions.of([[0, 1], [2]]), counts)

    expected = unit(before[:2] + before[[1, 0]] * np.array([[1.5], [45 / 3030]]))
    np.testing.assert_allclose(table, [*expected, *before[2:]], atol=1e-4)


def test_skip_gram_agrees_with_its_slow_twin():
    pairs = np.random.default_rng(0).integers(30, size=(200, 2)).astype(np.int32)
    negatives = np.random.default_rng(1).integers(30, size=(400, 5)).astype(np.int32)
    inputs, outputs = random_table(0), random_table(1)
    batch = np.arange(0, 401, 2), pairs.ravel(), np.full(200, -1, np.int32)
    skip_gram.skip_gram(
        as_vectors(inputs), as_vectors(outputs), *batch, negatives, np.float32(0.05), np.uint64(0)
    )

    slow_inputs, slow_outputs = random_table(0), random_table(1)
    for target, context, drawn in zip(
        pairs.ravel(), pairs[:, ::-1].ravel(), negatives, strict=True
    ):
        query = slow_inputs[context].copy()
        for row in [target, *drawn[drawn != target]] if target != context else []:
            step = 0.05 * ((row == target) - 1 / (1 + np.exp(-query @ slow_outputs[row])))
            slow_inputs[context] += step * slow_outputs[row]
            slow_outputs[row] += step * query
    np.testing.assert_allclose([inputs, outputs], [slow_inputs, slow_outputs], atol=2e-3)


def test_epochs_fall_as_the_log_grows(monkeypatch):
    monkeypatch.setattr(behaviour, "VIEW_BUDGET", 2000)
    epochs = [epochs_for(Sessions.of([[0, 1]] * n), TrainingSettings()) for n in (10, 200, 2000)]
    assert epochs == [behaviour.MAX_EPOCHS["softmax"], 5, behaviour.MIN_EPOCHS]
