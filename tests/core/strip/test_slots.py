from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from coview.core.days import Clock
from coview.core.index.index import Index
from coview.core.model.snapshot import Coviews
from coview.core.parts import Bundle
from coview.core.strip.explain.answer import explain
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.storage.strips.log import StripLog
from coview.v1.similar_pb2 import SOURCE_GUESS, SOURCE_REQUEST, SOURCE_SESSION, ExplainRequest
from tests.support.catalogue import (
    TODAY,
    export_of,
    home,
    homes,
    ids_of,
    index_of,
    july,
    north,
    ranked,
    request,
    snapshot_of,
)


def strip(index, asked, **settings):
    return Recommender(StripSettings(**{"diversity": 0} | settings)).strip(index, asked).response


@pytest.mark.parametrize("free", [12, 3, 0])
def test_only_the_least_similar_are_free(free):
    booked = [(number, "x", july(1), july(30)) for number in range(15_000 - free)]
    response = strip(ranked(homes(15_000), booked), request(0, july(5), july(8)))
    assert response.eligible_count == free
    assert len(response.listings) == min(free, 10)
    assert all(int(listing_id) >= 15_000 - free for listing_id in ids_of(response))
    assert bool(response.shortfall) == (free < 10)
    assert ("sold out" in response.shortfall) == (free == 0)


def test_a_delisted_anchor_has_a_strip_and_is_in_none():
    index = ranked([home("gone", active=False), *homes(5)])
    assert ids_of(strip(index, request("gone"))) == ["0", "1", "2", "3", "4"]
    assert "gone" not in ids_of(strip(index, request(0)))


def test_one_host_owns_the_nearest_five_hundred():
    index = ranked([home("a"), *homes(500, host_id="big"), *homes(20, prefix="x")])
    shown = ids_of(strip(index, request("a")))
    assert [name.startswith("x") for name in shown] == [False] * 2 + [True] * 8


def test_twins_take_one_slot_and_the_anchors_take_none():
    unit = {"capacity": 2, "bedrooms": 1, "room_type": "flat", "description": "The same words."}
    tower = [north(f"t{n}", 5000, host_id=f"h{n % 2}", **unit) for n in range(12)]
    anchor = [home("a", unit_id="u"), home("copy", unit_id="u")]
    booked = [(f"t{n}", "x", july(1), july(9)) for n in range(11)]
    index = ranked([*anchor, *tower, *homes(3)], booked)
    assert ids_of(strip(index, request("a", july(2), july(4)))) == ["t11", "0", "1", "2"]
    later = strip(index, request("a", july(12), july(14)))
    assert (ids_of(later), later.eligible_count) == (["t0", "0", "1", "2"], 16)
    assert "twins" in later.shortfall


@pytest.mark.parametrize(("unit_id", "shown"), [(None, ["t0", "0"]), ("u", ["0"])])
def test_one_inferred_twin_stands_in_for_an_anchor_that_cannot_be_booked(unit_id, shown):
    unit = {"capacity": 2, "room_type": "flat", "description": "The same.", "unit_id": unit_id}
    listings = [north(name, 0, **unit) for name in ("a", "t0", "t1")]
    index = ranked([*listings, home(0)], [("a", "x", july(5), july(7))])
    assert ids_of(strip(index, request("a", july(5), july(7)))) == shown
    assert ids_of(strip(index, request("a", july(5), july(7), flexible_days=2))) == ["0"]
    assert ids_of(strip(index, request("a", july(9), july(11)))) == ["0"]
    assert ids_of(strip(index, request("a"))) == ["0"]


def test_a_stated_party_prefers_a_home_of_its_own_size():
    listings = [home("a", capacity=8), home("large", capacity=8), home("snug", capacity=2)]
    index = index_of(listings, angles={"a": 0, "large": 0.1, "snug": 0.2}, spare_weight=0.2)
    assert ids_of(strip(index, request("a"))) == ["large", "snug"]
    assert ids_of(strip(index, request("a", guests=2))) == ["snug", "large"]


def test_the_caps_on_places():
    around_anchor = [north(n, metres) for n, metres in enumerate([299, -299, 290, -290, 280, 301])]
    crowd = [north(f"c{n}", 9000 + metres) for n, metres in enumerate([0, 1, 2, 3, 299.5, 300.5])]
    index = ranked([north("a", 0), *around_anchor, *crowd])
    expected = ["0", "1", "2", "3", "5", "c0", "c1", "c2", "c3", "c5"]
    assert ids_of(strip(index, request("a", count=20))) == expected
    village = {"Lisbon": {"nearby_cap": 0}}
    assert len(strip(index, request("a", count=20), market_caps=village).listings) == 12


def test_places_meet_across_the_date_line():
    sides = [north(n, 0, 179.9995 * (-1) ** n) for n in range(8)]
    assert len(strip(ranked([north("a", 9000), *sides]), request("a")).listings) == 4


def test_diversity_prefers_what_is_unlike_the_earlier_slots():
    alike = [north(n, 2000, price=100, host_id="h") for n in range(2)]
    index = ranked(
        [north("a", 0), *alike, north("other", -4000, price=140), *homes(30, prefix="x")]
    )
    assert ids_of(strip(index, request("a", count=2))) == ["0", "1"]
    assert ids_of(strip(index, request("a", count=2), diversity=0.5)) == ["0", "other"]


def test_the_score_adds_the_listings_term_and_the_anchors_coviews():
    export = export_of([home("a"), home("b"), home("c"), home("d", "Porto")])
    coviews = Coviews(np.array([0, 2, 2, 2, 2]), np.int32([3, 2]), np.float32([9, 0.5]))
    terms = np.float32([0, 0.25, 0, 0])
    snapshot = snapshot_of(export, dict.fromkeys("abcd", 0), terms=terms, coviews=coviews)
    snapshot.models["counts"] = Bundle({"near": np.float16([4, 4])}, {})
    # The export has gained a listing, so that its rows are no longer the snapshot's.
    later = export_of([home("a"), home("0", active=False), home("b"), home("c")])
    response = strip(Index.of(later, snapshot, Clock(TODAY)), request("a"))
    scores = {slot.listing_id: slot.score for slot in response.listings}
    assert scores == pytest.approx({"c": 1.5, "b": 1.25}, abs=0.01)
    assert [slot.reason for slot in response.listings] == [
        "Often compared with this home",
        "Similar to this home",
    ]


def test_a_guess_is_a_preference_and_no_filter():
    listings = [home("a", price=100), home("dear", price=900), home("near", price=105)]
    index = index_of(listings, angles={"a": 0, "dear": 0.1, "near": 0.2}, price_weight=0.5)
    guessed = strip(index, request("a"))
    assert ids_of(guessed) == ["near", "dear"]
    assert (guessed.trip.max_price, guessed.trip.price_source) == ("100", SOURCE_GUESS)
    assert ids_of(strip(index, request("a", max_price="1000"))) == ["dear", "near"]
    assert strip(index, request("a", recent_listing_ids=["dear"])).trip.max_price == "300"


def test_the_tenth_slot_is_a_uniform_stable_draw_from_cold_listings_that_pass():
    cold = [*homes(4, prefix="cold"), home("booked"), home("capped", host_id="h")]
    listings = [home("a"), *homes(2, prefix="h", host_id="h"), *homes(30), *cold]
    blocks = [("booked", "x", july(1), july(99))]
    index = ranked(listings, blocks, cold=[x.listing_id for x in cold])
    recommender = Recommender(StripSettings(explore_all_share=0))

    def slots(session):
        return recommender.strip(index, request("a", session_id=str(session))).response.listings

    draws = Counter(slots(session)[9].listing_id for session in range(1000))
    assert set(draws) == {"cold0", "cold1", "cold2", "cold3"}
    assert all(200 < count < 300 for count in draws.values())
    assert slots(1) == slots(1)
    assert [(x.explore, x.probability) for x in slots(1)] == [(False, 1)] * 9 + [(True, 0.25)]
    longer = strip(index, request("a", count=25), explore_all_share=0).listings
    assert [place for place, slot in enumerate(longer) if slot.explore] == [9, 19]
    assert not any(slot.explore for slot in strip(index, request("a"), explore_slots=0).listings)


def test_with_no_cold_listing_the_slot_is_ranked_unless_it_draws_from_all():
    index = ranked(homes(30))
    assert not strip(index, request(0), explore_all_share=0).listings[9].explore
    assert strip(index, request(0), explore_all_share=1).listings[9].probability == 1 / 20


def test_random_slots_come_from_the_thirty_best_cold_homes_that_are_like_the_anchor():
    flat = {"room_type": "Flat", "price": 100}
    unlike = [home("room", room_type="Room"), home("dear", price=201), north("far", 5100)]
    cold = [*unlike, *homes(60, prefix="cold", room_type="flat", price=200)]
    index = ranked(
        [north("a", 0, **flat), *homes(300, **flat), *cold], cold=[x.listing_id for x in cold]
    )
    recommender = Recommender(StripSettings(explore_all_share=0))
    slots = [
        recommender.strip(index, request("a", session_id=str(session))).response.listings[9]
        for session in range(400)
    ]
    drawn = {slot.listing_id for slot in slots}
    assert len(drawn) == 30
    assert drawn <= {f"cold{number}" for number in range(33)}
    assert {slot.probability for slot in slots} == {1 / 30}


def test_an_anchor_that_few_sessions_saw_keeps_to_like_homes_while_any_is_left():
    rooms = homes(150, prefix="room", room_type="room")
    others = [home("cheap", price=49), north("far", 5100), north("near", 4900, price=50)]
    listings = [north("a", 0, room_type="flat", price=100), *rooms, *others, home("unknown")]
    index = ranked(listings, cold=["a"], proven_sessions=10)
    shown = ids_of(strip(index, request("a", count=4)))
    assert (shown[:2], [name[:4] for name in shown[2:]]) == (["near", "unknown"], ["room"] * 2)
    assert ids_of(strip(index, request("a", recent_listing_ids=["room5"])))[0] == "room5"
    asked = ExplainRequest(request=request("a", count=2), candidate_id="room0")
    skipped_by = explain(Recommender(StripSettings()), index, asked).skipped_by
    assert [obstacle.name for obstacle in skipped_by] == ["unlike"]
    proven = ranked(listings, proven_sessions=10)
    assert ids_of(strip(proven, request("a", count=1)))[0].startswith("room")


@pytest.mark.parametrize(("usual", "cold_under"), [(0, 1), (3, 1), (20, 5), (1000, 40)])
def test_cold_is_relative_to_the_sites_traffic(usual, cold_under):
    snapshot = snapshot_of(export_of(homes(3)))
    assert replace(snapshot, sessions=np.int32([0, usual, usual])).cold_sessions == cold_under


def test_the_log_has_the_slots_that_the_response_has():
    names = ["a", "é" * 128, "x" * 127, "y" * 128, *map(str, range(20))]
    index, recommender = ranked(list(map(home, names)), cold=["19"]), Recommender(StripSettings())
    strips = [recommender.strip(index, request("a", count=count)) for count in (10, 1, 100)]
    tables = []
    log = StripLog(tables.append, "here", 60)
    for one in strips:
        log.add(one, index, "", 0)
    log.close()
    read = tables[0].select(["listing_ids", "scores", "explore", "probabilities"])
    assert ids_of(strips[0].response)[:3] == names[1:4]
    for column, field in zip(
        read.columns, ["listing_id", "score", "explore", "probability"], strict=True
    ):
        expected = [[getattr(slot, field) for slot in x.response.listings] for x in strips]
        assert column.to_pylist() == expected


def test_a_session_remembers_each_market_and_forgets_past_dates():
    listings = [*homes(3, capacity=4, price=80), *homes(3, "Porto", "p", capacity=4)]
    export = export_of(listings)
    index, recommender = index_of(listings), Recommender(StripSettings())
    first = request(0, july(3), july(5), guests=2, max_price="90", session_id="s")
    memory = recommender.strip(index, first).memory
    assert recommender.strip(index, first, memory).memory is None

    second = recommender.strip(index, request(1, guests=3, session_id="s"), memory)
    trip = second.response.trip
    assert (trip.check_in, trip.max_price, trip.guests) == ("2027-07-03", "80", 3)
    assert trip.price_source == SOURCE_GUESS
    assert (trip.dates_source, trip.guests_source) == (SOURCE_SESSION, SOURCE_REQUEST)
    assert [second.plan.request.market.listing_id(row) for row in second.plan.query.recent] == ["0"]

    elsewhere = recommender.strip(index, request("p0", session_id="s"), second.memory)
    assert not elsewhere.response.trip.check_in
    later = Index.of(export, index.snapshot, Clock(july(4)))
    trip = recommender.strip(later, request(2, session_id="s"), elsewhere.memory).response.trip
    assert (trip.check_in, trip.guests) == ("", 3)
