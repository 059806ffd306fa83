"""`coview.api` and `coview similar --all`."""

import csv
import json
from datetime import date

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coview.api import CoviewError, InputError, NotFoundError, build, open_store
from coview.api.files import write_strips
from coview.cli.main import main
from coview.core.catalogue.listing import COLUMNS
from tests.support.catalogue import TODAY, export_of, homes
from tests.support.events import book, create, nights
from tests.support.region import Region

LISTINGS = {
    "listing_id": [1, 2, 3, 2**53 + 1],
    "market": ["Faro"] * 4,
    "name": ["Loft", "=1+1", None, "Mill"],
    "price": [100.0, 90.5, None, 80.0],
    "amenities": [["wifi", "pool"], [], ["wifi"], None],
}
BLOCKS = {
    "listing_id": [2],
    "block_id": ["A"],
    "check_in": [date(2027, 7, 4)],
    "check_out": [date(2027, 7, 6)],
}
STAY = {"check_in": date(2027, 7, 4), "check_out": "2027-07-08"}
LARGE = str(2**53 + 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    build(listings=pa.table(LISTINGS), blocks=pa.table(BLOCKS), store=folder, today=TODAY)
    return folder


@pytest.fixture
def store(folder):
    with open_store(folder, today="2027-07-01", explore_slots=0) as store:
        yield store


def shown(table):
    return set(table["listing_id"].to_pylist())


def indexed(columns):
    """With the ids as its index, and a column that mixes numbers and text."""
    frame = pd.DataFrame(columns).set_index("listing_id")
    return frame.assign(host_id=["h", 7, 8, 9][: len(frame)])


@pytest.mark.parametrize("frame", [indexed, pl.DataFrame, pl.LazyFrame])
def test_every_kind_of_frame_gives_the_same_strips(tmp_path, store, frame):
    built = build(listings=frame(LISTINGS), blocks=[frame(BLOCKS)], store=tmp_path, today=TODAY)
    assert built.snapshot_version in repr(built)
    with open_store(tmp_path, today=TODAY) as other:
        assert shown(other.similar(1, **STAY)) == shown(store.similar(1, **STAY)) == {"3", LARGE}


def test_the_rows_are_the_slots_of_the_response(store, folder, capsys):
    flags = ["--store", str(folder), "--today", str(TODAY), "--explore-slots", "0", "--json"]
    expected = []
    for anchor in "3", "1":
        main(["similar", anchor, *flags])
        for number, slot in enumerate(json.loads(capsys.readouterr().out)["listings"], 1):
            known = {name: None if value == "" else value for name, value in slot.items()}
            score = pytest.approx(slot["score"], rel=1e-5)
            known.pop("fields", None)
            expected.append({"anchor_id": anchor, "slot": number, **known, "score": score})
    assert store.similar(pd.Series([3.0, 1.0])).to_pylist() == expected
    assert len(expected) == 6


def test_prices_and_fields_are_columns(store):
    fields = ["name", "price", "amenities", "market", "check_in_days"]
    rows = {row["listing_id"]: row for row in store.similar(3, **STAY, fields=fields).to_pylist()}
    assert [rows["1"][name] for name in ("total_price", "name", "price", "fields.market")] == [
        *("400.00", "Loft", 100.0, "Faro")
    ]
    assert sorted(rows["1"]["amenities"]) == ["pool", "wifi"] and rows[LARGE]["name"] == "Mill"
    assert store.similar([], fields=fields).schema == store.similar(1, fields=fields).schema


def test_every_column_can_be_a_field_and_shows_what_an_event_set(tmp_path):
    with Region(tmp_path) as machine:
        machine.publish(export_of(homes(4, name="Old")))
        changed = create("2", name="New", amenities=["wifi"], check_in_days=["sat"], price="5")
        machine.replica().apply([changed, nights("2", 1, 60, open=True)])
        with open_store(tmp_path, today=TODAY, region="east") as store:
            rows = store.similar([0, 1], fields=[*COLUMNS]).to_pylist()
    assert {row["name"] for row in rows} == {"Old", "New"}
    for row in rows:
        assert row["fields.listing_id"] == row["listing_id"]
        assert (row["name"] == "New") == (row["listing_id"] == "2")


def test_ids_and_dates_may_be_as_pandas_holds_them(store):
    stay = {name: pd.Timestamp(day) for name, day in STAY.items()}
    assert shown(store.similar(1, exclude_ids=pd.Series([3.0]), **stay)) == {LARGE}
    assert shown(store.similar(1, candidate_ids=[3.0])) == {"3"}


def test_no_anchor_or_candidate_gives_the_same_columns_and_no_row(store):
    for table in store.similar([]), store.similar("1", candidate_ids=[]):
        assert not len(table) and table.schema == store.similar("1").schema


def test_more_anchors_than_a_batch_keep_their_order(store):
    anchors = ["1", "2", "3", LARGE] * 250
    assert store.similar(pa.array(anchors), count=1)["anchor_id"].to_pylist() == anchors


def test_an_open_store_follows_events_and_releases(tmp_path):
    with Region(tmp_path) as machine:
        machine.publish()
        with open_store(tmp_path, today=TODAY, region="east") as store:
            assert shown(store.similar(0, **STAY)) == set("12345")
            replica = machine.replica()
            for home, left in ("1", "2345"), ("2", "345"):
                replica.apply([book(home, "A", 4, 5), create("new")])
                assert shown(store.similar(0, **STAY)) == set(left)
            assert "new" in store.listing_ids()
            machine.store.publish_export(export_of(homes(7)))
            assert shown(store.similar(0, **STAY)) == set("3456")


def test_mistakes_are_named(store, folder, tmp_path):
    with pytest.raises(NotFoundError, match="'9'"):
        store.similar(["1", "9"])
    with pytest.raises(InputError, match="did you mean check_in"):
        store.similar("1", checkin="2027-07-04")
    with pytest.raises(InputError, match="did you mean explore_slots"):
        open_store(folder, explore_slot=0)
    with pytest.raises(InputError, match=r"^currency: .*EUR"):
        build(listings="x.csv", store=tmp_path, currency="euros")
    with pytest.raises(InputError, match=r"listings must be .* int cannot"):
        build(listings=5, store=tmp_path)
    with pytest.raises(InputError, match="scratch"):
        build(listings="x.csv", store=tmp_path, scratch=tmp_path / "missing")
    with pytest.raises(CoviewError, match="force"):
        build(listings=pa.table(LISTINGS), store=folder, today=TODAY)


def test_a_settings_file_is_read_and_keywords_win(folder, tmp_path):
    config = tmp_path / "coview.toml"
    config.write_text(f'store = "{folder}"\ntoday = 2030-01-01\nport = 1\n')
    with open_store(config=config) as store, pytest.raises(InputError, match="past"):
        store.similar("1", **STAY)
    with open_store(config=config, today=TODAY) as store:
        assert len(store.similar("1", **STAY)) == 2


def test_all_strips_go_to_a_file_that_replaces_only_its_like(store, folder, tmp_path, capsys):
    def write(name, *more):
        flags = ["--store", str(folder), "--today", str(TODAY), "--explore-slots", "0", *more]
        return main(["similar", "--all", "--out", str(tmp_path / name), *flags])

    for _ in range(2):
        assert write("strips.parquet") == write("strips.csv") == 0
    table = pq.read_table(tmp_path / "strips.parquet")
    assert len(table) == 12 and table == store.similar(store.listing_ids())
    rows = list(csv.DictReader((tmp_path / "strips.csv").open()))
    assert [row["listing_id"] for row in rows] == table["listing_id"].to_pylist()
    write_strips(iter([store.similar(3, fields=["name", "amenities"])]), tmp_path / "cards.csv")
    cards = {row["listing_id"]: row for row in csv.DictReader((tmp_path / "cards.csv").open())}
    assert cards["2"]["name"] == "'=1+1" and cards["1"]["amenities"] in ("wifi;pool", "pool;wifi")
    (tmp_path / "listings.csv").write_text("listing_id\n1\n")
    assert write("listings.csv") == write("strips.txt") == write("x.csv", "1") == 1
    assert write("strips.csv", "--check-in", "soon") == 1
    assert (tmp_path / "listings.csv").read_text() == "listing_id\n1\n"
    assert list(csv.DictReader((tmp_path / "strips.csv").open())) == rows
