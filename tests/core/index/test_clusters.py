import random

from coview.core.catalogue.listing import listings_table
from coview.core.catalogue.twins import founders
from coview.core.index import clusters
from tests.support.catalogue import home, index_of

FLAT = {"capacity": 2, "bedrooms": 1.0, "room_type": "flat"}


def clusters_of(listings):
    index = index_of([home("exported")])
    index.set_listings(listings)
    places = (index.find(listing.listing_id) for listing in listings)
    return [int(market.facts[row]["cluster"]) for market, row in places]


def test_events_find_the_twins_that_an_export_would():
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
    found = clusters_of(listings)
    expected = founders(listings_table(listings)).tolist()
    assert 10 < len(set(expected)) < 90
    assert [found.index(cluster) for cluster in found] == expected


def test_new_neighbours_with_nothing_in_common_are_never_compared(monkeypatch):
    monkeypatch.delattr(clusters, "first_twin")
    place = {"latitude": 38.0, "longitude": -9.0}
    listings = [home(number, description=f"Flat {number}", **place, **FLAT) for number in range(50)]
    assert len(set(clusters_of(listings))) == 50
