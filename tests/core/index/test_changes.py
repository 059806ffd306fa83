"""An index that events have changed must filter as one joined afresh would."""

import random
from dataclasses import replace

import numpy as np
import pytest

from coview.core.catalogue.attributes import BUILT_IN
from coview.core.days import Clock, day_of
from coview.core.index.index import Index
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from tests.support.catalogue import (
    DECLARED,
    TODAY,
    export_of,
    home,
    homes,
    ids_of,
    index_of,
    july,
    request,
    snapshot_of,
)

RECOMMENDER = Recommender(StripSettings())
NO_RULES = np.zeros((0, 3), np.int32)
ALL_NIGHTS = 2**500 - 1


def random_home(rng, number):
    return home(
        f"listing-{number}",
        rng.choice(["Lisbon", "Lisbon", "Porto", f"Town {number % 3}"]),
        price=rng.choice([None, *range(50, 60)]),
        currency=rng.choice(["EUR", "EUR", "USD"]),
        capacity=rng.randint(1, 20),
        minimum_nights=rng.randint(1, 9),
        amenities=rng.sample(["wifi", "pool", "sauna"], 2),
        active=rng.random() < 0.9,
    )


@pytest.mark.parametrize("seed", range(3))
def test_changes_equal_a_fresh_join(seed):
    rng = random.Random(seed)
    listings = {number: random_home(rng, number) for number in range(40)}
    index, calendars = index_of(listings.values()), {}
    for _ in range(600):
        number = rng.randrange(220)
        if number not in listings:
            calendars[number] = 0, NO_RULES
        listings[number] = listing = random_home(rng, number)
        index.set_listings([listing])
        if rng.random() < 0.7:
            days = sorted(rng.sample(range(20), rng.randrange(4)))
            runs = [[day_of(TODAY) + day, rng.randint(-1, 5), rng.randint(-1, 9)] for day in days]
            calendars[number] = (
                rng.getrandbits(80) | rng.getrandbits(80),
                np.int32(runs).reshape(-1, 3),
            )
            index.set_calendar(listing.listing_id, *calendars[number])
        # Fills the cache of amenity masks, which later changes must keep right.
        RECOMMENDER.strip(index, request(listing.listing_id, amenities=listing.amenities))

    fresh = index_of(listings.values())
    for number, calendar in calendars.items():
        fresh.set_calendar(listings[number].listing_id, *calendar)
    assert len(index) == len(fresh)
    found = 0
    for _ in range(400):
        anchor, first = rng.choice(list(listings.values())), rng.randint(1, 20)
        trip = {
            "guests": rng.randint(1, 18),
            "max_price": str(rng.randint(50, 60)),
            "amenities": [rng.choice(anchor.amenities)],
            "exclude_ids": [f"listing-{rng.randrange(220)}" for _ in range(30)],
        }
        dates = rng.choice([(), (july(first), july(first + rng.randint(1, 5)))])
        fields = dict(rng.sample(sorted(trip.items()), 2))
        asked = request(anchor.listing_id, *dates, currency="EUR", **fields)
        expected = sorted(RECOMMENDER.eligible(fresh, asked))
        assert sorted(RECOMMENDER.eligible(index, asked)) == expected
        found += len(expected)
    assert found > 1000


def test_a_new_listing_is_an_anchor_at_once_and_a_candidate_once_its_nights_open():
    index = index_of(homes(3))
    index.set_listings([home("new")])
    assert len(RECOMMENDER.strip(index, request("new")).response.listings) == 3
    assert "new" not in RECOMMENDER.eligible(index, request(0))
    index.set_calendar("new", ALL_NIGHTS, NO_RULES)
    assert "new" in ids_of(RECOMMENDER.strip(index, request(0)).response)


@pytest.mark.parametrize(
    "evidence",
    [
        {"unit_id": "u"},
        {"latitude": 38.0, "longitude": -9.0, "capacity": 2, "bedrooms": 1.0}
        | {"room_type": "flat", "description": "The same words."},
    ],
)
@pytest.mark.parametrize("exported", [True, False])
def test_a_new_listing_joins_its_twins(evidence, exported):
    first = home("first", **evidence)
    index = index_of([home("a"), first] if exported else [home("a")])
    index.set_listings([first, home("second", **evidence)])
    for name in "first", "second":
        index.set_calendar(name, ALL_NIGHTS, NO_RULES)
    assert ids_of(RECOMMENDER.strip(index, request("first")).response) == ["a"]
    assert len(RECOMMENDER.strip(index, request("a")).response.listings) == 1


@pytest.mark.parametrize("similarity", [True, False])
@pytest.mark.parametrize(
    ("name", "change"), [("rating", {"rating": 2.0}), ("plan", {"attributes": {"plan": "gold"}})]
)
def test_an_attribute_moves_a_listing_with_no_sessions_only_if_it_counts_for_similarity(
    name, change, similarity
):
    attributes = BUILT_IN | DECLARED
    attributes[name] = attributes[name]._replace(similarity=similarity)
    listing = home("a", rating=4.5, attributes={"plan": "basic"})
    export = export_of([listing], attributes=attributes)
    snapshot = snapshot_of(export, cold=["a"])
    placed = Index.of(export, snapshot, Clock(TODAY)).place_listings([replace(listing, **change)])
    assert np.array_equal(placed.vectors, snapshot.vectors) != similarity
