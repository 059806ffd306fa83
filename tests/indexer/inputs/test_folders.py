"""Folders as warehouses and notebooks write them, in any format."""

import bz2
import lzma

import pyarrow as pa
import pytest

from tests.support.catalogue import july
from tests.support.tables import LISTINGS, column

SCRAPED = "id,scrape_id\n1,9"


def test_a_folders_key_fills_a_column_and_never_replaces_one(read):
    read.save("homes/market=S%C3%A3o Paulo/price=9/0.csv", "id,price\na,1\n,\n")
    read.save("homes/market=Faro/listing_id=9/0.jsonl", '{"id": "b"}')
    read.save("homes/market=Faro/0.parquet", {"id": ["c"], "market": ["Porto"]})
    night = {"listing_id": ["a"], "night": [july(9)], "available": [True]}
    nights = read.save("date=2027-07-01/calendar.parquet", night)
    inputs = read(read.folder / "homes", calendar=nights)
    assert column(inputs, "market") == {"a": "São Paulo", "b": "Faro", "c": "Porto"}
    assert column(inputs, "price")["a"] == 1
    assert inputs.report.calendar["first_night"] == "2027-07-09"


def test_hidden_and_temporary_files_are_passed_over_unless_named(read):
    read.save(".out/homes/_day=1/new.csv", "id,market\na,m")
    for stale in ".ipynb_checkpoints/x.csv", "_temporary/0/x.csv", "~$x.csv", "x.csv.tmp":
        read.save(f".out/homes/{stale}", "id,market\nstale,m")
    for pattern in ".out/homes", ".out/**/*.csv":
        assert list(column(read(read.folder / pattern), "market")) == ["a"]
    assert list(column(read(read.folder / ".out/*/_temporary/*/*"), "market")) == ["stale"]


@pytest.mark.parametrize(
    ("log", "data", "name"),
    [
        ("_delta_log/0.json", "market=m/0.parquet", "Delta"),
        ("metadata/v1.metadata.json", "data/0.parquet", "Iceberg"),
    ],
)
def test_a_versioned_table_is_refused_by_name(read, log, data, name):
    read.save(f"homes/{log}", "{}")
    part = read.save(f"homes/{data}", {"id": ["deleted"], "market": ["m"]})
    for pattern in read.folder / "homes", read.folder / "homes/*/*.parquet", part:
        assert name in read.refusal(listings=pattern)


@pytest.mark.parametrize(
    "pack",
    [
        bz2.compress,
        lzma.compress,
        lambda text: pa.compress(text, "zstd", asbytes=True),
        lambda text: pa.compress(text, "lz4", asbytes=True),
    ],
    ids=["bz2", "xz", "zstd", "lz4"],
)
def test_any_usual_compression_is_read_unless_cut_short(read, pack):
    packed = pack(LISTINGS.encode())
    assert read(packed).report.listings == 3
    refusal = read.refusal(listings=packed[:-6])
    assert "cannot unpack" in refusal or "cut short" in refusal


def test_a_market_named_after_a_path_is_the_same_for_every_export(read):
    paths = [
        "new-york-2027-07-01.csv",
        "listings_new-york_20270702T0300Z.csv",
        "new-york/listings-July-2027 (1).csv",
        "new-york/2027-07-04/data/listings.csv",
        "new-york-2027Q3/day=2027-07-05/listings.csv",
    ]
    for path in paths:
        assert column(read(read.save(path, SCRAPED)), "market") == {"1": "new-york"}, path
