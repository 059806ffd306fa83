"""Calendars and blocks. When in doubt, a night stays closed."""

import json
from datetime import UTC, datetime

import pytest

from coview.cli.main import main
from coview.core.catalogue.export import Export
from coview.core.days import Horizon, day_of
from tests.support.catalogue import july
from tests.support.tables import findings

BLOCKS = "listing_id,block_id,check_in,check_out"


def calendar(*rows, header="listing_id,date,available"):
    lines = (",".join([row[0], str(july(row[1])), *map(str, row[2:])]) for row in rows)
    return "\n".join([header, *lines])


def open_days(inputs, row):
    nights = inputs.export.calendar.open_nights(row, Horizon(day_of(july(1)), 400))
    return [day for day in range(1, 401) if nights >> day - 1 & 1]


def test_only_nights_shown_open_are_open(read):
    rows = [("a", 1, "t"), ("a", 64, "t"), ("a", 65, "t"), ("a", 2, "f"), ("b", 200, "t")]
    inputs = read(calendar=calendar(*rows, ("a", 3, "t"), ("a", 3, "f"), ("z", 1, "t")))
    assert [open_days(inputs, row) for row in range(3)] == [[1, 64, 65], [200], []]
    assert inputs.export.calendar_end("Lisbon") == day_of(july(201))
    assert findings(inputs, "calendar") == {("unknown", "listing_id"): 1}


def test_a_malformed_row_closes_its_night_and_too_many_refuse(read):
    rows = [("a", day, "t") for day in range(1, 100)]
    inputs = read(calendar=calendar(*rows, ("a", 5, "maybe")))
    assert open_days(inputs, 0) == [day for day in range(1, 100) if day != 5]
    refusal = read.refusal(calendar=calendar(*rows[1:], ("a", 5, "maybe")))
    assert "1 of 99 rows" in refusal and "row 100, column available: 'maybe'" in refusal


def test_stay_rules_are_runs_where_they_differ_from_the_listings(read):
    rows = [("a", 1, "t", 2, 30), ("a", 2, "f", 5, 30), ("a", 3, "t", 5, ""), ("a", 4, "t", 2, 0)]
    rows += [("b", 1, "t", 2, 30), ("c", 1, "t", 1, 9), ("c", 1, "t", 3, 20)]
    rules = read(
        "id,market,minimum_nights,maximum_nights\na,m,2,30\nb,m,2,30\nc,m,,",
        calendar=calendar(*rows, header="listing_id,date,available,minimum_nights,maximum_nights"),
    ).export.rules
    runs = [(rules.of(row) - [day_of(july(0)), 0, 0]).tolist() for row in range(3)]
    assert runs == [[[2, 5, -1], [4, -1, 0], [5, -1, -1]], [], [[1, 3, 9], [2, -1, -1]]]


def test_blocks_keep_their_facts(read):
    blocks = read(
        blocks=f"""
        {BLOCKS},kind,cancelled,expires_at
        b,1,2027-07-01,2027-07-03,Hold,,2027-06-01T12:00:00+02:00
        a,1,2027-07-01,2027-07-03,,2027-06-02T00:00:00Z,
        a,2,2027-07-01,2027-07-03,host,TRUE,
        a,3,2027-07-01,2027-07-03,repairs,2,0
        a,4,2027-07-01,2027-07-03,,1970-01-01 00:00:00,
        """
    ).export.blocks
    assert blocks["row"].num_chunks == 1
    assert blocks["row"].to_pylist() == [0, 0, 0, 0, 1]
    assert blocks["kind"].to_pylist() == ["booking", "host", "booking", "booking", "hold"]
    assert blocks["cancelled"].to_pylist() == [True, True, False, False, False]
    assert blocks["cancelled_at"].drop_null().to_pylist() == [datetime(2027, 6, 2, tzinfo=UTC)]
    assert blocks["expires_at"].drop_null().to_pylist() == [datetime(2027, 6, 1, 10, tzinfo=UTC)]


def test_the_highest_revision_of_a_block_wins_and_then_the_one_that_stands(read):
    text = f"""{BLOCKS},revision,cancelled
        a,moved,2027-07-05,2027-07-06,2,f
        a,moved,2027-07-01,2027-07-03,1,f
        a,tied,2027-07-08,2027-07-09,1,t
        a,tied,2027-07-08,2027-07-09,1,f"""
    blocks = read(blocks=text).export.blocks
    assert blocks["check_in"].to_pylist() == [july(5), july(8)]
    assert blocks["cancelled"].to_pylist() == [False, False]
    refusal = read.refusal(blocks=f"{text}\na,moved,2027-07-20,2027-07-21,2,f")
    assert "row 6, column block_id: 'moved' has other dates" in refusal


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ("a,x,soon,2027-07-03", "check_in: 'soon'"),
        ("a,x,2027-07-04,2027-07-03", "check_out: '2027-07-03' is before"),
        ("a,,2027-07-01,2027-07-03", "block_id: is empty"),
        ("1.2E+17,x,2027-07-01,2027-07-03", "listing_id: '1.2E+17'"),
    ],
)
def test_one_malformed_block_refuses(read, row, fault):
    good = (f"a,{number},2027-07-01,2027-07-03" for number in range(200))
    assert f"row 202, column {fault}" in read.refusal(blocks="\n".join([BLOCKS, *good, row]))


def test_one_sources_blocks_do_not_open_anothers_nights(read):
    def source(name, market=None, **tables):
        tables["listings"] = f"id,market\n{name},{market or name}"
        return {table: read.save(f"{name}/{table}.csv", text) for table, text in tables.items()}

    booked, dated = source("x", blocks=BLOCKS), source("y", calendar=calendar(("y", 1, "t")))
    inputs = read([], sources=[booked, dated, source("z")])
    export = Export.from_bundle(inputs.export.to_bundle())
    assert export.calendar_ends == {"y": day_of(july(2))}
    assert [export.has_blocks(market) for market in "xyz"] == [True, False, False]
    assert inputs.report.filters["dates"] == 2 / 3
    torn = [booked, source("w", market="x")]
    assert "no calendar and no blocks" in read.refusal(listings=[], sources=torn)
    both = read("id,market\nx,x\ny,y", blocks=BLOCKS, calendar=calendar(("y", 1, "t")))
    assert both.export.calendar_ends.keys() == {"x", "y"}


def test_a_market_with_neither_table_is_served_undated_beside_one_with_blocks(read, capsys):
    booked = {
        "listings": str(read.save("x.csv", "id,market\nx1,x\nx2,x")),
        "blocks": str(read.save("blocks.csv", BLOCKS)),
    }
    bare = {"listings": str(read.save("z.csv", "id,market\nz1,z\nz2,z"))}
    store = ["--store", str(read.folder / "store"), "--today", "2027-07-01"]
    stay = ["--check-in", "2027-07-04", "--check-out", "2027-07-08"]
    assert main(["build", "--sources", json.dumps([booked, bare]), *store]) == 0
    for request in ["x1", *stay], ["z1"]:
        capsys.readouterr()
        assert main(["similar", *request, *store, "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["eligible_count"] == 1
    assert main(["similar", "z1", *stay, *store]) == 1
    assert "z has no calendar or blocks" in capsys.readouterr().err


def test_a_status_cancels_a_block_only_when_it_clearly_says_so(read):
    words = ["Cancelled", "canceled_by_guest", "declined", "confirmed", "cancel_requested", ""]
    rows = (f"a,{n},2027-07-01,2027-07-03,{word}" for n, word in enumerate(words))
    inputs = read(blocks="\n".join([f"{BLOCKS},Booking status", *rows]))
    assert inputs.export.blocks["cancelled"].to_pylist() == [True] * 3 + [False] * 3
    assert findings(inputs, "blocks") == {("unreadable", "status"): 1}
