"""A night's date is local to its listing, however a program wrote it."""

from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq

from coview.core.days import Horizon, day_of
from tests.support.catalogue import july
from tests.support.tables import findings

BLOCKS = "listing_id,block_id,check_in,check_out"
LISTINGS = """
    id,market,timezone
    east,Oslo,Europe/Oslo
    west,Maui,Pacific/Honolulu
    neighbour,Oslo,
    lost,Nowhere,
"""
# Each is the stay from 15 to 18 July.
STAYS = [
    ("east", "2027-07-14T22:00:00.000Z", "2027-07-17T22:00:00.000Z"),
    ("east", "2027-07-14 18:00:00-04", "2027-07-17 18:00:00-04"),
    ("east", "2027-07-14 22:00:00 UTC", "2027-07-17 22:00:00 +0000 UTC"),
    ("east", "20270714T220000Z", "1815861600000"),
    ("east", "Wed Jul 14 2027 22:00:00 GMT+0000 (UTC)", "17.07.2027 22:00 GMT"),
    ("east", "2027-07-15 23:30", "2027-07-18T23:30:00"),
    ("neighbour", "2027-07-14T22:00:00Z", "2027-07-17T22:00:00Z"),
    ("west", "2027-07-16T00:00:00Z", "2027-07-18T21:00:00Z"),
    ("west", "2027-07-15T00:00:00.000Z", "2027-07-18T00:00:00.000Z"),
    ("west", "1815609600000", "1815868800"),
    ("lost", "2027-07-15T00:00:00+02:00", "2027-07-18T00:00:00+02:00"),
]


def stays(inputs):
    blocks = inputs.export.blocks.sort_by("block_id").to_pylist()
    return [(block["check_in"], block["check_out"]) for block in blocks]


def test_an_instant_is_read_in_the_listings_zone_and_a_midnight_as_its_date(read):
    rows = (f"{listing},{n:02},{first},{last}" for n, (listing, first, last) in enumerate(STAYS))
    inputs = read(LISTINGS, blocks="\n".join([BLOCKS, *rows]))
    assert stays(inputs) == [(july(15), july(18))] * len(STAYS)


def test_parquet_instants_too_even_as_spark_writes_them(read):
    times = [[datetime(2027, 7, day, hour, tzinfo=UTC) for day in (14, 17)] for hour in (22, 0)]
    columns = [["east", "west"], ["1", "2"], *map(list, zip(*times, strict=True))]
    table = pa.table(columns, BLOCKS.split(","))
    for old_type in False, True:
        path = read.folder / f"{old_type}.parquet"
        pq.write_table(table, path, use_deprecated_int96_timestamps=old_type, store_schema=False)
        assert stays(read(LISTINGS, blocks=path)) == [(july(15), july(18)), (july(14), july(17))]


def test_calendars_and_trips_too(read):
    inputs = read(
        LISTINGS,
        calendar="listing_id,date,available\neast,2027-07-14T22:00:00Z,t",
        interactions="session_id,listing_id,check_in\ns,east,2027-07-14T22:00:00Z",
    )
    assert inputs.export.calendar.span == Horizon(day_of(july(15)), 1)
    trips = inputs.interactions.connect().sql("SELECT check_in FROM interactions").fetchall()
    assert trips == [(july(15),)]


def test_an_instant_with_no_zone_to_read_it_in_is_refused(read):
    blocks = f"{BLOCKS}\nlost,1,2027-07-14T22:00:00Z,2027-07-17T22:00:00Z"
    refusal = read.refusal(listings=LISTINGS, blocks=blocks)
    assert "row 2, column check_in" in refusal and "--timezone" in refusal


def test_a_stay_with_no_night_closes_nothing_and_is_counted(read):
    inputs = read(
        blocks=f"""
        {BLOCKS},revision
        a,shortened,2027-07-02,2027-07-04,1
        a,shortened,2027-07-02T10:00:00,2027-07-02T17:00:00,2
        b,other,2027-07-02,2027-07-03,1
        """
    )
    assert inputs.export.blocks["cancelled"].to_pylist() == [True, False]
    assert findings(inputs, "blocks") == {("noted", "check_out"): 1}
