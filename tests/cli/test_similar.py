"""`coview similar`, from a file to what is printed."""

import json

import pytest

from coview.cli.main import main

LISTINGS = """listing_id,market,name,price,currency
007,Faro,Loft,100,EUR
9007199254740993,Faro,[bold]Mill\x1b[2J,1250.5,EUR
"a,b",Faro,Barn,90,EUR
a,Faro,Hut,80,EUR
b,Faro,Tent,70,EUR
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("similar")
    (folder / "listings.csv").write_text(LISTINGS)
    assert main(["build", "--listings", str(folder / "listings.csv"), "--store", str(folder)]) == 0
    return str(folder)


@pytest.fixture
def similar(store, capsys):
    def printed(*flags):
        capsys.readouterr()
        assert main(["similar", "007", "--store", store, *flags]) == 0
        return capsys.readouterr().out

    return printed


@pytest.mark.parametrize(
    ("excluded", "left"),
    [(["a", "b"], {"a,b"}), (["b,a"], {"a,b"}), (["a,b"], {"a", "b"})],
)
def test_commas_part_ids_unless_they_are_in_one(similar, excluded, left):
    strip = json.loads(similar("--json", "--exclude-ids", *excluded))
    assert {slot["listing_id"] for slot in strip["listings"]} == {"9007199254740993", *left}


def test_names_are_printed_as_text_and_a_short_strip_says_why(similar):
    text = similar("--min-price", "1000")
    assert "Instead of 007 in Faro: Loft" in text and "from 1000 EUR" in text
    assert "[bold]Mill" in text and "\x1b" not in text and "1,250.50 EUR" in text
    assert "Only 1 other listing passes" in text


def test_after_a_booking_a_far_home_is_no_substitute_and_is_as_far_as_it_is(tmp_path, capsys):
    listings = tmp_path / "listings.csv"
    listings.write_text("listing_id,market,latitude,longitude\na,Oslo,60,10\nb,Anchorage,60,-170\n")
    assert main(["build", "--listings", str(listings), "--store", str(tmp_path)]) == 0
    assert main(["similar", "a", "--store", str(tmp_path), "--surface", "after-booking"]) == 0
    text = capsys.readouterr().out
    # Over the pole: a sixth of the way round.
    assert "After booking a in Oslo" in text and "6,671.7 km" in text


def test_totals_conditions_and_an_area_reach_the_strip_and_explain(tmp_path, capsys):
    (tmp_path / "listings.csv").write_text(
        "listing_id,market,price,currency,cleaning_fee,bedrooms,latitude,longitude,rating\n"
        "anchor,Cape,100,ZAR,0,2,-33.90,18.40,\n"
        "fits,Cape,1000,ZAR,50,2,-33.91,18.41,4.83\n"
        "shifted,Cape,100,ZAR,0,3,-33.92,18.42,\n"
        "dear,Cape,100,ZAR,9000,2,-33.93,18.43,\n"
        "small,Cape,100,ZAR,0,1,-33.94,18.44,\n"
        "far,Cape,100,ZAR,0,2,-34.50,18.45,\n"
    )
    (tmp_path / "blocks.csv").write_text(
        "listing_id,block_id,check_in,check_out\nshifted,b,2027-07-01,2027-07-11\n"
    )
    store = ["--store", str(tmp_path), "--today", "2027-07-01"]
    files = [f"--{name}={tmp_path / name}.csv" for name in ("listings", "blocks")]
    assert main(["build", *files, *store]) == 0
    trip = [*store, "--check-in", "2027-07-10", "--check-out", "2027-07-12", "--flexible-days", "1"]
    trip += ["--max-total", "3000", "--where", "bedrooms>=2", "--area", "-34", "18", "-33", "19"]

    def printed(*words):
        capsys.readouterr()
        assert main(words) == 0
        return capsys.readouterr().out

    text = printed("similar", "anchor", *trip, "--fields", "rating,bedrooms")
    cards = {line.split()[1]: line for line in text.splitlines() if line[:1].isdigit()}
    assert cards.keys() == {"fits", "shifted"}
    assert "2,050.00 ZAR" in cards["fits"] and "4.83" in cards["fits"]
    assert "2027-07-11 to 2027-07-13" in cards["shifted"]
    assert "pass: 1." in printed("similar", "anchor", *trip, "--near=-33.91,18.41,0.5")
    assert "pass: 1." in printed("similar", "anchor", *trip, "--candidate-ids", "fits,dear")
    assert "bedrooms" in printed("explain", "anchor", "small", *trip).splitlines()[0]
    assert main(["similar", "anchor", *store, "--near", "1", "2"]) == 1
    assert "LATITUDE LONGITUDE KM" in capsys.readouterr().err
