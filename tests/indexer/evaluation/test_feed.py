"""The feed's part of a build, and its protocol, on visitors who each have two planted tastes."""

import csv
import json
import random
from datetime import date, timedelta

import pytest

from coview.cli.main import main
from coview.core.feed.space import MODEL
from coview.core.model.snapshot import Snapshot
from coview.storage.releases import Store

MARKETS, EACH, LEAD_DAYS = 12, 30, 9


def write(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return str(path)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Three visits in four are to the first taste and the last is to the second."""
    folder, rng, log = tmp_path_factory.mktemp("feed"), random.Random(0), []
    for visitor in range(400):
        often, seldom = rng.sample(range(MARKETS), 2)
        for visit, market in enumerate([seldom, often, often, often, seldom]):
            day = date(2027, 1, 1) + timedelta(days=2 * visit)
            stay = {"check_in": day + timedelta(LEAD_DAYS), "check_out": day + timedelta(12)}
            for step, number in enumerate(rng.sample(range(EACH), 3)):
                moment = f"{day}T10:{step:02}:{visitor % 60:02}Z"
                did = {"listing_id": f"{market}-{number}", "kind": ("view", "save", "book")[step]}
                log.append({"visitor_id": visitor, "timestamp": moment} | did | stay)
    homes = [{"listing_id": f"{m}-{n}", "market": m} for m in range(MARKETS) for n in range(EACH)]
    flags = ["--store", str(folder / "store"), "--interactions", write(folder / "log.csv", log)]
    assert not main(["build", "--listings", write(folder / "listings.csv", homes), *flags])
    return flags


def test_a_build_measures_the_space_and_the_lead_time(built):
    store = Store(built[1])
    facts = Snapshot.from_bundle(store.snapshots.read(store.current()[1])).models[MODEL].facts
    assert facts["lead_days"] == LEAD_DAYS
    assert 0 < facts["merge"] < facts["ceiling"]


def test_interests_find_the_second_taste_that_an_average_loses(built, capsys):
    capsys.readouterr()
    assert not main(["evaluate", "--protocol", "feed", "--json", *built])
    results = json.loads(capsys.readouterr().out)
    assert results["method"] == "retrained"
    assert 300 < results["feeds"] <= 410
    ours = results["models"].pop("interests")
    assert results["hit_rate_at_20"] == ours["hit_rate_at_20"]
    assert len(results["models"]) == 5
    for other in results["models"].values():
        assert other["hit_rate_gain_interval"][0] > 0


def test_a_log_with_no_returning_visitor_says_what_it_needs(built, tmp_path, capsys):
    log = write(tmp_path / "log.csv", [{"session_id": n, "listing_id": "0-0"} for n in range(9)])
    assert main(["evaluate", "--protocol", "feed", *built[:2], "--interactions", log])
    assert "no feed to judge" in capsys.readouterr().err
