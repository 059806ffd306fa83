import random
from dataclasses import replace

import pytest

from coview.core.catalogue.listing import listings_table
from coview.core.catalogue.twins import founders, join_clusters
from tests.support.catalogue import home

METRE = 1 / 111_195
FLAT = home("a", latitude=0.0, longitude=10.0, capacity=2, bedrooms=1, room_type="Entire home")
TWENTY = [f"thing {number}" for number in range(20)]


def first_twin(listing, known):
    (founder,) = join_clusters(listings_table(known), listings_table([listing]))
    return founder if founder < len(known) else None


def clusters(listings):
    rows = founders(listings_table(listings))
    return {x.listing_id: listings[row].listing_id for x, row in zip(listings, rows, strict=True)}


@pytest.mark.parametrize(
    ("both", "second", "twins"),
    [
        ({}, {}, False),
        ({"description": "Sunny"}, {"host_id": "another"}, True),
        ({"photo_hash": "f0"}, {"latitude": 299 * METRE}, True),
        ({"photo_hash": "f0"}, {"latitude": 301 * METRE}, False),
        ({"photo_hash": "f0", "longitude": 179.9999}, {"longitude": -179.9999}, True),
        ({"photo_hash": "f0"}, {"capacity": 3}, False),
        ({"photo_hash": "f0"}, {"room_type": "Private room"}, False),
        ({"photo_hash": "f0"}, {"market": "Porto"}, False),
        ({"photo_hash": "f0", "bedrooms": None}, {}, True),
        ({"photo_hash": "f0"}, {"bedrooms": None}, False),
        ({"photo_hash": "f0", "capacity": None}, {}, False),
        ({"photo_hash": "f0", "latitude": None, "longitude": None}, {}, False),
        ({"amenities": TWENTY, "price": 100}, {"amenities": TWENTY[2:], "price": 90}, True),
        ({"amenities": TWENTY, "price": 100}, {"amenities": TWENTY[3:]}, False),
        ({"amenities": TWENTY, "price": 100}, {"price": 89}, False),
        ({"amenities": TWENTY, "price": 100}, {"currency": "JPY"}, False),
        ({"amenities": TWENTY[:9], "price": 100}, {}, False),
        ({"amenities": TWENTY}, {}, False),
        ({"unit_id": "u"}, {"latitude": 5.0, "capacity": 9}, True),
        ({"unit_id": "u", "photo_hash": "f0"}, {"unit_id": "v"}, False),
        ({"unit_id": "u", "photo_hash": "f0"}, {"unit_id": None}, True),
    ],
)
def test_the_rule(both, second, twins):
    one = replace(FLAT, **both)
    other = replace(one, listing_id="b", **second)
    assert (clusters([one, other])["b"] == "a") == twins
    assert first_twin(other, [one]) == (0 if twins else None)


def test_clusters_do_not_chain_and_the_order_of_rows_does_not_matter():
    street = [
        replace(FLAT, listing_id=f"{number:02}", latitude=number * 200 * METRE, description="Same")
        for number in range(40)
    ]
    expected = {x.listing_id: f"{number // 2 * 2:02}" for number, x in enumerate(street)}
    random.Random(0).shuffle(street)
    assert clusters(street) == expected


def test_twins_are_found_across_the_borders_of_cells():
    rng, listings = random.Random(1), []
    for number in range(500):
        place = {"latitude": rng.uniform(-85, 85), "longitude": rng.uniform(-179, 179)}
        one = replace(FLAT, listing_id=f"{number}a", photo_hash="f0", **place)
        moved = {name: degrees + rng.choice([-210, 210]) * METRE for name, degrees in place.items()}
        listings += [one, replace(one, listing_id=f"{number}b", **moved)]
    assert len(set(clusters(listings).values())) == 500


def test_a_further_listing_joins_the_first_founder_by_id():
    known = [replace(FLAT, listing_id="z", photo_hash="f0"), replace(FLAT, description="Sunny")]
    assert (
        first_twin(replace(FLAT, listing_id="0", photo_hash="f0", description="Sunny"), known) == 1
    )
    assert first_twin(FLAT, []) is None
