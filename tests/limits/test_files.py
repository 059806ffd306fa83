"""Files past each limit in docs/input.md, read by one process under caps."""

import gzip
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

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


def test_a_small_archive_of_one_endless_row_stops_at_the_memory_limit(read):
    # Members of an archive are read end to end, so this is 8 GB of text.
    endless = gzip.compress(LISTINGS.encode()) + gzip.compress(b"x" * 2**24) * 500
    assert "row that never ends" in read(listings=endless, memory_limit_mb=200)


def test_too_many_files_are_refused_unopened(read, tmp_path):
    (folder := tmp_path / "log").mkdir()
    for number in range(100_001):
        if number % 50_000:
            os.link(folder / str(number - number % 50_000), folder / str(number))
        else:
            (folder / str(number)).touch()
    assert "over 100,000 files" in read(interactions=folder)


def test_a_calendar_past_its_years_or_its_size_is_refused(read):
    calendar = "listing_id,date,available\n0,2000-01-01,t\n0,{}-12-31,t"
    one = listing(listing_id="0")
    assert "this century" in read(listings=one, calendar=calendar.format(2100))
    many = {"listing_id": np.arange(480_000), "market": np.zeros(480_000, int)}
    assert "2099-12-31" in read(listings=many, calendar=calendar.format(2099))


def test_too_many_listings_are_refused(tmp_path, monkeypatch):
    """With the limit lowered, since 50 million rows take minutes to write."""
    monkeypatch.setattr("coview.indexer.inputs.listings.MAX_LISTINGS", 2)
    with Reader(tmp_path) as read:
        assert "from 1 to 2" in read.refusal()
