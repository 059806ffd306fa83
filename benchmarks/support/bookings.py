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


def own_ledger(folder):
    """Flags for a ledger that takes events, on a store that other runs use too."""
    return ["--ledger-folder", folder, "--region", uuid.uuid4().hex]
