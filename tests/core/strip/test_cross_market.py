from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest

from coview.core.days import Clock
from coview.core.errors import InputError, MissingDataError
from coview.core.model.trips import MODEL, Tastes, Trips, Weights
from coview.core.strip.explain.answer import explain
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.storage.strips.log import StripLog
from coview.v1.similar_pb2 import SURFACE_AFTER_BOOKING as AFTER
from coview.v1.similar_pb2 import SURFACE_NEARBY_DESTINATIONS as NEARBY
from coview.v1.similar_pb2 import ExplainRequest
from tests.support.catalogue import home, homes, ids_of, index_of, july, request

USUAL = Recommender(StripSettings())
RATES = Recommender(StripSettings(rates={"EUR": 1, "GBP": "0.5"}))


def town(name, latitude, count=12, **fields):
    """Its homes are 500 m apart, and ever dearer."""
    fields = {"currency": "EUR", "capacity": 2} | fields
    return [
        home(
            f"{name}{x}",
            name,
            latitude=latitude + x / 220,
            longitude=0.0,
            price=50.0 + 10 * x,
            **fields,
        )
        for x in range(count)
    ]


@pytest.fixture(scope="module")
def coast():
    """B and C are next to A, and C is priced in pounds. Y and Z are far."""
    towns = town("A", 40) + town("B", 40.3) + town("C", 40.6, currency="GBP")
    return index_of(towns + town("Y", 50) + town("Z", 60), [("B0", "b", july(10), july(12))])


def strip(index, anchor, *dates, by=USUAL, **fields):
    return by.strip(index, request(anchor, *dates, **fields)).response


def markets(response):
    return {slot.market for slot in response.listings}


def test_nearby_destinations_are_the_markets_within_reach(coast):
    response = strip(coast, "A5", surface=NEARBY, count=100)
    assert (markets(response), response.eligible_count) == ({"B", "C"}, 24)
    assert not any(slot.explore for slot in response.listings)
    closer = Recommender(StripSettings(destination_km=50))
    assert markets(strip(coast, "A5", surface=NEARBY, count=100, by=closer)) == {"B"}


def test_after_a_booking_there_is_no_substitute_for_the_trip(coast):
    response = strip(coast, "A5", surface=AFTER, count=100)
    assert markets(response) == {"Y", "Z"}
    assert {slot.reason for slot in response.listings} == {"An idea for another trip"}


@pytest.mark.parametrize(("compared", "went_on", "shown"), [(0, 0, ""), (9, 9, ""), (1, 9, "F")])
def test_a_fifth_neighbour_is_a_substitute_unless_travellers_go_on_to_it(compared, went_on, shown):
    listings = [one for x, name in enumerate("ABCDEF") for one in town(name, 40 + x / 10)]
    spills = np.array([*([0, x, 20] for x in range(1, 5)), [0, 5, compared]])
    trips = Trips(spills, np.array([[0, 5, went_on]]))
    index = index_of(listings + town("Z", 60), models={MODEL: trips.to_bundle()})
    assert markets(strip(index, "A0", surface=AFTER, count=100)) == {"Z", *shown}


def test_the_booked_trip_does_not_filter_the_next_one(coast):
    booked = request("A5", july(10), july(12), max_price="60", session_id="s")
    memory = USUAL.strip(coast, booked).memory
    after, nearby = (
        USUAL.strip(coast, request("A5", session_id="s", surface=x), memory).response
        for x in (AFTER, NEARBY)
    )
    assert (after.eligible_count, after.trip.check_in) == (24, "")
    assert ids_of(nearby) == ["B1"]
    next_trip = request("A5", july(20), july(22), session_id="s", surface=AFTER)
    assert USUAL.strip(coast, next_trip, memory).memory is None


def test_filters_hold_in_each_markets_own_currency(coast):
    trip = {"max_price": "120", "exclude_ids": ["B2"], "surface": NEARBY, "count": 100}
    in_euros = {"B1", "B3", "B4", "B5", "B6", "B7"}
    assert set(ids_of(strip(coast, "A5", july(10), july(11), **trip))) == in_euros
    converted = strip(coast, "A5", july(10), july(11), by=RATES, **trip)
    assert set(ids_of(converted)) == in_euros | {"C0", "C1"}


def test_for_less_is_said_only_where_prices_compare(coast):
    def cheaper(by):
        slots = strip(coast, "A6", surface=NEARBY, count=100, by=by).listings
        assert {x.reason for x in slots} == {"Sleeps as many for less", "In a nearby destination"}
        return {x.listing_id for x in slots if "less" in x.reason}

    assert cheaper(USUAL) == {f"B{x}" for x in range(6)}
    assert cheaper(RATES) == cheaper(USUAL) | {"C0"}


def test_a_check_in_is_judged_in_each_markets_own_time_zone():
    class Night(Clock):
        def now(self):
            return datetime(2027, 7, 5, 3, tzinfo=UTC).timestamp()

    towns = town("A", 40, timezone="Pacific/Auckland") + town(
        "B", 40.3, timezone="Pacific/Honolulu"
    )
    index = index_of(towns + town("C", 40.6, timezone="Pacific/Auckland"), clock=Night())
    assert markets(strip(index, "A0", july(4), july(6), surface=NEARBY, count=100)) == {"B"}
    with pytest.raises(InputError, match="is past"):
        strip(index, "A0", july(2), july(6), surface=NEARBY)


def test_a_filter_that_no_destination_can_answer_is_refused():
    index = index_of(town("A", 40) + town("B", 40.3, capacity=None))
    with pytest.raises(MissingDataError, match="B has no capacities"):
        strip(index, "A0", guests=2, surface=NEARBY)


def test_caps_span_markets_and_the_search_goes_deeper():
    big = homes(600, "B", "big", host_id="big", latitude=40.3, longitude=0.0)
    others = homes(8, "B", "own") + homes(5, "C", "c", host_id="big", latitude=40.6, longitude=0.0)
    listings = town("A", 40, 1) + big + others
    angles = {x.listing_id: 3.0 * x.listing_id.startswith("own") for x in listings}
    terms = np.array([0] + [1] * 600 + [0] * 13, np.float32)
    response = strip(index_of(listings, angles=angles, terms=terms), "A0", surface=NEARBY)
    assert Counter(x.startswith("own") for x in ids_of(response)) == {True: 8, False: 2}


@pytest.mark.parametrize(("surface", "why"), [(NEARBY, "within 150 km"), (AFTER, "no market but")])
def test_with_nowhere_to_go_the_strip_is_empty_and_says_why(surface, why):
    index = index_of(town("A", 40))
    response = strip(index, "A0", surface=surface)
    assert not response.listings
    assert why in response.shortfall
    asked = ExplainRequest(request=request("A0", surface=surface), candidate_id="A1")
    assert explain(USUAL, index, asked).removed_by[0].name == "market"


def test_what_travellers_did_finds_destinations_with_no_coordinates():
    listings = [one for name in "ABCD" for one in homes(12, name, name)]
    places = np.zeros(48, np.int32)
    places[[0, 36 + 4]] = 1
    tastes = Tastes(places, np.array([[0, 0], [127, 0]], np.int8))
    spills, moves = np.array([[0, 1, 9], [0, 2, 1]]), np.array([[0, 3, 50]])
    trips = Trips(spills, moves, tastes, Weights(0.1, 0, 0, 0, 5))
    index = index_of(listings, models={MODEL: trips.to_bundle()})
    nearby, after = (strip(index, "A0", surface=x, count=100).listings for x in (NEARBY, AFTER))
    assert {(x.market, x.reason) for x in nearby} == {
        ("B", "In a destination that others also considered")
    }
    assert {(x.market, x.reason) for x in after} == {
        ("D", "Where travellers often go next"),
        ("C", "An idea for another trip"),
    }
    assert after[0].listing_id == index.market("D").listing_id(4)


def test_a_request_keeps_its_atlas_while_an_event_founds_a_market():
    index = index_of(town("A", 40) + town("B", 40.3))
    nearby = index.atlas.nearby
    index.set_listings(town("C", 40.6, 1))
    assert len(index.atlas.markets) == 3
    assert [one.market.name for one in nearby(index.market("A"), 150)] == ["B"]


def test_a_market_that_an_event_founds_is_a_destination_at_once():
    index = index_of(town("A", 40))
    assert not strip(index, "A0", surface=NEARBY).listings
    index.set_listings(town("B", 40.3, 1))
    index.set_calendar("B0", 2**40 - 1, np.zeros((0, 3), np.int32))
    assert ids_of(strip(index, "A0", surface=NEARBY)) == ["B0"]
    assert markets(strip(index, "B0", surface=NEARBY)) == {"A"}


@pytest.mark.parametrize("surface", [NEARBY, AFTER])
def test_explain_agrees_with_the_strip(coast, surface):
    asked = request("A5", july(10), july(11), surface=surface, max_price="150")
    served, eligible = RATES.strip(coast, asked).response, RATES.eligible(coast, asked)
    scores = {slot.listing_id: slot.score for slot in served.listings}
    for candidate_id in coast.export.listings["listing_id"].to_pylist():
        answer = explain(RATES, coast, ExplainRequest(request=asked, candidate_id=candidate_id))
        assert answer.eligible == (candidate_id in eligible) == (not answer.removed_by)
        assert answer.shown == (candidate_id in scores)
        if answer.shown:
            total = sum(term.value for term in answer.score.terms)
            assert total == pytest.approx(scores[candidate_id], abs=1e-4)
    counts = {step.name: step.count for step in answer.funnel}
    assert (counts["market"], counts["excluded"]) == (24, served.eligible_count)


def test_the_log_names_the_surface(coast):
    tables = []
    log = StripLog(tables.append, "here", 60)
    strips = [USUAL.strip(coast, request("A5", surface=surface)) for surface in range(4)]
    for one in strips:
        log.add(one, coast, "", 0)
    log.close()
    names = ["listing_page", "sold_out", "nearby_destinations", "after_booking"]
    assert tables[0]["surface"].to_pylist() == names
    assert tables[0]["listing_ids"].to_pylist() == [ids_of(one.response) for one in strips]


def test_an_unknown_surface_is_refused(coast):
    with pytest.raises(InputError, match="surface must be one of"):
        strip(coast, "A5", surface=9)
