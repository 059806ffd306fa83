import random

import pytest

from coview.core.catalogue.listing import listings_table
from coview.core.catalogue.twins import founders
from tests.support.catalogue import home, index_of

FLAT = {"capacity": 2, "bedrooms": 1.0, "room_type": "flat"}


def clusters_of(listings, exported):
    index = index_of([home("other"), *listings[:exported]])
    for start in range(exported, len(listings), 30):
        index.set_listings(listings[start : start + 30])
    places = (index.find(listing.listing_id) for listing in listings)
    return [int(market.facts[row]["cluster"]) for market, row in places]


@pytest.mark.parametrize("exported", [0, 40])
def test_events_find_the_twins_that_an_export_would(exported):
    rng = random.Random(1)
    evidence = [
        {"description": "The same words."},
        {"photo_hash": "abc", "bedrooms": None},
        {"price": 100.0, "currency": "EUR", "amenities": list("abcdefghij")},
    ]
    listings = [
        home(
            f"{number:03d}",
            latitude=60 + rng.uniform(0, 0.01),
            longitude=(rng.uniform(-0.01, 0.01) + 360) % 360 - 180,
            **FLAT | rng.choice(evidence),
        )
        for number in range(100)
    ]
    found = clusters_of(listings, exported)
    expected = founders(listings_table(listings)).tolist()
    assert 10 < len(set(expected)) < 90
    assert [found.index(cluster) for cluster in found] == expected
