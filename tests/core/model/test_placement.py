import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coview.core.catalogue.listing import Listing, listings_table
from coview.core.model.placement import place
from coview.core.model.snapshot import Snapshot
from coview.indexer.content.vectors import content_vectors
from tests.support.catalogue import export_of, homes, snapshot_of
from tests.support.homes import snapshot_with, towns

WEIGHTS = {"hubness_weight": -0.5, "new_term": 0.1}
WORLD = towns()


@pytest.fixture(scope="module", params=["sessions", "attributes", "hand-made"])
def snapshot(request):
    if request.param == "hand-made":
        return snapshot_of(export_of(WORLD.homes), **WEIGHTS)
    seen = np.full(len(WORLD.homes), 50)
    behaviour = WORLD.behaviour(seen) if request.param == "sessions" else None
    content = content_vectors(WORLD.listings, behaviour, width=32)
    return Snapshot.from_bundle(snapshot_with(WORLD.listings, content, **WEIGHTS).to_bundle())


def test_a_listing_is_placed_the_same_alone_as_among_others(snapshot):
    new = [*towns(2, 40, seed=5, first=2).homes, *homes(3, "town 0")]
    new = [new[row] for row in np.random.default_rng(0).permutation(len(new))]
    vectors, terms = place(snapshot, listings_table(new))
    for row, listing in enumerate(new):
        vector, term = place(snapshot, listings_table([listing]))
        np.testing.assert_allclose(vector[0], vectors[row], atol=1e-5)
        assert term[0] == pytest.approx(terms[row], abs=1e-5)


def test_the_term_holds_the_hubness_among_its_market(snapshot):
    vectors, terms = place(snapshot, listings_table([replace(WORLD.homes[0], listing_id="new")]))
    cosines = snapshot.vectors[snapshot.market_rows["town 0"]].astype(float) @ vectors[0]
    assert terms[0] == pytest.approx(0.1 - 0.5 * np.sort(cosines)[-20:].mean(), abs=1e-4)


@pytest.mark.parametrize(("currency", "rate"), [("EUR", 1), ("IDR", 17_000)])
def test_a_new_market_gets_sensible_vectors_and_a_real_term(snapshot, currency, rate):
    new = towns(1, seed=9, first=7)
    priced = [replace(home, price=home.price * rate, currency=currency) for home in new.homes]
    vectors, terms = place(snapshot, listings_table(priced))
    nearest = new.nearest(vectors.astype(np.float16).astype(np.float32), 3)
    places = np.array([(home.latitude, home.longitude) for home in new.homes])
    capacities = np.array([home.capacity for home in new.homes])
    assert (np.abs(places[nearest] - places[:, None]).max(axis=2) < 0.02).mean() > 0.85
    assert (capacities[nearest] == capacities[:, None]).mean() > 0.85
    assert (terms < 0).all()


def test_no_listings_give_no_vectors(snapshot):
    vectors, terms = place(snapshot, listings_table([]))
    assert (vectors.shape, terms.shape) == ((0, 32), (0,))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.builds(
        Listing,
        st.text(min_size=1),
        st.sampled_from(["town 0", "elsewhere"]),
        latitude=st.floats(-90, 90),
        longitude=st.floats(-180, 180),
        price=st.none() | st.floats(1e-9, 1e300),
        capacity=st.none() | st.integers(0, 2**31 - 1),
        bedrooms=st.none() | st.floats(0, 1e30),
        minimum_nights=st.none() | st.integers(0, 2**31 - 1),
        amenities=st.none() | st.lists(st.text()) | st.just(list(map(str, range(5000)))),
        host_since=st.none() | st.dates(),
        instant_bookable=st.none() | st.booleans(),
        name=st.none() | st.text() | st.just("word " * 10_000),
    )
)
def test_any_listing_gets_a_unit_vector(snapshot, listing):
    vectors, terms = place(snapshot, listings_table([listing]))
    assert np.linalg.norm(vectors[0]) == pytest.approx(1, abs=1e-4)
    assert np.isfinite(terms[0])


def test_placing_imports_no_training_library():
    heavy = {"jax", "onnxruntime", "PIL"}
    check = f"import sys, coview.core.model.placement; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
