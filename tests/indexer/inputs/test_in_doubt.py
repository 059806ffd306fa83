"""What cannot be read never puts a home on offer."""

from tests.support.tables import column


def test_a_listing_that_is_marked_as_gone_or_has_an_unreadable_length_of_stay_is_not_offered(read):
    inputs = read("""
        id,market,deleted_at,is_archived,minimum_nights,maximum_nights
        fine,m,,no,7 nights,unlimited
        never,m,0001-01-01,,,9999999999
        deleted,m,2027-01-01 10:00:00+00,no,,
        archived,m,,yes,,
        unclear,m,last year,,,
        weekly,m,,,a week,
    """)
    assert [name for name, active in column(inputs, "active").items() if active] == [
        "fine",
        "never",
    ]
    assert column(inputs, "minimum_nights")["fine"] == 7
    assert not any(column(inputs, "maximum_nights").values())


def test_an_unreadable_rule_closes_its_night_and_an_unknown_kind_takes_every_unit(read):
    export = read(
        calendar="listing_id,date,available,min_nights\na,2027-07-01,t,2\na,2027-07-02,t,two",
        blocks="listing_id,block_id,check_in,check_out,kind\na,1,2027-07-05,2027-07-06,repairs",
    ).export
    assert export.calendar.open_nights(0, export.calendar.span) == 0b01
    assert export.blocks["units"][0].as_py() >= 1000


def test_a_cancellation_does_not_win_over_a_revision_that_cannot_be_read(read):
    message = read.refusal(
        blocks="""
        listing_id,block_id,check_in,check_out,revision,cancelled
        a,1,2027-07-05,2027-07-06,1,yes
        a,1,2027-07-05,2027-07-06,2b,no
    """
    )
    assert "row 3, column revision" in message


def test_a_photo_that_is_no_file_here_stays_as_the_site_wrote_it(read):
    assert column(read("id,market,photo\na,m,uploads/a.jpg"), "photo") == {"a": "uploads/a.jpg"}


def test_a_hold_whose_expiry_has_no_offset_lasts_until_the_later_reading(read):
    holds = [f"{home},1,2027-07-05,2027-07-06,hold,2027-07-01 10:00" for home in "abc"]
    header = "listing_id,block_id,check_in,check_out,kind,expires_at"
    export = read(
        "id,market,timezone\na,A,America/Los_Angeles\nb,B,Asia/Tokyo\nc,C,\nd,D,",
        blocks="\n".join([header, *holds, "d,1,2027-07-05,2027-07-06,hold,2027-07-01T10:00Z"]),
    ).export
    assert [time.hour for time in export.blocks["expires_at"].to_pylist()] == [17, 10, 22, 10]


def test_a_file_cut_inside_its_last_date_is_refused(read):
    blocks = "listing_id,block_id,check_in,check_out\na,1,2027-07-01,2027-07-2"
    assert "cut short" in read.refusal(blocks=blocks)
    assert len(read(blocks=blocks.replace("07-01", "07-1")).export.blocks) == 1


def test_a_table_is_read_despite_an_underscore_and_one_that_is_passed_over_is_named(read):
    for name, home in ("_manual.csv", "a"), ("temp/x.csv", "b"), ("_SUCCESS", "c"):
        row = f"{home},1,2027-07-01,2027-07-02"
        read.save(f"blocks/{name}", f"listing_id,block_id,check_in,check_out\n{row}")
    inputs = read(blocks=[read.folder / "blocks"])
    assert inputs.export.blocks["row"].to_pylist() == [0]
    assert any("temp/x.csv (1 in all)" in note for note in inputs.report.warnings)
