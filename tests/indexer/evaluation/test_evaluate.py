"""`coview evaluate` on a simulated marketplace, through a real build."""

import json
from datetime import date

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from coview.cli.main import main
from coview.lab.simulator.files import write_files
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.simulation import Simulation

TODAY = date(2027, 3, 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A store built from the early half of a log. Its listings have only what filters need."""
    folder = tmp_path_factory.mktemp("evaluate")
    settings = SimulationSettings(
        listings=600, sessions=6000, days=60, booking_rate=0.2, world="simple"
    )
    write_files(Simulation(settings, TODAY), folder)
    listings = pq.read_table(folder / "listings.parquet")
    pq.write_table(listings.select(["listing_id", "market"]), folder / "listings.parquet")
    log = pq.read_table(folder / "interactions.parquet")
    days = log["timestamp"].cast("date32")
    log = log.append_column("day", days.cast("string"))
    early = pc.less(days, date(2027, 1, 30))
    for name, part in ("early", log.filter(early)), ("late", log.filter(pc.invert(early))):
        pq.write_table(part, folder / f"{name}.parquet")
        ids = pc.binary_join_element_wise(part["visitor_id"], part["day"], "/")
        untimed = part.select(["listing_id", "kind"]).append_column("session_id", ids)
        pq.write_table(untimed, folder / f"{name}-untimed.parquet")
    files = {"listings": "listings", "blocks": "blocks", "interactions": "early"}
    flags = [f"--{flag}={folder / name}.parquet" for flag, name in files.items()]
    assert main(["build", *flags, f"--store={folder / 'store'}", f"--today={TODAY}"]) == 0
    return folder


@pytest.fixture
def evaluate(folder, capsys):
    def run(log, *flags):
        capsys.readouterr()
        inputs = [f"--store={folder / 'store'}", f"--interactions={folder / log}.parquet"]
        assert main(["evaluate", *inputs, *flags]) == 0
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in flags else " ".join(printed.split())

    return run


def test_a_later_file_judges_the_published_model(evaluate):
    results = evaluate("late", "--json", "--explore-slots=0")
    assert (results["method"], results["targets"]) == ("held-out file", "bookings")
    # Whatever a traveller booked was bookable when they did.
    assert "the target was not eligible at the time" not in results["left_out"]
    overall = results["overall"]
    models = overall["models"]
    for name in "coview", "counting":
        assert models[name]["recall_at_10_interval"][0] > 1.5 * models["random"]["recall_at_10"]
    assert models["popularity"]["top_share"] > models["random"]["top_share"]
    cases = overall["at_10"]["cases"]
    assert sum(group["at_10"]["cases"] for group in results["by_market_size"].values()) == cases
    assert sum(results["by_warmth"][name]["at_10"]["cases"] for name in ("warm", "cold")) == cases


def test_a_log_that_goes_on_is_judged_from_where_the_build_stopped(evaluate):
    results = evaluate("interactions", "--json")
    assert results["method"] == "later sessions"
    assert 2700 < results["test_sessions"] < 3200


def test_with_no_times_a_held_out_file_is_told_from_the_training_log(evaluate):
    held_out = evaluate("late-untimed", "--json", "--targets=views", "--most-cases=300")
    assert (held_out["method"], held_out["targets"]) == ("held-out file", "views")
    assert any("No date filter" in note for note in held_out["notes"])
    assert held_out["left_out"]["not in the sample"] > 1000
    assert evaluate("early-untimed", "--json")["method"] == "retrained"


def test_the_training_log_is_split_and_the_ladder_climbed(evaluate, folder):
    before = sorted((folder / "store").rglob("*"))
    results = evaluate("early", "--json", "--ladder", "--targets=views", "--most-cases=800")
    assert results["method"] == "retrained"
    assert 500 < results["test_sessions"] < 700
    rungs = {rung["name"]: rung for rung in results["ladder"]["rungs"]}
    assert rungs["global negatives"]["market_cosine"] > rungs["market negatives"]["market_cosine"]
    recalls = {name: rung["figures"]["recall_at_10"] for name, rung in rungs.items()}
    assert recalls["diversity"] > 1.5 * recalls["content alone"]
    assert rungs["softmax"]["gain"] == pytest.approx(
        recalls["softmax"] - recalls["booking context"]
    )
    purposes = {purpose["rung"]: purpose for purpose in results["ladder"]["purposes"]}
    assert purposes["hubness, in full"]["before"] == rungs["softmax"]["figures"]["top_share"]
    assert sorted((folder / "store").rglob("*")) == before


def test_the_page_says_what_the_terminal_does(evaluate, tmp_path):
    printed = evaluate("late", f"--html={tmp_path / 'new' / 'report.html'}")
    page = (tmp_path / "new" / "report.html").read_text()
    verdict = printed.partition("held the booked listing in ")[2][:20]
    assert "cases" in verdict
    assert verdict in page
    assert page.count("data:image/svg+xml") >= 4


def test_a_log_with_nothing_to_measure_says_so(folder, tmp_path, capsys):
    listing_id = pq.read_table(folder / "listings.parquet")["listing_id"][0]
    (tmp_path / "log.csv").write_text(f"session_id,listing_id\na,{listing_id}\n")
    assert main(["evaluate", f"--store={folder}/store", f"--interactions={tmp_path}/log.csv"]) == 1
    assert "nothing to measure" in capsys.readouterr().err
