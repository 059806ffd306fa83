import json
import os
import signal
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from distributed import Client

from coview.cli.main import main
from coview.core.errors import InputError, UnavailableError
from coview.core.model.snapshot import market_starts
from coview.indexer.distributed import counting, reading
from coview.indexer.distributed.preparer import on_cluster
from coview.indexer.inputs.read import read_inputs
from coview.indexer.preparer import LocalPreparer
from coview.indexer.score import coviews
from coview.indexer.score.counting import RECENT
from coview.indexer.score.coviews import count_coviews
from coview.indexer.score.popularity import popularity, recency
from coview.indexer.settings import BuildSettings
from coview.indexer.workers import Workers
from coview.lab.services.process import free_port
from tests.support.dask import DaskCluster
from tests.support.sessions import LISTINGS, MARKET_SIZE, as_lists, planted_sessions

START = datetime(2026, 6, 1, tzinfo=UTC)
FILES = 4


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3_server):
    with DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        for process in [cluster.scheduler, *(cluster.add_worker() for _ in range(2))]:
            process.wait_ready()
        yield cluster


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr(reading, "TASK_BYTES", 80_000)
    monkeypatch.setattr(coviews, "_PARTITION_VIEWS", 5000)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Every session is spread over the files, and one file alone would be too faulty to read."""
    folder = tmp_path_factory.mktemp("files")
    rows = [f"{row:03},market {row // MARKET_SIZE}" for row in range(LISTINGS)]
    (folder / "listings.csv").write_text("\n".join(["listing_id,market", *rows]))
    lines = [
        f"v{number % 700},{row:03},{START + timedelta(minutes=number, seconds=9 * place)},"
        + ("book" if place == 3 and number % 4 == 0 else "view")
        for number, views in enumerate(as_lists(planted_sessions(2000)))
        for place, row in enumerate([*views, number % LISTINGS] if number % 9 == 0 else views)
    ]
    lines += [
        f"v{number},{row:03},{START + timedelta(minutes=number)},shown"
        for number in range(100)
        for row in range(number, number + 5)
    ]
    lines += [f"crawler,{row:03},{START + timedelta(seconds=row)},view" for row in range(150)]
    for number in range(FILES):
        own = lines[number::FILES] + ["v1,001,never,view"] * 50 * (number == 2)
        text = "\n".join(["visitor_id,listing_id,timestamp,kind", *own])
        (folder / f"log-{number}.csv").write_text(text)
    return {"listings": str(folder / "listings.csv"), "interactions": str(folder / "log-*.csv")}


def prepare(site):
    with read_inputs(site.read_here) as inputs:
        return site.prepare(inputs), market_starts(inputs.export.listings)


def pairs_of(sessions, starts, workers=None):
    return count_coviews(sessions, recency(sessions), starts, workers or Workers())


@pytest.fixture(scope="module")
def local(files):
    return prepare(LocalPreparer(BuildSettings(store="unused", **files), lambda _: None))[0]


@pytest.fixture
def dask(cluster, files):
    def dask(**settings):
        settings = files | {"scheduler": cluster.address} | settings
        return on_cluster(BuildSettings(store="unused", **settings), lambda _: None)

    return dask


def test_a_build_on_dask_publishes_the_model_of_a_local_build(cluster, files, tmp_path, capsys):
    def build(store, *flags):
        flags = [*flags, *(f"--{name}={path}" for name, path in files.items())]
        assert main(["build", *flags, f"--store={store}", "--threads=1", "--json"]) == 0
        built = json.loads(capsys.readouterr().out)
        return {key: built[key] for key in ("identity", "inputs", "preparation", "metrics")}

    here = build(tmp_path / "here")
    assert build(tmp_path / "there", "--scheduler", cluster.address) == here
    assert here["preparation"]["crawler_sessions"] == 1


def test_past_the_sample_size_counts_still_come_from_every_session(dask, local, s3_url, s3_server):
    with dask(sample_views=2000, shared_scratch=s3_url) as site:
        (sample, pages, counts, _, count), starts = prepare(site)
        early = sample[: len(sample) // 2]
        found = count(sample), count(early)
        assert s3_server.files().find(s3_url)
    assert not [path for path in s3_server.files().find(s3_url) if "/coview-" in path]

    whole = local.sessions
    assert len(pages) == 100
    np.testing.assert_equal(vars(pages), vars(local.pages))
    assert 1600 < len(sample.rows) < 2400
    assert counts["sessions_outside_sample"] == len(whole) - len(sample)
    np.testing.assert_equal(vars(sample), vars(whole[np.isin(whole.visitors, sample.visitors)]))
    for (seen, popular, pairs), sessions in zip(
        found, (whole, whole[whole.times < early.times[-1]]), strict=True
    ):
        expected = pairs_of(sessions, starts)
        np.testing.assert_equal(seen, sessions.tally(LISTINGS))
        np.testing.assert_equal(pairs.starts, expected.starts)
        np.testing.assert_allclose(popular, popularity(sessions, seen, starts), atol=0.25)
        ours, theirs = (np.sort(x.counts.astype(float), axis=0) for x in (pairs, expected))
        np.testing.assert_allclose(ours[:, RECENT], theirs[:, RECENT], atol=0.1)
        np.testing.assert_allclose(*(np.delete(x, RECENT, 1) for x in (ours, theirs)), atol=0.01)


def test_a_market_too_busy_for_a_worker_is_counted_on_a_sample(dask, local, monkeypatch):
    monkeypatch.setattr(counting, "MAX_GROUP_VIEWS", 1000)
    with dask(sample_views=4000) as site:
        (sample, *_, count), starts = prepare(site)
        seen, _, pairs = count(sample)
    assert seen.sum() == pytest.approx(local.sessions.tally(LISTINGS).sum(), rel=0.2)
    assert pairs.counts.sum(dtype=float) < 0.8 * pairs_of(local.sessions, starts).counts.sum(
        dtype=float
    )


def test_a_fault_in_a_file_that_a_worker_reads_is_the_users_usual_error(dask, tmp_path):
    (tmp_path / "log.csv").write_text("listing_id,colour\n001,red\n")
    with (
        pytest.raises(InputError, match=r"(?s)log\.csv.*session_id"),
        dask(interactions=tmp_path / "log.csv") as site,
    ):
        prepare(site)


def test_workers_run_a_transform_but_no_query(dask, tmp_path):
    (tmp_path / "1.csv").write_text("who,home\n" + "a,001\na,002\n" * 7000)
    (tmp_path / "2.csv").touch()
    transforms = {"interactions": "select who as session_id, home as listing_id from input"}
    with dask(interactions=tmp_path, transforms=transforms) as site:
        assert prepare(site)[0].sessions.rows.tolist() == [1, 2] * 7000
    queried = dask(database="sqlite:///shop.db", queries={"interactions": "select 1"})
    with pytest.raises(InputError, match="workers read the log from files"), queried:
        pass


def test_a_scratch_that_workers_cannot_see_is_refused_before_any_work(dask):
    with pytest.raises(InputError, match="--shared-scratch"), dask(shared_scratch="memory://here"):
        pass


def test_a_dead_or_misspelt_scheduler_is_named_and_nothing_is_published(files, tmp_path, capsys):
    for address in f"tcp://127.0.0.1:{free_port()}", "htp://127.0.0.1":
        flags = ["--listings", files["listings"], "--store", str(tmp_path), "--scheduler", address]
        assert main(["build", *flags, "--scheduler-seconds", "0.2"]) == 1
        assert f"no Dask scheduler answers at {address}" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def die_at_next_upload():
    from coview.indexer.distributed.scratch import Scratch

    upload = Scratch.upload

    def upload_some(self, files):
        upload(self, files[:1])
        os.kill(os.getpid(), signal.SIGKILL)

    Scratch.upload = upload_some


def test_a_worker_killed_while_it_writes_changes_no_session_or_count(cluster, dask, local):
    with Client(cluster.address, set_as_default=False) as client:
        doomed = next(iter(client.nthreads()))
        # By value, since the worker cannot import this module.
        die_at_next_upload.__module__ = "__main__"
        client.run(die_at_next_upload, workers=[doomed])
    with dask() as site:
        prepared, starts = prepare(site)
        pairs = pairs_of(prepared.sessions, starts, site.workers)

    assert sum(worker.running for worker in cluster.workers) == 1
    np.testing.assert_equal(vars(prepared.sessions), vars(local.sessions))
    np.testing.assert_equal(pairs, pairs_of(local.sessions, starts))
    assert (prepared.counts, prepared.report) == (local.counts, local.report)


def test_a_cluster_with_no_workers_and_one_that_stops_are_both_explained(cluster, dask):
    with pytest.raises(UnavailableError, match="stopped"), dask(scheduler_seconds=2) as site:
        for worker in cluster.workers:
            worker.kill()
        with pytest.raises(UnavailableError, match="no workers"), dask(scheduler_seconds=1):
            pass
        cluster.scheduler.kill()
        prepare(site)
