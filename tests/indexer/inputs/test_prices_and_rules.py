"""The columns that set the price and the rules of a stay."""

import math
import random

import numpy as np
import pytest

from coview.core.catalogue.export import Export
from coview.core.days import Horizon, day_of
from coview.indexer.inputs import runs
from tests.support.catalogue import july
from tests.support.tables import column, findings

NAN = pytest.approx(math.nan, nan_ok=True)
NIGHTS = 150


def stored(inputs):
    return Export.from_bundle(inputs.export.to_bundle())


def by_night(found, row, blank):
    days, values = found.of(row)
    nights = day_of(july(1)) + np.arange(-1, NIGHTS + 1)
    return np.append(blank, values)[np.searchsorted(days, nights, "right")]


def test_fees_and_discounts_are_exact_and_unreadable_ones_are_not_blank(read):
    inputs = read(
        """
        id;market;currency;cleaning_fee;extra_people;weekly_discount;Monthly discount (%)
        a;m;EUR;50,50 €;1,00005;0,1234565;12,5
        b;m;EUR;;0;15%;
        c;m;EUR;-5;9 GBP;15;150
        """
    )
    assert column(inputs, "cleaning_fee") == {"a": 50.5, "b": None, "c": NAN}
    assert column(inputs, "extra_guest_fee") == {"a": 1.0001, "b": 0, "c": NAN}
    assert column(inputs, "weekly_discount") == {"a": 0.123457, "b": 0.15, "c": NAN}
    assert column(inputs, "monthly_discount") == {"a": 0.125, "b": None, "c": NAN}
    said = "\n".join(inputs.report.lines())
    assert "row 4, column cleaning_fee: '-5' is not a decimal" in said
    assert "'15' is not a fraction from 0 to under 1, like 0.15 for 15%" in said


def test_a_rule_that_cannot_be_read_keeps_its_listing_off_the_strip(read):
    days = ["Sat", "fri;saturday", "['Tues', 'Thurs.']", "Sun - Tue", "[]", None, "samedi", "6"]
    count = len(days) + 1
    inputs = read(
        {
            "id": list(range(count)),
            "market": ["m"] * count,
            "check_in_days": [*days, None],
            "identical_units": [20] * len(days) + [-1],
        }
    )
    assert list(column(inputs, "check_in_days").values())[:6] == [32, 48, 10, 67, None, None]
    assert list(column(inputs, "active").values()) == [True] * 6 + [False] * 3
    assert "'samedi' is not weekdays" in "\n".join(inputs.report.lines())


def test_every_night_keeps_its_price_count_and_restrictions(read, monkeypatch):
    monkeypatch.setattr(runs, "_NIGHTS_AT_ONCE", 400)
    rng, lines = random.Random(1), []
    prices, counts = np.zeros((3, NIGHTS + 2)), np.full((3, NIGHTS + 2), -1)
    arrivals = [0, 0, 0]
    for _ in range(400):
        row, night = rng.randrange(3), rng.randrange(1, NIGHTS + 1)
        price = rng.choice(["", "0", "99.99", "120", "120", "ask"])
        count, closed = rng.choice(["", "0", "3", "7"]), rng.choice(["", "f", "f", "t"])
        lines.append(f"{'abc'[row]},{july(night)},t,{price},{count},{closed}")
        given = math.nan if price == "ask" else float(price or 0)
        prices[row, night] = np.maximum(prices[row, night], given)
        if count and not 0 <= counts[row, night] < int(count):
            counts[row, night] = int(count)
        arrivals[row] |= (closed == "t") << night - 1
    header = "listing_id,date,available,price,units_left,closed_to_arrival"
    export = stored(read(calendar="\n".join([header, *lines])))
    for row in range(3):
        np.testing.assert_array_equal(by_night(export.prices, row, 0), prices[row])
        np.testing.assert_array_equal(by_night(export.units_left, row, -1), counts[row])
        horizon = Horizon(day_of(july(1)), NIGHTS)
        assert export.closed_to_arrival.open_nights(row, horizon) == arrivals[row]
    assert export.closed_to_departure is None


def test_counts_can_stand_in_for_available_and_blocks_take_units(read):
    inputs = read(
        calendar="listing_id,date,units_left\na,2027-07-01,2\na,2027-07-02,\na,2027-07-03,-1",
        blocks="""
            listing_id,block_id,check_in,check_out,units
            a,1,2027-07-01,2027-07-02,
            a,2,2027-07-01,2027-07-02,3
            a,3,2027-07-01,2027-07-02,some
        """.rstrip(),
    )
    export = stored(inputs)
    assert export.calendar.open_nights(0, Horizon(day_of(july(1)), 9)) == 0b101
    assert by_night(export.units_left, 0, -1)[1:4].tolist() == [2, -1, 0]
    assert export.blocks["units"].to_pylist() == [None, 3, 100_000]
    assert findings(inputs, "calendar") == {("unreadable", "units_left"): 1}


def test_inside_airbnbs_one_price_for_each_listing_is_stale(read):
    calendar = "listing_id,date,available,price\na,2027-07-01,t,$80\na,2027-07-02,t,$80"
    scraped = "id,scrape_id,market,price\na,9,m,$95"
    inputs = read(scraped, calendar=calendar)
    assert inputs.export.prices is None and not inputs.export.carries("calendar.price", "m")
    assert any("stale" in note for note in inputs.report.warnings)
    assert read(scraped, calendar=f"{calendar}\na,2027-07-03,t,$90").export.prices
    assert read("id,market,price\na,m,95", calendar=calendar).export.prices


def test_an_export_knows_which_markets_files_have_each_column(read):
    def source(market, fee, price, **settings):
        tables = {
            "listings": f"id,market,{fee}\n{market},{market},",
            "calendar": f"listing_id,date,available,{price}\n{market},2027-07-01,t,",
        }
        return settings | {x: read.save(f"{market}/{x}.csv", tables[x]) for x in tables}

    sources = [source("x", "cleaning_fee", "price"), source("y", "no", "no", fee_rate=0.2)]
    inputs = read([], sources=sources)
    export = stored(inputs)
    carried = ["cleaning_fee", "calendar.price", "fee_rate", "weekly_discount", "capacity"]
    assert [export.carries(name, "x") for name in carried] == [True, True, False, False, True]
    assert [export.carries(name, "y") for name in carried] == [False, False, True, False, True]
    assert export.listings.equals(inputs.export.listings)
    assert column(inputs, "fee_rate") == {"x": None, "y": 0.2}
    assert "cleaning_fee" not in inputs.export.to_bundle().parts["listings"].column_names
