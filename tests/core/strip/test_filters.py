from datetime import UTC, date, datetime

import numpy as np
import pytest

from coview.core.catalogue.export import INHERIT, Calendar
from coview.core.days import Clock, Horizon, day_of
from coview.core.errors import InputError, MissingDataError
from coview.core.index.index import Index
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from tests.support.catalogue import (
    TODAY,
    export_of,
    home,
    homes,
    index_of,
    july,
    request,
    snapshot_of,
)

NO_RULES = np.zeros((0, 3), np.int32)


def passing(index, *trip, rates=None, **fields):
    recommender, asked = (
        Recommender(StripSettings(rates=rates or {})),
        request("a", *trip, **fields),
    )
    ids = recommender.eligible(index, asked)
    assert recommender.strip(index, asked).response.eligible_count == len(ids)
    return set(ids)


def at(moment):
    class Stopped(Clock):
        def now(self):
            return moment[0].timestamp()

    return Stopped()


@pytest.mark.parametrize(
    ("first", "last", "free"),
    [(12, 15, True), (18, 20, True), (14, 16, False), (17, 19, False), (10, 20, False)],
)
def test_a_stay_needs_every_night_but_that_of_departure(first, last, free):
    index = index_of([home("a"), home("b")], [("b", "x", july(15), july(18))])
    assert bool(passing(index, july(first), july(last))) == free


@pytest.mark.parametrize("nights", [1, 4, 5, 30, 31, 32, 40, 41])
def test_minimum_and_maximum_nights(nights):
    limits = {"b": (5, None), "c": (None, 4), "d": (32, 40), "e": (None, None)}
    listings = [
        home(k, minimum_nights=low, maximum_nights=high) for k, (low, high) in limits.items()
    ]
    expected = {k for k, (low, high) in limits.items() if (low or 1) <= nights <= (high or 99)}
    assert passing(index_of([home("a"), *listings]), july(2), july(2 + nights)) == expected


def test_the_rules_of_the_check_in_date_come_before_the_listings():
    index = index_of([home("a"), home("b", minimum_nights=3, maximum_nights=5)])
    runs = [[day_of(july(10)), 1, 0], [day_of(july(12)), 5, INHERIT], [day_of(july(14)), -1, -1]]
    index.set_calendar("b", 2**200 - 1, np.array(runs, np.int32))
    allowed = {
        day: [nights for nights in range(1, 8) if passing(index, july(day), july(day + nights))]
        for day in (9, 11, 12, 14)
    }
    assert allowed == {9: [3, 4, 5], 11: [1, 2, 3, 4, 5, 6, 7], 12: [5], 14: [3, 4, 5]}


def test_bookable_soon():
    minimums = {"gaps": 3, "short": 1, "single": 1, "late": 2, "last": 2, "monthly": 28}
    listings = [home(name, minimum_nights=nights) for name, nights in minimums.items()]
    index = index_of([home("a"), *listings])
    two_night_gaps, single_nights = int("011" * 100, 2), int("01" * 150, 2)
    index.set_calendar("gaps", two_night_gaps, NO_RULES)
    index.set_calendar("short", two_night_gaps, NO_RULES)
    index.set_calendar("single", single_nights, NO_RULES)
    index.set_calendar("late", 0b11 << 60, NO_RULES)
    index.set_calendar("last", 0b11 << 59, NO_RULES)
    assert passing(index, count=2) == {"short", "last"}
    assert passing(index, count=3) == {"short", "last", "late"}
    index.set_listings([home("a", minimum_nights=28)])
    assert passing(index, count=3) == {"short", "last", "monthly"}


def test_today_is_the_markets_own():
    clock = at([datetime(2027, 7, 5, 3, tzinfo=UTC)])

    def market(zone):
        return index_of([home("a", timezone=zone), home("b", timezone=zone)], clock=clock)

    assert passing(market("Pacific/Honolulu"), july(4), july(6)) == {"b"}
    assert passing(market(None), july(4), july(6)) == {"b"}
    with pytest.raises(InputError, match="past"):
        passing(market("Pacific/Auckland"), july(4), july(6))


def test_bookable_soon_moves_at_midnight():
    moment = [datetime(2027, 7, 5, 23, tzinfo=UTC)]
    listings = [home(name, timezone="UTC") for name in "ab"]
    index = index_of(listings, [("b", "x", july(7), july(500))], clock=at(moment))
    assert passing(index) == {"b"}
    moment[0] = datetime(2027, 7, 6, 1, tzinfo=UTC)
    assert passing(index) == set()


def test_price_bounds_are_exact_and_included():
    listings = [home(cents, price=cents / 100) for cents in range(9900, 10200)]
    index = index_of([home("a"), home("unpriced"), *listings])
    assert passing(index, min_price="99.99", max_price="100.01") == {"9999", "10000", "10001"}
    assert len(passing(index, min_price="0")) == 300
    assert passing(index, max_price="0") == set()


def test_prices_in_other_currencies_are_converted_or_left_out():
    prices = {"a": (100, "EUR"), "euro": (100, "EUR"), "yen": (90, "JPY"), "dollar": (110, "USD")}
    index = index_of([home(k, price=price, currency=code) for k, (price, code) in prices.items()])
    assert passing(index, max_price="200") == {"euro"}
    rates = {"eur": 1, "USD": "1.1", "JPY": 160}
    assert passing(index, min_price="100", max_price="100", rates=rates) == {"euro", "dollar"}
    assert passing(index, max_price="100", currency="jpy", rates=rates) == {"yen"}
    with pytest.raises(MissingDataError, match="no rate from GBP"):
        passing(index, max_price="100", currency="GBP", rates=rates)


@pytest.mark.parametrize("guests", [1, 4, 16, 17, 20, 21])
def test_the_party_must_fit(guests):
    index = index_of([home("a"), *(home(size, capacity=size) for size in (4, 16, 20))])
    assert passing(index, guests=guests) == {str(size) for size in (4, 16, 20) if size >= guests}


def test_amenities_and_exclusions():
    both = ["wifi", "pool"]
    listings = [home("b", amenities=both), home("c", amenities=["wifi"]), home("d", amenities=both)]
    index = index_of([home("a"), *listings, home("e", "Porto", amenities=["sauna"])])
    assert passing(index, amenities=["Wireless Internet", "POOL"]) == {"b", "d"}
    assert passing(index, amenities=["sauna"]) == set()
    assert passing(index, exclude_ids=["d", " b ", "d", "e", "nobody", ""]) == {"c"}
    response = (
        Recommender(StripSettings()).strip(index, request("a", amenities=["saunna"])).response
    )
    assert response.shortfall_code == "unknown_value"
    assert "has 'saunna' for amenities. Did you mean 'sauna'?" in response.shortfall


@pytest.mark.parametrize(
    "fields",
    [
        {"check_in": july(2), "check_out": july(3)},
        {"guests": 2},
        {"max_price": "9"},
        {"amenities": ["wifi"]},
    ],
)
def test_a_filter_on_what_the_whole_market_lacks_is_refused(fields):
    index = index_of([home("a"), home("b")], blocks=None)
    assert passing(index) == {"b"}
    with pytest.raises(MissingDataError):
        passing(index, **fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"check_in": july(2)},
        {"check_in": july(3), "check_out": july(3)},
        {"check_in": "04/07/2027", "check_out": july(9)},
        {"guests": -1},
        {"count": 101},
        {"min_price": "nan"},
        {"max_price": "1,5"},
        {"min_price": "9", "max_price": "8"},
        {"max_price": "9", "currency": "$"},
    ],
)
def test_malformed_trips_are_refused(fields):
    with pytest.raises(InputError):
        passing(index_of([home("a", price=5, capacity=2)]), **fields)


@pytest.mark.parametrize("today", [july(-4), TODAY, july(12)])
def test_a_calendar_is_transposed_night_for_night(today):
    is_open = np.random.default_rng(0).random((131, 30)) < 0.5
    calendar = Calendar(Horizon(day_of(TODAY), 30), np.packbits(is_open, 1, bitorder="little"))
    export = export_of([home("a"), *homes(130)], None, calendar=calendar)
    index, ids = Index.of(export, snapshot_of(export), Clock(today)), export.listings["listing_id"]
    for night in range((today - TODAY).days, 35):
        expected = set(ids.filter(is_open[:, night]).to_pylist()) if 0 <= night < 30 else set()
        assert passing(index, july(night + 1), july(night + 2)) == expected - {"a"}


def test_a_calendar_that_has_run_out_names_the_date_to_pass():
    calendar = Calendar(Horizon(day_of(date(2023, 9, 23)), 365), np.full((2, 46), 31, np.uint8))
    export = export_of([home("a"), home("b")], None, calendar=calendar)
    with pytest.raises(MissingDataError, match="--today 2023-09-23"):
        passing(Index.of(export, snapshot_of(export), Clock(TODAY)))
