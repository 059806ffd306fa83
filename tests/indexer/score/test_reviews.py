import numpy as np
import pytest

from coview.cli.main import main
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import InputSettings
from coview.indexer.score.reviews import review_terms


@pytest.fixture
def files(tmp_path):
    def files(**tables):
        for name, lines in tables.items():
            (tmp_path / f"{name}.csv").write_text("\n".join(lines))
        return {name: str(tmp_path / f"{name}.csv") for name in tables}

    return files


def terms_of(files):
    with read_inputs(InputSettings(**files)) as inputs:
        listings = inputs.export.listings
        terms = review_terms(listings, inputs.reviews)
    return dict(zip(listings["listing_id"].to_pylist(), terms, strict=True))


def test_reviews_count_by_their_age_within_their_market(files):
    listings = ["listing_id,market,review_count", "new,A,1", "old,A,1", "none,A,9", "b,B,", "c,C,3"]
    reviews = ["listing_id,date", "new,2026-06-30", "old,2026-01-01", "b,2019-01-01"]
    terms = terms_of(files(listings=listings, reviews=reviews))
    recent = {name: 0.3 * np.expm1(own[0]) for name, own in terms.items()}
    assert recent == pytest.approx({"new": 1, "old": 0.5, "none": 0, "b": 1, "c": 0.6}, abs=1e-5)


def test_a_poor_rating_is_shrunk_by_its_count_and_judged_within_its_market(files):
    rows = ["once,A,3,1", "often,A,3,50", "blank,A,,0", "zero,A,0,1", "fair,B,60,50"]
    rows += [f"a{n},A,4.8,20" for n in range(30)] + [f"b{n},B,60,20" for n in range(30)]
    terms = terms_of(files(listings=["listing_id,market,rating,review_count", *rows]))
    assert terms["often"][1] == pytest.approx(50 / 53 * (1 - 3 / 4.72), abs=0.005)
    assert terms["once"][1] == pytest.approx(1 / 4 * (1 - 3 / 4.72), abs=0.005)
    assert [terms[x][1] for x in ("blank", "zero", "fair", "a0")] == pytest.approx([0] * 4)


def test_with_no_log_reviews_order_homes_that_are_otherwise_alike(files, tmp_path, capsys):
    listings = ["listing_id,market,price"]
    listings += [f"{x},A,100" for x in ("anchor", "loved", "unknown", "hated")]
    listings += [f"other{n},A,{300 + 20 * n}" for n in range(20)]
    reviews = ["listing_id,date,score", *["loved,2026-01-01,5", "hated,2026-01-01,1"] * 9]
    tables = [f"--{name}={x}" for name, x in files(listings=listings, reviews=reviews).items()]
    assert not main(["build", *tables, f"--store={tmp_path / 'store'}"])
    capsys.readouterr()
    assert not main(["similar", "anchor", f"--store={tmp_path / 'store'}", "--count=3"])
    printed = capsys.readouterr().out
    assert printed.index("loved") < printed.index("unknown") < printed.index("hated")
