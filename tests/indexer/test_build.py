import json
import shlex
import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from coview.cli.main import main
from coview.core.model.session.features import HISTORY, F
from coview.core.model.session.model import SessionModels
from coview.core.model.session.trees import Forest
from coview.indexer import build as building
from coview.indexer.stages.selection import SelectedStages
from coview.indexer.training import train
from coview.storage.releases import Store
from tests.support.sessions import LISTINGS, MARKET_SIZE, as_lists, planted_sessions, scrambled

START = datetime(2026, 6, 1, tzinfo=UTC)
SESSIONS = planted_sessions(2600)
OLDER, NEWER = as_lists(SESSIONS[:2000]), as_lists(SESSIONS[2000:])

timed_or_not = pytest.mark.parametrize("timed", [True, False])


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "my store")


@pytest.fixture
def build(tmp_path, store, capsys):
    listings, log = tmp_path / "listings.csv", tmp_path / "log.csv"
    rows = [f"{row},market {row // MARKET_SIZE}" for row in range(LISTINGS)]
    listings.write_text("\n".join(["listing_id,market", *rows]))

    def build(sessions, *flags, timed=False, status=0, as_json=True):
        lines = [
            f"s{number},{row}" + timed * f",{START + timedelta(minutes=number, seconds=9 * place)}"
            for number, views in enumerate(sessions)
            for place, row in enumerate(views)
        ]
        log.write_text("\n".join(["session_id,listing_id" + timed * ",timestamp", *lines]))
        flags = [*flags, "--listings", str(listings), "--store", store.url, "--epochs", "4"]
        flags += ["--threads", "1", "--no-query-tower"] + ["--interactions", str(log)] * bool(
            sessions
        )
        assert main(["build", *flags, *["--json"] * as_json]) == status
        printed = capsys.readouterr().out
        return json.loads(printed) if as_json else printed

    return build


@pytest.fixture(scope="module")
def first_builds():
    return {}


@pytest.fixture
def serve_older(build, store, first_builds, tmp_path_factory):
    """Fills the store with a build of the older sessions, which is made once and then copied."""

    def serve(timed=False):
        if timed not in first_builds:
            first_builds[timed] = build(OLDER, timed=timed), tmp_path_factory.mktemp("older")
            shutil.copytree(store.local, first_builds[timed][1], dirs_exist_ok=True)
        built, folder = first_builds[timed]
        shutil.copytree(folder, store.local, dirs_exist_ok=True)
        return built

    return serve


def test_a_build_says_what_it_learned_and_its_next_command_works(build, capsys):
    printed = build(OLDER, as_json=False)
    assert "Learned from 2,000 sessions" in printed
    assert "Gate: not measured" in printed

    similar = next(line for line in printed.splitlines() if "coview similar" in line)
    assert main([*shlex.split(similar)[1:], "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["listings"]) == 10


def test_with_no_interactions_a_build_learns_from_attributes(build, store):
    built = build([])
    assert built["training"]["sessions"] == 0
    assert store.current() == (built["export_version"], built["snapshot_version"])


@timed_or_not
def test_the_gate_refuses_a_model_of_shuffled_sessions_but_not_its_export(
    build, serve_older, store, timed
):
    first = serve_older(timed)
    shuffled = as_lists(scrambled(SESSIONS[:2080])) + NEWER[80:]
    second = build(shuffled, timed=timed, status=1)

    assert (second["gate"]["outcome"], second["snapshot_version"]) == ("refused", None)
    assert store.current() == (second["export_version"], first["snapshot_version"])
    assert second["export_version"] != first["export_version"]

    forced = build(shuffled, "--force", timed=timed)
    assert forced["gate"]["outcome"] == "refused"
    assert store.snapshots.current() == forced["snapshot_version"]


@timed_or_not
def test_the_gate_refuses_a_log_that_is_shuffled_to_its_end(build, serve_older, timed):
    serve_older(timed)
    assert (
        build(as_lists(scrambled(SESSIONS)), timed=timed, status=1)["gate"]["outcome"] == "refused"
    )


def test_the_gate_refuses_a_log_whose_sessions_never_stay_in_a_market(build, serve_older):
    serve_older()
    pairs = np.random.default_rng(0).integers(MARKET_SIZE, size=(2000, 2)) + np.array(
        [0, MARKET_SIZE]
    )
    assert build(pairs.tolist(), status=1)["gate"]["outcome"] == "refused"


def test_the_gate_refuses_a_worse_recipe_on_the_newest_sessions_alone(build, serve_older):
    serve_older()
    worse = build(NEWER + NEWER[:300], "--objective", "none", "--no-coviews", status=1)
    assert "newer than the training of both" in worse["gate"]["reason"]


@timed_or_not
@pytest.mark.parametrize("newer", [200, 600])
def test_the_gate_passes_a_rebuild_and_tests_it_only_on_newer_sessions(
    build, serve_older, timed, newer
):
    serve_older(timed)
    gate = build(OLDER + NEWER[:newer], timed=timed)["gate"]

    assert gate["outcome"] == "passed"
    assert 100 <= gate["cases"] <= sum(len(views) - 1 for views in NEWER[1:newer:4])


@timed_or_not
def test_with_too_few_newer_sessions_the_gate_publishes_unmeasured(
    build, serve_older, store, timed
):
    serve_older(timed)
    second = build(OLDER + NEWER[:10], timed=timed)

    assert second["gate"]["outcome"] == "not measured"
    assert store.snapshots.current() == second["snapshot_version"]


@pytest.mark.parametrize(
    "log",
    [[], NEWER[:40], [[row] for views in OLDER for row in views]],
    ids=["none", "one day", "an id for each view"],
)
def test_the_gate_refuses_a_model_of_a_sliver_of_the_log(build, serve_older, store, log):
    first = serve_older()
    assert "under a fifth of the served one's" in build(log, status=1)["gate"]["reason"]
    assert store.snapshots.current() == first["snapshot_version"]


def broken(model):
    """With trees that add noise to every score."""
    forest, random = Forest.blank(20), np.random.default_rng(0)
    forest.features[:, 0], forest.lefts[:, 0] = F.QUERY_COSINE, 1
    forest.thresholds[:, 0] = np.linspace(-1, 1, 20)
    forest.leaves[:, 0] = 1 + random.random(20)
    return model._replace(forest=forest, history=np.zeros((LISTINGS, len(HISTORY)), np.int8))


def test_the_gate_refuses_sound_vectors_with_a_broken_ranker(
    build, serve_older, store, monkeypatch
):
    def select_broken(*arguments, real=train.select_stages):
        return SelectedStages(SessionModels(broken(real(*arguments).models.listing_page)))

    first = serve_older()
    monkeypatch.setattr(train, "select_stages", select_broken)
    gate = build(OLDER + NEWER, status=1)["gate"]
    assert (gate["outcome"], store.snapshots.current()) == ("refused", first["snapshot_version"])
    assert gate["new_hit_rate"] < 0.7 < gate["served_hit_rate"]


def test_the_gate_tries_the_finished_snapshot_even_with_none_served(build, store, monkeypatch):
    def carry_broken(selected, *_):
        return SessionModels(broken(selected.models.listing_page))

    monkeypatch.setattr(SelectedStages, "carried_over", carry_broken)
    built = build(as_lists(planted_sessions(3000)), "--no-ranker", status=1)
    assert "against its rehearsal's" in built["gate"]["reason"]
    assert store.snapshots.current() is None


def test_a_sliver_of_a_log_is_published_if_it_measures_no_worse(build):
    build(as_lists(planted_sessions(4600, seed=1)), "--objective", "none", "--no-coviews")
    assert build(NEWER + OLDER[:300])["gate"]["outcome"] == "passed"


def test_an_export_with_an_earlier_cut_is_not_published_but_the_snapshot_is(build, store):
    first = build([], "--as-of", "2026-06-02T00:00:00Z")
    assert "export was not published" in build([], "--as-of", "2026-06-01T00:00:00Z", as_json=False)
    assert store.exports.current() == first["export_version"]
    assert store.snapshots.current() != first["snapshot_version"]


@pytest.mark.parametrize("step", [(building, "learn"), (Store, "publish_export")])
def test_an_interrupted_build_leaves_the_store_as_it_was(build, store, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    build([])
    before = store.current()
    monkeypatch.setattr(*step, interrupt)
    build(OLDER, status=130, as_json=False)
    assert store.current() == before


def test_a_large_build_leaves_its_join_ready_for_a_server(build, store, monkeypatch):
    monkeypatch.setattr(building, "_SLOW_JOIN", LISTINGS - 1)
    build([])
    monkeypatch.setattr("coview.storage.indexes.join", None)
    assert main(["similar", "0", "--store", store.url]) == 0


def test_a_damaged_snapshot_does_not_stand_in_the_way_of_a_new_one(build, store):
    damaged = store.snapshots.folder / build([])["snapshot_version"]
    next(damaged.glob("vectors*")).write_bytes(b"rubbish")
    assert build(OLDER)["snapshot_version"] == store.snapshots.current()
