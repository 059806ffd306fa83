"""What the server computes with no JAX or LightGBM is what those trained."""

import subprocess
import sys
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest

from coview.core.days import Clock
from coview.core.index.index import Index
from coview.core.index.masks import packed
from coview.core.model.session.features import FEATURES, F
from coview.core.model.session.model import SessionModel
from coview.core.model.session.tower import forward
from coview.core.model.session.trees import LANES, predict
from coview.core.model.snapshot import Coviews
from coview.core.ranking.adjustments import NO_ADJUSTMENTS
from coview.core.ranking.session import weigh
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.stages.choices import Choices
from coview.indexer.stages.frequency import Frequencies
from coview.indexer.stages.index import TrainingIndex
from coview.indexer.stages.tower import examples_of
from tests.support.catalogue import TODAY, export_of, home, request, snapshot_of
from tests.support.session_models import made_up_model, reading


@pytest.fixture(scope="module")
def world():
    random = np.random.default_rng(0)
    export = export_of(
        home(f"{x:03}", "AB"[x // 150], price=50.0 + x, capacity=2 + x % 3, host_id=str(x % 50))
        for x in range(300)
    )
    rows = np.concatenate([x // 150 * 150 + random.permutation(150)[:10] for x in range(300)])
    coviews = Coviews(np.arange(301) * 10, rows.astype(np.int32), random.random(3000, np.float32))
    snapshot = snapshot_of(export, coviews=coviews, price_weight=0.1)
    index = TrainingIndex(export.listings, snapshot)
    sessions = Sessions.of([random.integers(300, size=25), [3, 9, 3, 50]], guests=[0, 2])
    return export, snapshot, index, Cases.every_prefix(sessions, index.places)


def shortlists(index, model, cases, pools=None):
    (found,) = index.in_blocks(lambda found: found, model, cases, pools)
    return found


def test_the_served_query_is_the_trained_one(world):
    _, snapshot, index, cases = world
    model = made_up_model(snapshot)
    rows, inputs, trips = examples_of(index, cases)
    trained, _ = forward(model.tower, index.vectors(rows), inputs, trips, jnp)
    found = shortlists(index, model, cases)
    cosines = np.einsum("cw,csw->cs", trained, index.vectors(found.rows))
    np.testing.assert_allclose(found.features[:, F.QUERY_COSINE], cosines, atol=5e-5)


def test_training_scores_a_session_as_the_server_does(world):
    export, snapshot, index, cases = world
    model, cases = made_up_model(snapshot, trees=40), cases.with_recent_views()
    served_index = Index.of(export, reading(snapshot, model), Clock(TODAY))
    recommender = Recommender(StripSettings(explore_slots=0))
    found = shortlists(index, model, cases)
    for case in range(len(cases)):
        *viewed, anchor = (f"{row:03}" for row in cases.views(case))
        asked = request(anchor, recent_listing_ids=viewed, guests=cases.trips[case]["guests"])
        trained = dict(zip(found.rows[case], found.scores[case], strict=True))
        for slot in recommender.strip(served_index, asked).response.listings:
            assert slot.score == pytest.approx(trained[int(slot.listing_id)], abs=1e-5)


def test_the_ranker_is_served_the_features_that_it_learns_on(world):
    export, snapshot, index, _ = world
    model, views = made_up_model(snapshot), [200, 3, 200, 9, 3, 160, 50]
    cases = Cases.every_prefix(Sessions.of([[*views, 51]]), index.places)
    trained = shortlists(index, model, cases).features[-1]

    served_index = Index.of(export, reading(snapshot, model), Clock(TODAY))
    *viewed, anchor = (f"{row:03}" for row in views)
    asked = request(anchor, recent_listing_ids=viewed)
    plan = Recommender(StripSettings()).strip(served_index, asked).plan
    columns, mask = (
        plan.request.market.columns,
        packed(np.isin(np.arange(192), [*range(50), *range(51, 150)])),
    )
    served = weigh(columns, plan.home.filters, plan.query, *plan.session, mask, NO_ADJUSTMENTS)
    for name, one, other in zip(FEATURES, served.features, trained, strict=True):
        np.testing.assert_allclose(one[: len(other)], other, atol=1e-5, err_msg=name)


def test_pair_features_state_the_facts(world):
    _, snapshot, index, cases = world
    found = shortlists(index, made_up_model(snapshot), cases, index.near_pools())
    own = dict(zip(found.rows[-1], found.features[-1].T, strict=True))
    assert own[3][[F.VIEWED, F.AGE, F.VIEWS]].tolist() == [2, 0, 3]
    assert own[9][[F.VIEWED, F.AGE, F.SPARE_BEDS]].tolist() == [1, 1, 0]
    for row, features in own.items():
        assert features[F.PRICE_RATIO] == pytest.approx(np.log((50 + row) / 53), abs=1e-5)
        assert features[F.SAME_MARKET] == (row < 150)
        assert features[F.SAME_HOST] == sum(row != x and row % 50 == x for x in (3, 9, 3))
        linked = snapshot.coviews.terms[30:40][snapshot.coviews.rows[30:40] == row]
        assert features[F.ANCHOR_COVIEWS] == linked.sum()


def test_pools_of_near_listings_hold_nearly_all_of_the_best(world, monkeypatch):
    export, _, _, cases = world
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 300)
    ring = np.pad(np.column_stack([np.cos(angles), np.sin(angles)]), ((0, 0), (0, 30)))
    snapshot = replace(snapshot_of(export), vectors=ring.astype(np.float16))
    index, model = TrainingIndex(export.listings, snapshot), SessionModel.usual(snapshot)
    cases = cases.from_anchor_alone()
    exact = shortlists(index, model, cases, index.near_pools())
    monkeypatch.setattr("coview.indexer.stages.index._POOL", 140)
    monkeypatch.setattr("coview.indexer.behaviour.neighbourhoods.SIZE", 15)
    pools = index.near_pools()
    pooled = shortlists(index, model, cases, pools)

    assert (np.bitwise_count(pools.masks).sum(axis=1) == 140).all()
    assert np.mean(list(map(np.isin, exact.rows, pooled.rows))) > 0.95


def test_the_served_trees_predict_what_lightgbm_does():
    from coview.indexer.stages.ranker import fit_trees, forest_of

    random = np.random.default_rng(0)
    features = random.normal(size=(3000, 8, len(FEATURES))).round(1).astype(np.float32)
    features[:, 0, 3:9] += 0.5
    features[..., F.SCORE] = 0
    choices = Choices(features, np.zeros((3000, 8), np.float32), np.arange(3000))
    booster = fit_trees(choices, 4.0, 1, 0)
    rows = features.reshape(-1, len(FEATURES))[: 8 * LANES]
    expected = booster.predict(rows, raw_score=True, num_threads=1)
    assert len(np.unique(expected)) > 100
    served = predict(forest_of(booster, 4.0), np.ascontiguousarray(rows.T), 1001)
    np.testing.assert_allclose(4 * served, expected[:1001], atol=1e-5)


def test_the_streaming_estimate_finds_each_listings_frequency():
    random, chances = np.random.default_rng(0), 1 / np.arange(1, 201)
    chances /= chances.sum()
    frequencies = Frequencies(200)
    for _ in range(1500):
        batch = random.choice(200, 64, p=chances).astype(np.int32)
        estimate = frequencies.log_chances(batch)
    assert np.abs(estimate - np.log(64 * chances[batch])).max() < 0.5


def test_the_server_imports_neither_library():
    code = "import sys, coview.server.worker; print({'jax', 'lightgbm'} & sys.modules.keys())"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert said.stdout.strip() == "set()"
