"""Prices, dates, times and lists, as people write them."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

from tests.support.tables import column, findings

NOON = datetime(2027, 7, 14, 12, 30, tzinfo=UTC)


def listings(name, cells):
    return {"listing_id": list(range(len(cells))), "market": ["m"] * len(cells), name: cells}


def values(read, name, cells, **settings):
    by_id = column(read(listings(name, cells), **settings), name)
    return [by_id[str(number)] for number in range(len(cells))]


def times(read, cells):
    log = {"session_id": ["s"] * len(cells), "listing_id": ["a"] * len(cells), "timestamp": cells}
    rows = read(interactions=log).interactions.connect().sql("FROM interactions ORDER BY position")
    return [time and datetime.fromtimestamp(time / 1e6, UTC) for (time,) in rows["time"].fetchall()]


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        (
            "price",
            {
                1250.5: ["$1,250.50", "1.250,50 €", "1 250,5", "CHF 1'250.50", "1.2505e3"],
                95: ["95", "95,-", "R$ 95", "€95/night"],
                None: ["0", "$0.00", "-5", "ask", "1.2k", "90-120", "inf", "1,2,3"],
            },
        ),
        ("maximum_nights", {1125: ["1,125", "1125.0", "1.125E+03"], None: ["0", "2.5", "-1"]}),
        ("bathrooms", {1.5: ["1,5", "1.5 shared baths"], 0.5: ["Half-bath"], None: ["some"]}),
        ("active", {True: ["T", "yes", "1", "Listed", None], False: ["FALSE", "n", "suspended"]}),
        ("currency", {"EUR": ["eur"], None: ["€", "euros"]}),
        ("timezone", {"Europe/Lisbon": ["europe/lisbon"], None: ["Lisbon", "../etc"]}),
        (
            "host_since",
            {
                date(2027, 7, 14): [
                    *("2027-07-14", "2027/7/14", "20270714", "14.07.2027", "7/14/27", "46582"),
                    *("14-Jul-27", "Wed, 14th July 2027", "July 14, 2027 3:00 PM"),
                    *("2027-07-14T23:00:00-05:00", "1815523200000"),
                ],
                None: ["2027-02-30", "soon", "0000-00-00"],
            },
        ),
        (
            "amenities",
            {
                ("kid's cot", "wifi"): [
                    '["Wi-Fi", "Kid\\u2019s cot", "WIFI"]',
                    '{"Wireless Internet",Kid\'s cot}',
                    "['wifi', \"kid's cot\"]",
                    "Wifi, Kid's  cot",
                    "wifi|kid's cot|",
                ],
                ("pots, pans",): ['{"Pots, pans"}', "pots, pans;"],
                (): ["[]", "{}"],
                None: [None, '{"wifi": false}'],
            },
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_spellings(read, name, spellings):
    expected = {cell: value for value, cells in spellings.items() for cell in cells}
    got = [tuple(x) if isinstance(x, list) else x for x in values(read, name, list(expected))]
    assert dict(zip(expected, got, strict=True)) == expected


def test_times_are_utc_unless_marked(read):
    cells = [
        *("2027-07-14T12:30:00Z", "2027-07-14 12:30", "2027-07-14T14:30:00.000+02:00"),
        *("2027-07-14 14:30:00 +0200", "7/14/2027 12:30 PM", "14.07.2027, 12:30:00"),
        *("Wed, 14 Jul 2027 12:30:00 GMT", "20270714123000"),
        "Wed Jul 14 2027 14:30:00 GMT+0200 (Central European Summer Time)",
        *("2027-07-14 12:30:00 +0000 UTC", "2027-07-14 14:30:00.000 +0200 CEST m=+0.01"),
        *("2027-07-14T14:30+02:00[Europe/Berlin]", "2027-07-14T12:30:00Z[UTC]"),
        *("Wed Jul 14 14:30:00 CEST 2027", "Wed Jul 14 12:30:00 2027", "2027-07-14 13:30:00 BST"),
        *("14/Jul/2027:14:30:00 +0200", "7/14/2027 2:30:00 PM +02:00", "/Date(1815568200000)/"),
        *(str(int(NOON.timestamp()) * 1000**power) for power in range(4)),
    ]
    assert dict(zip(cells, times(read, cells), strict=True)) == dict.fromkeys(cells, NOON)
    assert times(read, [int(NOON.timestamp()) * 1000]) == [NOON]


def test_small_numbers_count_days_unless_others_count_seconds(read):
    assert times(read, ["46582.520833333"]) == [NOON]
    assert [time.timestamp() for time in times(read, ["5", "46582"])] == [5, 46582]


def test_one_date_settles_the_order_for_its_file(read):
    assert values(read, "host_since", ["02/03/2020", "25/03/2020"])[0] == date(2020, 3, 2)
    assert values(read, "host_since", ["02/03/2020", "03/25/2020"])[0] == date(2020, 2, 3)
    blocks = "listing_id,block_id,check_in,check_out\na,1,09/08/2027,14/08/2027"
    assert read(blocks=blocks).export.blocks["check_in"].to_pylist() == [date(2027, 8, 9)]


@pytest.mark.parametrize("others", [[], ["25/03/2020", "03/25/2020"]])
def test_an_order_that_nothing_settles_must_be_given(read, others):
    cells = ["02/03/2020", *others]
    refusal = read.refusal(listings=listings("host_since", cells))
    assert "row 1, column host_since: '02/03/2020'" in refusal and "--date-order" in refusal
    assert values(read, "host_since", cells, date_order="month-first")[0] == date(2020, 2, 3)


def test_other_numbers_settle_the_decimal_mark(read):
    assert values(read, "price", ["1.250", "99,50"]) == [1250, 99.5]
    assert values(read, "price", ["1.250", "99.50"]) == [1.25, 99.5]
    placed = read("listing_id;market;price;latitude;longitude\n1;m;1.250;38,7;-9,1")
    assert column(placed, "price") == {"1": 1250}
    assert "--decimal-mark" in read.refusal(listings=listings("price", ["1.250", "99"]))
    assert values(read, "price", ["1.250"], decimal_mark="comma") == [1250]


def test_a_code_beside_a_price_sets_its_currency_and_a_symbol_does_not(read):
    inputs = read(listings("price", ["$90", "90 GBP"]))
    assert column(inputs, "currency") == {"0": None, "1": "GBP"}


def test_parquet_types_keep_their_meaning(read):
    assert values(read, "price", pa.array([49.99, float("nan")], pa.float32())) == [49.99, None]
    for zone in ZoneInfo("Asia/Tokyo"), timezone(timedelta(hours=5, minutes=30)):
        midnight = datetime(2027, 7, 14, tzinfo=zone)
        assert values(read, "host_since", [midnight]) == [midnight.date()]


def test_an_unreadable_value_is_unknown_and_reported(read):
    inputs = read("listing_id,market,price,capacity\n1,m,ask,many\n2,m,ask,2")
    assert column(inputs, "capacity") == {"1": None, "2": 2}
    assert findings(inputs, "listings") == {
        ("unreadable", "price"): 2,
        ("unreadable", "capacity"): 1,
    }


def test_a_whole_number_with_three_zero_decimals_is_not_thousands(read):
    assert values(read, "capacity", [Decimal("2.000"), Decimal("2.500")]) == [2, None]
    assert values(read, "capacity", ["2.000", "3.0"]) == [2, 3]
    assert values(read, "maximum_nights", ["1,000", "1,125"]) == [1000, 1125]
    assert values(read, "maximum_nights", ["1.000"], decimal_mark="comma") == [1000]
    assert column(read("id,market,price,capacity\n1,m,90.50,2.000"), "capacity") == {"1": 2}
    assert "--decimal-mark" in read.refusal(listings=listings("capacity", ["2.000"]))


def test_an_id_of_a_decimal_type_has_no_decimals(read):
    hosts = [Decimal("120.000"), Decimal("9007199254740993.000"), Decimal("1.500")]
    assert values(read, "host_id", hosts) == ["120", "9007199254740993", "1.500"]
    assert values(read, "host_id", [Decimal(120)]) == ["120"]


def test_a_price_that_names_another_currency_than_its_row_is_unknown(read):
    in_column = read("id,market,price,currency\n1,m,90 GBP,EUR\n2,m,80 EUR,EUR\n3,m,$70,EUR")
    by_flag = read("id,market,price\n1,m,90 GBP\n2,m,80 EUR\n3,m,$70", currency="EUR")
    for inputs in in_column, by_flag:
        assert column(inputs, "price") == {"1": None, "2": 80, "3": 70}
        assert findings(inputs, "listings") == {("unreadable", "price"): 1}


@pytest.mark.parametrize("name", ["price", "capacity", "host_id"])
def test_nan_in_parquet_is_nothing_and_no_fault(read, name):
    inputs = read(listings(name, [2.0, float("nan"), 3.0]))
    assert column(inputs, name)["1"] is None
    assert not findings(inputs, "listings")


def test_bytes_in_parquet_are_not_blamed_on_an_encoding(read):
    assert "bytes that are not text" in read.refusal(listings=listings("host_id", [b"\xff\x01"]))
