from datetime import UTC, datetime

import numpy as np
import pytest

from coview.core.days import day_of
from coview.core.errors import InputError
from coview.core.strip.explain.answer import explain
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.v1.similar_pb2 import SURFACE_NEARBY_DESTINATIONS, ExplainRequest
from tests.core.strip.test_filters import at, passing
from tests.support.catalogue import home, ids_of, index_of, july, north, ranked, request

RECOMMENDER = Recommender(StripSettings(explore_slots=0))
# 3 July 2027 is a Saturday.
SATURDAYS = {"check_in_days": 1 << 5, "check_out_days": 1 << 5}


def strip(index, *trip, **fields):
    return RECOMMENDER.strip(index, request("a", *trip, **fields)).response


def set_price(index, listing_id, first, stop, price):
    index.set_prices(listing_id, np.array([day_of(july(first)), day_of(july(stop))]), [price, 0])


@pytest.mark.parametrize(
    ("currency", "price", "nightly", "total"),
    [
        ("EUR", 99.995, "100.00", "199.99"),
        ("JPY", 99.5, "100", "199"),
        ("KWD", 0.0125, "0.013", "0.025"),
        (None, 1e10, "10000000000.00", "20000000000.00"),
    ],
)
def test_a_slot_has_its_prices_in_its_currencys_minor_unit(currency, price, nightly, total):
    index = index_of([home(name, price=price, currency=currency) for name in "ab"])
    (dated,), (undated,) = strip(index, july(2), july(4)).listings, strip(index).listings
    assert (dated.nightly_price, dated.total_price) == (nightly, total)
    assert (undated.nightly_price, undated.total_price) == (nightly, "")
    assert dated.currency == (currency or "")
    assert passing(index, july(2), july(4), min_price=nightly, max_total=total) == {"b"}


def test_for_less_compares_totals_and_the_guess_is_the_price_of_the_dates():
    listings = [home(name, price=price, capacity=2) for name, price in (("a", 100), ("peak", 60))]
    index = ranked([*listings, home("fees", price=80, capacity=2, cleaning_fee=200)])
    set_price(index, "a", 15, 18, 175)
    set_price(index, "peak", 15, 18, 355)
    usual, peak = strip(index, july(5), july(8)), strip(index, july(15), july(18))
    assert [slot.reason_code for slot in usual.listings] == ["for_less", "similar"]
    assert {x.listing_id: x.reason_code for x in peak.listings} == {
        "peak": "similar",
        "fees": "for_less",
    }
    assert (usual.trip.max_price, peak.trip.max_price) == ("100", "175")


def test_a_total_needs_dates():
    with pytest.raises(InputError, match="need check_in"):
        strip(index_of([home("a", price=1)]), max_total="500")


@pytest.mark.parametrize("surface", [0, SURFACE_NEARBY_DESTINATIONS])
def test_a_chalet_is_offered_and_priced_for_the_nearest_saturday(surface):
    market = "Sintra" if surface else "Lisbon"
    chalet = north("chalet", 9000, market=market, price=100, **SATURDAYS)
    index = index_of([north("a", 0, price=100), chalet], [("a", "x", july(8), july(11))])
    set_price(index, "chalet", 16, 17, 900)
    trip = {"check_in": july(9), "check_out": july(16), "surface": surface}
    assert strip(index, **trip).listings == []
    response = strip(index, **trip, flexible_days=2)
    (slot,) = response.listings
    assert (slot.check_in, slot.check_out, slot.total_price) == (
        "2027-07-10",
        "2027-07-17",
        "1500.00",
    )
    assert (response.anchor_check_in, response.anchor_check_out) == ("2027-07-11", "2027-07-18")

    def answer(**more):
        asked = request("a", **trip, flexible_days=2, **more)
        return explain(RECOMMENDER, index, ExplainRequest(request=asked, candidate_id="chalet"))

    assert answer().score.terms[-1].name == "shift"
    assert (
        "total of 1500 is above 800 (for the stay from 2027-07-10)"
        in answer(max_total="800").summary
    )


def test_with_no_zone_notice_and_window_take_the_stricter_date():
    # It is 4 July at UTC-12, and 5 July at UTC+14.
    clock = at([datetime(2027, 7, 5, 3, tzinfo=UTC)])
    listings = [
        home("a"),
        home("notice", advance_notice_days=2),
        home("window", booking_window_days=2),
    ]
    index = index_of(listings, clock=clock)
    assert passing(index, july(6), july(8)) == {"window"}
    assert passing(index, july(7), july(9)) == {"notice"}


def test_out_of_season_homes_fill_a_strip_behind_those_bookable_soon():
    winter = [(name, "x", july(1), july(180)) for name in ("best", "next")]
    index = ranked([home(name) for name in ("a", "best", "next", "soon")], winter)
    assert ids_of(strip(index, count=1)) == ["soon"]
    response = strip(index, count=2)
    assert (ids_of(response), response.eligible_count) == (["soon", "best"], 3)
    asked = ExplainRequest(request=request("a", count=2), candidate_id="next")
    assert [each.name for each in explain(RECOMMENDER, index, asked).skipped_by] == ["season"]
