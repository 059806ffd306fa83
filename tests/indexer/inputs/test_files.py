"""The same table, however it was saved and wherever it lies."""

import gzip
import json

import fsspec
import pyarrow as pa
import pytest

from tests.support.tables import column, findings

CLEAN = """listing_id,market,price,name
007,Malmö,1400.5,"Barn, by the sea"
9007199254740995,Malmö,80,=Hut
x,Malmö,,
"""
ROWS = [
    ("9007199254740995", "Malmö", 80.0, "=Hut"),
    ("007", "Malmö", 1400.5, "Barn, by the sea"),
    ("x", "Malmö", None, None),
]
OBJECTS = [
    {"listing_id": "007", "market": "Malmö", "price": 1400.5, "name": "Barn, by the sea"},
    {"listing_id": 9007199254740995, "market": "Malmö", "price": 80, "name": "=Hut"},
    {"listing_id": "x", "market": "Malmö", "price": None},
]
JSON_LINES = "\n".join(map(json.dumps, OBJECTS))
FORMS = {
    "clean": CLEAN,
    "spreadsheet": (
        "\ufeffHomes; spring\r\n\r\nListing ID; MARKET ;Price (SEK);Name\r\n"
        "007;Malmö;1.400,50;Barn, by the sea\r\n;;;\r\n\r\n"
        "9007199254740995;Malmö;80,00;=Hut\r\nx;Malmö\r\nTotal;;1.480,50;\r\n"
    ),
    "tabs": CLEAN.replace(",", "\t").replace("\t by", ", by"),
    "joined": CLEAN + CLEAN,
    "padded": CLEAN.replace("007,", '"=""007""",').replace("x,Malmö,,", " x\t,malmö ,N/A,NULL"),
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": JSON_LINES,
    "json lines with a mark": "\ufeff" + JSON_LINES,
    "json array": json.dumps(OBJECTS, indent=1),
    "parquet": dict(zip(("ID", "market", "price", "name"), zip(*ROWS, strict=True), strict=True)),
}


def rows(inputs):
    table = inputs.export.listings.select(["listing_id", "market", "price", "name"])
    return [tuple(row.values()) for row in table.to_pylist()]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_listings(read, form):
    assert rows(read(FORMS[form])) == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(read, encoding):
    assert "--encoding" in read.refusal(listings=CLEAN.encode(encoding))
    assert rows(read(CLEAN.encode(encoding), encoding=encoding)) == ROWS


def test_globs_folders_and_urls(read):
    header, *lines = CLEAN.splitlines()
    for number, line in enumerate(lines):
        part = read.save(f"it's [new]/part-{number}.csv", f"{header}\n{line}")
        fsspec.filesystem("memory").pipe(f"/homes/{number}.gz", gzip.compress(part.read_bytes()))
    read.save("it's [new]/_SUCCESS", "")
    assert rows(read([read.folder / "*/part-*.csv", part])) == ROWS
    assert rows(read(["memory://homes/*.gz"])) == ROWS
    assert rows(read(["memory://homes"])) == ROWS
    assert rows(read(part.parent)) == ROWS


def test_parquet_partitions_are_columns(read):
    read.save("homes/market=Porto/0.parquet", {"listing_id": [1.0, 2.0]})
    assert column(read(read.folder / "homes"), "market") == {"1": "Porto", "2": "Porto"}


def test_headers_can_be_mapped(read):
    text = "Ref,id,Town\nr1,9,Faro"
    assert 'columns.listings.market = "' in read.refusal(listings=text)
    mapped = read(text, columns={"listings": {"listing_id": "ref", "market": "town"}})
    assert column(mapped, "market") == {"r1": "Faro"}
    assert "no column 'cost'" in read.refusal(columns={"listings": {"price": "cost"}})
    assert "'cost' is no column" in read.refusal(columns={"listings": {"cost": "price"}})


LONG = "listing_id,market\n" + "".join(f"{number},Faro\n" for number in range(60_000))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        ("listing_id,market\n", "0 listings"),
        ("listing_id\n1", "--market"),
        ("listing_id,market,Price,PRICE\n1,a,2,3", "could both be price"),
        (b"PK\x03\x04 and so on", "Save it as CSV"),
        (b"PAR1 and so on", "cannot be read"),
        (gzip.compress(LONG.encode())[:-2000], "Export it again"),
        ("Title\n\nlisting_id,market\n1,a\n\n2,\n", "row 6, column market: is empty"),
        ("listing_id,market,name\n1,a,Big, old\n", "row 2: has more cells"),
        ('listing_id,market,name\n1,a,"Big\n2,a,Small\n', "row 2: has a quote that is never"),
        ('{"listing_id": 1, "market": "a"}\n{"listing_id": 2, "mar', "row 2: is not valid JSON"),
        ("listing_id,market\n1,a\n6.1E+17,a", "row 3, column listing_id: '6.1E+17' is an id that"),
        ({"listing_id": pa.array([2.0**60]), "market": ["a"]}, "rounded"),
        (f"listing_id,market\n{'9' * 257},a", "at most 256 bytes"),
        (f"listing_id,market,name\n1,a,{'x' * (3 << 20)}\n", "over 2 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_refusal_names_the_file_and_the_cause(read, content, message):
    refusal = read.refusal(listings=content)
    assert message in refusal
    assert str(read.folder / "listings.") in refusal


def test_a_missing_file_is_named_without_its_secrets(read):
    assert "nowhere.csv: no such file" in read.refusal(listings=read.folder / "nowhere.csv")
    assert "hush" not in read.refusal(listings=["memory://me:hush@homes/a.csv?key=hush"])


def test_text_may_span_lines(read):
    inputs = read('listing_id,market,name\n1,a,"One, two\nthree, four, five"\n2,a,5" screen')
    assert column(inputs, "name") == {"1": "One, two\nthree, four, five", "2": '5" screen'}
    assert findings(inputs, "listings") == {}


def test_json_keys_match_whatever_their_case_on_each_line(read):
    lines = [
        {"id": "a", "market": "m", "active": True},
        {"ID": "b", "market": "m", "Active": False},
    ]
    assert column(read("\n".join(map(json.dumps, lines))), "active") == {"a": True, "b": False}


def test_an_empty_file_is_passed_over_in_a_log_but_not_among_blocks(read):
    empty = read.save("log/03.jsonl", b"")
    read.save("log/04.jsonl", '{"session_id": "s", "listing_id": "a"}')
    assert read(interactions=empty.parent).interactions.count == 1
    assert "is empty" in read.refusal(interactions=empty)
    blocks = read.save("blocks.csv", "listing_id,block_id,check_in,check_out")
    assert "is empty" in read.refusal(blocks=[blocks, empty])


def test_many_files_are_parsed_together_and_each_keeps_its_rows_and_its_date_order(read):
    header = "listing_id,block_id,check_in,check_out,created_at"
    stays = ["01/07/2027,13/07/2027,", "07/01/2027,07/13/2027,", "2027-07-01,2027-07-13,soon"]
    for number, stay in enumerate(stays):
        read.save(f"blocks/{number}.csv", f"{header}\n\na,{number},{stay}")
    inputs = read(blocks=[read.folder / "blocks"])
    assert {str(day) for day in inputs.export.blocks["check_in"].to_pylist()} == {"2027-07-01"}
    (finding,) = inputs.report.tables[1].findings
    assert str(finding.samples[0]).endswith("2.csv, row 3, column created_at: 'soon'")
