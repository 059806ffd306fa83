from dataclasses import replace

import numpy as np
import pytest

from coview.core.catalogue.listing import listings_table
from coview.indexer.content.attributes import attribute_vectors
from coview.indexer.content.neighbours import attribute_neighbours
from tests.support.catalogue import homes
from tests.support.homes import Towns, towns

WORLD = towns(2, 600)


def neighbours(listings, width=32, count=5, embeddings=None):
    """Ranked as they are served, after rounding to 16 bits."""
    vectors = attribute_vectors(listings_table(listings), width, embeddings)
    return Towns(listings, None).nearest(vectors.astype(np.float16).astype(np.float32), count)


def share_alike(values, nearest, within=0.0):
    values = np.array(values)
    if within:
        return (np.abs(values[nearest] - values[:, None]) < within).mean()
    return (values[nearest] == values[:, None]).mean()


@pytest.mark.parametrize("width", [16, 32, 128])
@pytest.mark.parametrize("priced", [True, False])
def test_neighbours_are_of_the_same_kind_size_area_and_price(width, priced):
    listings = WORLD.homes if priced else [replace(home, price=None) for home in WORLD.homes]
    nearest = neighbours(listings, width)
    assert share_alike([home.room_type for home in listings], nearest) > 0.99
    assert share_alike([home.capacity for home in listings], nearest) > 0.95
    assert share_alike([home.latitude for home in listings], nearest, within=0.02) > 0.95
    if priced:
        assert share_alike(np.log([home.price for home in listings]), nearest, within=0.3) > 0.75


def test_a_market_may_lie_across_the_date_line():
    east = [179.99, 179.995, -179.995, -179.9, -179.89, 179.9, 179.89]
    listings = [
        replace(home, latitude=-16.8, longitude=longitude)
        for home, longitude in zip(homes(7), east, strict=True)
    ]
    assert set(neighbours(listings, count=2)[2]) == {0, 1}


def test_names_or_embeddings_decide_where_nothing_else_does():
    names = [home.name for home in WORLD.homes[:200]]
    named = [replace(home, name=name) for home, name in zip(homes(200), names, strict=True)]
    assert share_alike(names, neighbours(named)) == 1
    kinds = np.arange(200) % 8
    assert share_alike(kinds, neighbours(homes(200), embeddings=np.eye(8, dtype="f2")[kinds])) == 1


def test_with_only_ids_and_a_market_anchors_do_not_all_get_the_same_listings():
    assert len(np.unique(neighbours(homes(500), count=10))) > 450


@pytest.mark.parametrize("count", [0, 1, 2])
def test_tiny_catalogues(count):
    vectors = attribute_vectors(listings_table(WORLD.homes[:count]), 32)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), np.ones(count), atol=1e-5)


def test_the_baseline_replaces_only_unviewed_rows_by_their_viewed_neighbours():
    sessions = np.where(np.arange(1200) % 10 == 0, 0, 5)
    sessions[600:] = 0
    behaviour = WORLD.behaviour(sessions)
    vectors = attribute_neighbours(WORLD.listings, behaviour.vectors, sessions)
    assert (vectors[sessions > 0] == behaviour.vectors[sessions > 0]).all()
    assert np.sum(vectors * WORLD.truth, axis=1)[:600:10].mean() > 0.85
    assert (vectors[600:] == attribute_vectors(WORLD.listings, 32)[600:]).all()
