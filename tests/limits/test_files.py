"""Files past each limit in docs/columns.md, read by one process under caps."""

import gzip
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coview.indexer.inputs import listing_columns
from coview.indexer.inputs.parsing import files
from tests.support.caps import cap
from tests.support.tables import LISTINGS, Reader, outcome


@pytest.fixture(scope="module")
def capped():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        cap(pool.submit(os.getpid).result())
        yield pool


@pytest.fixture
def read(capped, tmp_path):
    return lambda **tables: capped.submit(outcome, tmp_path, tables).result()


def listing(**columns):
    return {"listing_id": ["a"], "market": ["Lisbon"]} | {x: [columns[x]] for x in columns}


def wide(count, line):
    return line(["listing_id", "market", *(f"c{number}" for number in range(count))])


REFUSED = {
    "CSV columns": (wide(2000, lambda x: ",".join(x) + "\n" + ",".join(x[::-1])), "2000 columns"),
    "JSON columns": (wide(50_000, lambda x: str(dict.fromkeys(x, 1)).replace("'", '"')), "2000 c"),
    "Parquet columns": (wide(2000, lambda x: dict.fromkeys(x, ("a",))), "2000 columns"),
    "row": (f"listing_id,market,name\na,Lisbon,{'x' * 3_000_000}", "2 MB"),
    "id": (listing(listing_id="é" * 129), "256"),
    "market": (listing(market="x" * 257), "256"),
    "embeddings": (listing(**{f"{x}_embedding": [1.0] for x in "abcdefghi"}), "8 embedding"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_listings_past_a_limit_are_refused(read, name):
    listings, message = REFUSED[name]
    assert message in read(listings=listings)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("room_type", "x" * 257),
        ("amenities", [f"thing {number}" for number in range(1001)]),
        ("embedding", [0.5] * 8193),
    ],
    ids=["type", "amenities", "width"],
)
def test_an_optional_value_past_a_limit_is_left_out_and_reported(read, column, value):
    assert "1 kept without a value" in (said := read(listings=listing(**{column: value})))
    assert f"column {column}" in said


@pytest.mark.parametrize(
    ("start", "text", "members", "message"),
    [
        (LISTINGS, b"x", 500, "over 2 MB"),
        (LISTINGS + "\n", b"x", 1, "over 2 MB"),
        (LISTINGS + '\nd,"', b"x\n", 4, "over 2 MB"),
        ('{"listing_id": "a", "market": "Lisbon"}\n{"listing_id": "', b"x", 500, "cannot be read"),
    ],
    ids=["endless line", "long last line", "endless quote", "endless JSON"],
)
def test_a_small_archive_of_one_huge_row_is_refused(read, start, text, members, message):
    # Members of an archive are read end to end, so 500 of them are 8 GB of text.
    member = gzip.compress(text * (2**24 // len(text)))
    assert message in read(listings=gzip.compress(start.encode()) + member * members)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_rows_just_within_the_size_are_read(read, line_end):
    rows = ["listing_id,market,notes", *(f"{name},Lisbon,{'x' * 2_000_000}" for name in "abcde")]
    assert "5 of 5 rows kept" in read(listings=line_end.join(rows).encode())


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("size", [8 << 20, 24 << 20])
def test_a_last_row_with_no_line_break_is_kept_wherever_a_buffer_ends(read, size, pack):
    start, row = b"listing_id,market,notes\n", b"a,Lisbon," + b"x" * 990 + b"\n"
    rows = (start + row * (size // len(row) + 1))[: size - 6] + b"\n"
    assert "2 listings in 2 markets" in read(listings=pack(rows + b"last,Porto"))


def test_too_many_files_are_refused_unopened(tmp_path, monkeypatch):
    """With the limit lowered, since so many files are slow to make and to delete."""
    assert files.MAX_FILES == 100_000
    monkeypatch.setattr(files, "MAX_FILES", 1000)
    (folder := tmp_path / "log").mkdir()
    for number in range(1001):
        (folder / str(number)).touch()
    with Reader(tmp_path) as read:
        assert "over 1,000 files" in read.refusal(interactions=folder)


def test_a_calendar_past_its_years_or_its_size_is_refused(read):
    calendar = "listing_id,date,available\n0,2000-01-01,t\n0,{}-12-31,t"
    one = listing(listing_id="0")
    assert "this century" in read(listings=one, calendar=calendar.format(2100))
    many = {"listing_id": np.arange(480_000), "market": np.zeros(480_000, int)}
    assert "2099-12-31" in read(listings=many, calendar=calendar.format(2099))


def test_too_many_listings_in_parquet_are_refused_unread(read, tmp_path):
    million = pa.table(dict.fromkeys(["listing_id", "market"], pa.nulls(10**6, pa.int32())))
    with pq.ParquetWriter(path := tmp_path / "many.parquet", million.schema) as writer:
        for part in [million] * 50 + [million[:1]]:
            writer.write_table(part)
    assert "over 50,000,000 rows" in read(listings=path)


def test_listings_in_text_are_read_no_further_than_the_limit(tmp_path, monkeypatch):
    """With the limit lowered, since 50 million rows take minutes to read."""
    lowered = replace(listing_columns._LISTINGS, most_rows=3)
    monkeypatch.setattr(listing_columns, "_LISTINGS", lowered)
    with Reader(tmp_path) as read:
        assert read().report.listings == 3
        # Reading on to the end would find that this is not UTF-8.
        longer = LISTINGS.encode() + b"\nd,Lisbon" * 3_000_000 + b"\ne,\xff"
        assert "over 3 rows" in read.refusal(listings=longer)
        parts = [read.save("a.csv", LISTINGS), read.save("b.csv", "listing_id,market\nd,Porto")]
        assert "b.csv: over 3 rows" in read.refusal(listings=parts)
