import gzip
import json
from datetime import date

import pytest

from tests.support.tables import column


def test_sql_sees_every_file_as_people_save_it_with_numbers_but_ids_intact(read):
    read.save("homes/city=Faro/1.csv", "Our homes\n\nNo;Price in cents;Fee\n007;10500;\n;;\n")
    read.save("homes/city=Oslo/1.csv.gz", gzip.compress(b"No,Price in cents,Fee\n8,99,\n8,250,"))
    sql = """select No as listing_id, city as market, max("Price in cents") / 100 as price,
        max(Fee) / 100 as cleaning_fee from input group by all;"""
    inputs = read([read.folder / "homes"], transforms={"listings": sql})
    assert column(inputs, "price") == {"007": 105, "8": 2.5}
    assert column(inputs, "market") == {"007": "Faro", "8": "Oslo"}


def test_json_keeps_its_offsets_and_its_ids_of_mixed_types(read):
    stay = {"from": "2027-07-14T22:00:00Z", "to": "2027-07-17T22:00:00Z"}
    lines = [json.dumps({"home": home, "stays": [stay]}) for home in ("a", 2)]
    sql = """select home as listing_id, 1 as block_id, stay.from as check_in, stay.to as check_out
        from input, unnest(stays) as _(stay)"""
    blocks = read(
        "id,market\na,Berlin\n2,Berlin",
        timezone="Europe/Berlin",
        blocks=[read.save("day=1/blocks.jsonl", "\n".join(lines))],
        transforms={"blocks": sql},
    ).export.blocks
    assert blocks["check_in"].to_pylist() == [date(2027, 7, 15)] * 2


@pytest.mark.parametrize(
    ("listings", "sql", "message"),
    [
        ("id,city\na,Faro", "select id, citty from input", "transforms.listings: Binder Error"),
        ("id,city\na,Faro", "create table t (a int)", "must be a SELECT"),
        ("id,city\na,Faro", "select id from input", "transforms.listings: no column 'market'"),
        ("id,market\na,Faro\nb,Faro,x", "from input", "listings.csv, row 3: has more cells"),
    ],
)
def test_a_fault_names_the_transform_or_the_file(read, listings, sql, message):
    assert message in read.refusal(listings=listings, transforms={"listings": sql})
