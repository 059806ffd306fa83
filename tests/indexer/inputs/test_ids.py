"""Ids that changed type on the way, and ids and times that stand for nothing."""

import pytest

from tests.support.tables import column, findings

BLOCKS = "listing_id,block_id,check_in,check_out"
UUID = "0b7e4c1a-9f52-4d3e-8a6b-5c2d1e0f7a94"


def sessions(inputs):
    sql = "SELECT count(*) FROM interactions GROUP BY coalesce(session, visitor) ORDER BY 1"
    return [size for (size,) in inputs.interactions.connect().sql(sql).fetchall()]


def test_a_booking_finds_its_home_whatever_became_of_the_id(read):
    written = {
        "102": ["102.0", "102.000", "1.020000000000000000e+02"],
        "100000": ["1e+05", '"100,000"'],
        "12345678": ["1.2345678E7"],
        "007": ["7", "7.0"],
        "1.10": ["1.10"],
        UUID: [UUID.upper()],
    }
    rows = (f"{x},{home} {x},2027-07-01,2027-07-02" for home in written for x in written[home])
    listings = "\n".join(["id,market", *(f"{home},m" for home in written)])
    export = read(listings, blocks="\n".join([BLOCKS, *rows]).replace(' "100,000"', "")).export
    homes = export.listings["listing_id"].take(export.blocks["row"]).to_pylist()
    assert homes == [name.split()[0] for name in export.blocks["block_id"].to_pylist()]
    assert len(homes) == sum(map(len, written.values()))


def test_a_float_that_may_have_lost_digits_is_refused(read):
    for written in "9007199254740992.0", "7.4e+17", "1.23457E+11":
        assert "rounded" in read.refusal(listings=f"id,market\n{written},m")


@pytest.mark.parametrize("none", ["-1", "0", "(not set)"])
def test_a_placeholder_is_no_session_and_no_visitor(read, none):
    rows = [f"{none},v{n // 2},{1_800_000_000 + n},a" for n in range(6)]
    rows += [f"{none},{none},1800000000,a"] * 3
    inputs = read(interactions="\n".join(["session_id,visitor_id,timestamp,listing_id", *rows]))
    assert sessions(inputs) == [2, 2, 2]
    with inputs.interactions.connect() as connection:
        assert connection.execute("SELECT count(session) FROM interactions").fetchall() == [(0,)]


def test_ids_and_times_that_count_from_zero_keep_it(read):
    rows = (f"{n // 3},{n},a" for n in range(6))
    log = "\n".join(["session_id,timestamp,listing_id", *rows])
    inputs = read("id,market,host_id\na,m,0\nb,m,0\nc,m,0\nd,m,1", interactions=log)
    assert sessions(inputs) == [3, 3] and column(inputs, "host_id")["a"] == "0"
    assert inputs.interactions.connect().sql("SELECT min(time) FROM interactions").fetchall()[
        0
    ] == (0,)


def test_a_placeholder_is_no_time(read):
    times = ["0", "1970-01-01 01:00:00", "0001-01-01T00:00:00Z", "9999-12-31", "-1", "1800000000"]
    holds = (f"a,{n},2027-07-01,2027-07-02,hold,{time}" for n, time in enumerate(times))
    inputs = read(
        "id,market,host_since\na,m,1900-01-01\nb,m,1970-01-01",
        blocks="\n".join([f"{BLOCKS},kind,expires_at", *holds]),
        interactions="\n".join(["visitor_id,listing_id,timestamp", *(f"v,a,{x}" for x in times)]),
    )
    assert column(inputs, "host_since") == {"a": None, "b": None}
    assert inputs.export.blocks["expires_at"].null_count == 5
    assert inputs.interactions.count == 1


def test_a_placeholder_is_no_unit_no_photo_and_no_host(read):
    ids = ["0"] * 3 + ["-1", "-1", "unknown", "unknown", "55", "55"]
    rows = (f"{n},m,{x},{x},{x}" for n, x in enumerate(ids))
    inputs = read("\n".join(["id,market,unit_id,photo_hash,host_id", *rows]).replace("55", "u5"))
    assert inputs.export.founders.tolist() == [0, 1, 2, 3, 4, 5, 6, 7, 7]
    for name in "photo_hash", "host_id":
        assert list(column(inputs, name).values()) == [None] * 7 + ["u5"] * 2
    assert findings(inputs, "listings")["noted", "unit_id"] == 7


def test_stays_with_a_placeholder_for_an_id_are_not_revisions_of_one_another(read):
    rows = "a,NULL,2027-07-01,2027-07-02,1\na,NULL,2027-07-08,2027-07-09,2"
    assert read(blocks=f"{BLOCKS},revision\n{rows}").export.blocks.num_rows == 2


def test_a_placeholder_is_no_market(read):
    old = "id,scrape_id,market\n1,9,Faro\n2,9,Other (International)\n3,9,Other (International)"
    assert set(column(read(old), "market").values()) == {"Faro"}
    assert "row 2, column market: 'NULL'" in read.refusal(listings="id,market\n1,NULL")


def test_strangers_who_share_a_session_id_are_apart_and_a_log_in_is_not(read):
    rows = ["77,ann,a", "77,bob,a", "77,ann,b", "88,,a", "88,,b", "88,cy,c"]
    inputs = read(interactions="\n".join(["session_id,visitor_id,listing_id", *rows]))
    assert sessions(inputs) == [1, 2, 3]
