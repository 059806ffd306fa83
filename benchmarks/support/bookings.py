"""Made-up events for a made-up store."""

import itertools
import random
import uuid
from datetime import timedelta

from benchmarks.support.reference import TODAY
from coview.v1.inventory_pb2 import Event


def bookings(listing_ids, seed=0):
    """An endless stream of new bookings. One event in five cancels an earlier one."""
    rng, live = random.Random(seed), []
    days = [str(TODAY + timedelta(days=day)) for day in range(360)]
    for number in itertools.count():
        if number % 5 == 4:
            listing_id, block_id = live.pop(rng.randrange(len(live)))
            block = {"block_id": block_id, "cancelled": True}
            yield Event(listing_id=listing_id, revision=2, block=block)
        else:
            listing_id, day = rng.choice(listing_ids), rng.randrange(350)
            block = {
                "block_id": f"{seed}-{number}",
                "check_in": days[day],
                "check_out": days[day + 3],
            }
            live.append((listing_id, block["block_id"]))
            yield Event(listing_id=listing_id, revision=1, block=block)


def new_listings(neighbour, count):
    """Fully described homes in the same town as a listing."""
    rng = random.Random(0)
    for number in range(count):
        listing = {
            "market": neighbour.market,
            "latitude": rng.gauss(neighbour.latitude, 0.03),
            "longitude": rng.gauss(neighbour.longitude, 0.03),
            "price": str(rng.randrange(50, 400)),
            "capacity": rng.choice([2, 3, 4, 6]),
            "bedrooms": rng.choice([1, 2]),
            "room_type": "Entire home",
            "description": f"Home {number}, with a view of the harbour.",
            "amenities": [f"amenity {one}" for one in rng.sample(range(60), 20)],
        }
        yield Event(listing_id=f"new-{number}", revision=1, listing=listing)


def own_ledger(folder):
    """Flags for a ledger that takes events, on a store that other runs use too."""
    return ["--ledger-folder", folder, "--region", uuid.uuid4().hex]
