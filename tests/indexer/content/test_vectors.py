import math
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest

from coview.core.catalogue.listing import listings_table
from coview.core.model import features
from coview.core.model.content import Content
from coview.core.model.peers import peer_signals
from coview.core.model.placement import place
from coview.core.model.tower import TowerInputs, forward
from coview.indexer.content import peers
from coview.indexer.content.neighbours import attribute_neighbours
from coview.indexer.content.vectors import content_vectors
from tests.support.catalogue import home
from tests.support.homes import snapshot_with, towns

WORLD = towns()
COLD = np.arange(len(WORLD.homes)) % 5 == 0
SESSIONS = np.where(COLD, 0, 30)
BARE = [home(each.listing_id, each.market) for each in WORLD.homes]


def agreement(vectors, rows=COLD):
    return np.sum(vectors * WORLD.truth, axis=1)[rows].mean()


@pytest.fixture(scope="module")
def fitted():
    return content_vectors(WORLD.listings, WORLD.behaviour(SESSIONS), width=32)


def test_the_tower_places_cold_listings_better_than_attribute_neighbours(fitted):
    baseline = attribute_neighbours(WORLD.listings, WORLD.behaviour(SESSIONS).vectors, SESSIONS)
    assert agreement(fitted.vectors) > max(0.95, agreement(baseline) + 0.03)
    np.testing.assert_allclose(np.linalg.norm(fitted.vectors, axis=1), 1, atol=1e-5)


def test_serving_gives_an_unseen_listing_the_vector_that_the_build_gave_it(fitted):
    vectors, _ = place(snapshot_with(WORLD.listings, fitted), WORLD.listings.filter(COLD))
    np.testing.assert_allclose(vectors, fitted.vectors[COLD], atol=1e-5)


def test_the_forward_pass_is_the_same_in_numpy_and_jax(fitted):
    content, described = (
        Content.from_parts(fitted.to_bundle().parts, 32),
        features.describe(WORLD.listings),
    )
    inputs = TowerInputs.of(described, peer_signals(content.peers, described), content.markets, 0)
    trained = forward(content.tower, inputs, jnp)
    np.testing.assert_allclose(forward(content.tower, inputs), trained, atol=1e-4)


def test_a_listing_is_no_peer_of_its_own():
    def evidence(sessions, leave_out):
        own = peers.contributions_of(WORLD.truth * (sessions > 0)[:, None], sessions)
        table = peers.gather_peers(WORLD.listings, None, own)
        found = peer_signals(table, features.describe(WORLD.listings), own if leave_out else None)
        return np.concatenate([part[1].ravel() for part in found])

    never_seen = np.where(np.arange(len(SESSIONS)) == 1, 0, SESSIONS)
    np.testing.assert_allclose(evidence(SESSIONS, True), evidence(never_seen, False), atol=2e-3)


def test_chunks_do_not_change_the_peers(monkeypatch):
    own = peers.contributions_of(WORLD.truth, np.full(len(SESSIONS), 9))
    whole = peers.gather_peers(WORLD.listings, None, own)
    monkeypatch.setattr(features, "CHUNK", 128)
    monkeypatch.setattr(peers, "CHUNK", 128)
    for chunked, part in zip(peers.gather_peers(WORLD.listings, None, own), whole, strict=True):
        np.testing.assert_allclose(chunked, part, rtol=1e-5, atol=1e-3)


def test_embeddings_help_and_a_listing_without_them_still_does_well():
    named = listings_table(
        [replace(bare, name=full.name) for bare, full in zip(BARE, WORLD.homes, strict=True)]
    )
    behaviour = WORLD.behaviour(SESSIONS)
    market_only = content_vectors(listings_table(BARE), behaviour, width=32)
    names_only = content_vectors(named, behaviour, width=32)
    both = content_vectors(named, behaviour, width=32, embeddings=WORLD.truth.astype(np.float16))
    from_event, _ = place(snapshot_with(named, both), named)
    assert agreement(names_only.vectors) > agreement(market_only.vectors) + 0.04
    assert agreement(both.vectors) > agreement(names_only.vectors) + 0.08
    assert agreement(from_event) > agreement(names_only.vectors) - 0.02


def test_the_blend_is_fitted_to_lean_on_content_when_behaviour_is_noisy():
    sessions = np.full(len(SESSIONS), 8)
    behaviour = WORLD.behaviour(sessions, noise=0.15)
    held_out = WORLD.steps(2000, np.random.default_rng(2))
    found = content_vectors(WORLD.listings, behaviour, width=32, held_out=held_out)
    assert found.half_sessions >= 8
    assert agreement(found.vectors, ...) > agreement(behaviour.vectors, ...) + 0.1


@pytest.mark.parametrize("held_out", [None, WORLD.steps(2000, np.random.default_rng(2))])
@pytest.mark.parametrize("noise_in_attributes", [False, True])
def test_attributes_that_say_nothing_leave_warm_listings_alone(held_out, noise_in_attributes):
    strangers = towns(seed=77).homes
    listings = listings_table(strangers if noise_in_attributes else BARE)
    behaviour = WORLD.behaviour(SESSIONS)
    found = content_vectors(listings, behaviour, width=32, held_out=held_out)
    assert (found.model.tower is not None) == noise_in_attributes
    assert agreement(found.vectors, ~COLD) > 0.999


def test_a_given_constant_is_kept():
    found = content_vectors(
        listings_table(BARE), WORLD.behaviour(SESSIONS), width=32, half_sessions=math.inf
    )
    assert found.half_sessions == math.inf
    assert (found.vectors[1:300] @ found.vectors[0]).min() > 0.999


def test_a_market_that_nobody_viewed_falls_back_on_attributes():
    sessions = np.where(np.arange(len(SESSIONS)) < 600, 30, 0)
    found = content_vectors(WORLD.listings, WORLD.behaviour(sessions), width=32)
    alone = content_vectors(WORLD.listings, None, width=32)
    np.testing.assert_allclose(found.vectors[600:], alone.vectors[600:], atol=1e-5)
