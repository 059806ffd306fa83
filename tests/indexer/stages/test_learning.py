import json
import sys

import numpy as np
import pytest

from coview.cli.main import main
from coview.core.days import Clock
from coview.core.index.index import Index
from coview.core.model.session.model import SessionModels
from coview.core.model.snapshot import Snapshot
from coview.core.model.trips import Trips
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.indexer.score.terms import TrainingJob
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.settings import TrainingSettings
from coview.indexer.stages.index import TrainingIndex
from coview.indexer.stages.selection import select_stages
from coview.indexer.stages.trips import learn_trips, trips_of
from coview.indexer.training.train import train
from tests.support.catalogue import TODAY, ids_of, request, snapshot_of, store_of
from tests.support.sessions import (
    CIRCLE,
    CIRCLES,
    LISTINGS,
    MARKET_SIZE,
    planted_export,
    planted_sessions,
    scrambled,
)

SETTINGS = TrainingSettings(threads=1)
EXPORT = planted_export()
MEMBERS = np.argsort(CIRCLES).reshape(-1, CIRCLE)


def loyal_sessions(count, seed=0):
    """Travellers stray, come back to the circle that they began in, and reopen one stray."""
    random, views = np.random.default_rng(seed), []
    for circle in random.integers(len(MEMBERS), size=count):
        first, *others = random.permutation(MEMBERS[circle])[:3]
        strays = first // MARKET_SIZE * MARKET_SIZE + random.permutation(MARKET_SIZE)[:3]
        views.append([first, strays[0], others[0], *strays[1:], others[1], strays[1]])
    return Sessions.of(views)


@pytest.fixture(scope="module")
def snapshot():
    return Snapshot.from_bundle(train(EXPORT, loyal_sessions(4000), SETTINGS).to_bundle())


def test_each_stage_is_kept_where_it_wins(snapshot):
    stages = snapshot.facts["session"]
    assert {name: stage["kept"] for name, stage in stages.items()} == dict.fromkeys(
        ("recent_views", "query_tower", "ranker"), True
    )
    model, index = (
        SessionModels.kept_in(snapshot).listing_page,
        TrainingIndex(EXPORT.listings, snapshot),
    )
    assert model.tower.turn.any()
    assert len(model.forest.leaves)
    cases = Cases.every_prefix(loyal_sessions(200, seed=1), index.places)
    endings = cases.where(cases.lasts - cases.firsts == 4).within_markets(index.starts)
    assert (index.ranks(model, endings) <= 10).mean() > 0.6
    assert (index.ranks(model, endings.from_anchor_alone()) <= 10).mean() < 0.3


def test_no_tower_or_ranker_is_kept_where_nothing_can_be_learned():
    noise, job = scrambled(planted_sessions(3000)), TrainingJob(EXPORT.listings, SETTINGS)
    selected = select_stages(job, noise, 1500, snapshot_of(EXPORT))
    assert [selected.stages[name]["kept"] for name in ("query_tower", "ranker")] == [False] * 2


@pytest.mark.parametrize("count", [0, 20, 300])
def test_a_few_sessions_or_none_are_enough_to_use_the_session(count):
    index = Index.of(EXPORT, train(EXPORT, planted_sessions(count), SETTINGS), Clock(TODAY))
    recommender, (anchor, *_), (viewed, *_) = Recommender(StripSettings()), *MEMBERS[:2]

    def shown(*recent):
        asked = request(f"{anchor:03}", recent_listing_ids=recent, session_id="s")
        return ids_of(recommender.strip(index, asked).response)

    assert shown(f"{viewed:03}") != shown()


def test_a_machine_that_cannot_load_lightgbm_still_builds(snapshot, monkeypatch):
    class NoOpenMP:
        def find_spec(self, name, *_):
            if name == "coview.indexer.stages.ranker":
                raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.delitem(sys.modules, "coview.indexer.stages.ranker")
    monkeypatch.setattr(sys, "meta_path", [NoOpenMP(), *sys.meta_path])
    job = TrainingJob(EXPORT.listings, TrainingSettings(query_tower=False))
    selected = select_stages(job, loyal_sessions(1000, seed=2), 500, snapshot)
    assert list(selected.stages) == ["recent_views", "ranker"]
    assert "Install libgomp1" in selected.stages["ranker"]["fault"]


def test_the_sold_out_page_learns_what_is_booked():
    """Travellers browse at random, and go back to book the first home that they saw."""
    views = np.random.default_rng(0).random((2500, MARKET_SIZE)).argsort()[:, :5]
    browsing = Sessions.of(np.hstack([views, views[:, :1]]), booked=views[:, 0])
    job = TrainingJob(EXPORT.listings, TrainingSettings(query_tower=False, ranker=False))
    selected = select_stages(job, browsing, 1000, snapshot_of(EXPORT))
    assert selected.stages["sold_out"]["hit_rate_at_10"] > 0.95


def test_next_item_counts_every_prefix_and_allows_repeats(snapshot, tmp_path, capsys):
    store_of(tmp_path / "store", EXPORT, snapshot)
    test = loyal_sessions(150, seed=3)
    rows = [f"{session},{row:03}" for session, row in zip(test.owners, test.rows, strict=True)]
    (tmp_path / "test.csv").write_text("\n".join(["session_id,listing_id", *rows, rows[-1]]))
    flags = ["--store", str(tmp_path / "store"), "--interactions", str(tmp_path / "test.csv")]
    assert not main(["evaluate", *flags, "--protocol", "next-item", "--json"])
    results = json.loads(capsys.readouterr().out)
    assert results["cases"] == len(rows) + 1 - 150
    models = results["models"]
    assert 1 > results["hit_rate_at_20"] > models["coview, last view alone"]["hit_rate_at_20"] + 0.1
    assert results["hit_rate_at_20"] > results["mrr_at_20"] > models["popularity"]["mrr_at_20"]
    assert not main(["evaluate", *flags, "--protocol", "next-item"])
    assert f"hit_rate_at_20 is {results['hit_rate_at_20']:.4f}" in capsys.readouterr().out


def test_a_trip_is_a_run_of_sessions_in_one_market_up_to_a_booking():
    sessions = Sessions.of(
        [[1], [200], [2, 3], [4], [130], [5]],
        visitors=[7, 8, 7, 7, 7, 0],
        booked=[-1, -1, 3, -1, -1, -1],
    )
    trips = trips_of(sessions, np.arange(LISTINGS) // MARKET_SIZE)
    assert [trips.views(x).tolist() for x in range(len(trips))] == [[2, 3], [4], [130], [200]]


def test_the_table_of_trips_ties_circles_across_markets(snapshot):
    """Each visitor goes from a circle of the first market to the matching one of the third."""
    random = np.random.default_rng(0)
    circles = (random.integers(15, size=1500)[:, None] + [0, 30]).ravel()
    visitors = random.integers(1, 2**64, 1500, np.uint64).repeat(2)
    sessions = Sessions.of([random.permutation(MEMBERS[x])[:3] for x in circles], visitors=visitors)
    job, index = TrainingJob(EXPORT.listings, SETTINGS), TrainingIndex(EXPORT.listings, snapshot)
    trips = Trips.kept_in(
        snapshot_of(EXPORT, models={"trips": learn_trips(job, sessions, index).to_bundle()})
    )
    assert trips.moves.tolist() == [[0, 2, 1500]]
    assert trips.onward.taste > 2
    table = trips.tastes.table[trips.tastes.places].astype(float)
    nearest = 2 * MARKET_SIZE + (table[:MARKET_SIZE] @ table[2 * MARKET_SIZE :].T).argmax(axis=1)
    assert (CIRCLES[nearest] == CIRCLES[:MARKET_SIZE] + 30).mean() > 0.9


def test_with_no_visitor_ids_only_the_markets_of_one_session_are_tied(snapshot):
    sessions = Sessions.of([[1, 130, 2, 131], [3, 140]])
    trips = learn_trips(
        TrainingJob(EXPORT.listings, SETTINGS), sessions, TrainingIndex(EXPORT.listings, snapshot)
    )
    assert trips.spills.tolist() == [[0, 1, 2], [1, 0, 1]]
    assert not len(trips.moves)
