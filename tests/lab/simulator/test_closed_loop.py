from collections import Counter
from datetime import date
from functools import cache
from itertools import count

import pyarrow as pa

from coview.core.days import Horizon, day_of
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.simulation import Simulation
from coview.v1.similar_pb2 import GetSimilarListingsResponse, SimilarListing

TODAY = date(2027, 3, 1)


def make(**settings):
    settings = {"listings": 400, "sessions": 2000, "days": 4, "booking_rate": 0.1} | settings
    return Simulation(SimulationSettings(world="simple", **settings), TODAY)


def showing(choose, served):
    numbers = count()

    def strip(request, moment):
        ids = choose(request)
        response = GetSimilarListingsResponse(
            request_id=f"r{next(numbers)}", listings=[SimilarListing(listing_id=i) for i in ids]
        )
        served[response.request_id] = (moment, request.visitor_id, ids)
        return response

    return strip


def run(simulation, strip=None, on_block=None):
    return pa.concat_tables(simulation.run(strip=strip, on_block=on_block)).to_pylist()


def test_clicks_name_their_strip_and_favour_its_first_slots():
    simulation, served = make(), {}
    substitutes = cache(lambda anchor: sorted(simulation.truth.substitutes(anchor)))
    log = run(simulation, showing(lambda request: substitutes(request.anchor_id), served))
    slots = Counter()
    for click in (line for line in log if line["request_id"]):
        moment, visitor, ids = served[click["request_id"]]
        assert moment < click["timestamp"]
        assert visitor == click["visitor_id"]
        slots[ids.index(click["listing_id"])] += 1
    assert slots[0] + slots[1] > 1.5 * (slots[8] + slots[9]) > 0
    moments = [moment for moment, *_ in served.values()]
    assert moments == sorted(moments)


def test_a_listener_can_keep_the_calendar():
    simulation, changes = make(days=30), []
    horizon = Horizon(day_of(TODAY), 365)
    ids = next(simulation.listings())["listing_id"].to_pylist()
    nights = {listing_id: simulation.open_nights(listing_id, horizon) for listing_id in ids}
    run(simulation, on_block=changes.append)
    for change in changes:
        stay = horizon.mask(day_of(change.check_in), day_of(change.check_out))
        if change.cancelled:
            nights[change.listing_id] |= stay
        else:
            nights[change.listing_id] &= ~stay
    assert nights == {listing_id: simulation.open_nights(listing_id, horizon) for listing_id in ids}
    assert len({(change.kind, change.cancelled) for change in changes}) == 4
    assert [change.at for change in changes] == sorted(change.at for change in changes)


def test_a_strip_gets_new_listings_seen():
    plain, shown = make(), make()
    new = plain.truth.new_listings()
    logs = run(plain), run(shown, showing(lambda _: new[:10], {}))
    without, with_strip = (sum(line["listing_id"] in new[:10] for line in log) for log in logs)
    assert with_strip > 3 * without
