import json

import pytest

from coview.cli.main import main
from tests.support.catalogue import TODAY, export_of, homes, snapshot_of, store_of


@pytest.fixture
def store(tmp_path):
    """Four snapshots, served one after another."""
    export = export_of(homes(5))
    store = store_of(tmp_path, export)
    for seed in 1, 2, 3:
        store.snapshots.point_to(store.snapshots.write(snapshot_of(export, seed=seed).to_bundle()))
    return store


@pytest.fixture
def coview(store, capsys):
    def coview(*words):
        failed = main([*words, "--store", store.url, "--today", str(TODAY), "--json"])
        said = capsys.readouterr()
        return said.err if failed else json.loads(said.out)

    return coview


def test_rollback_and_promote_change_the_snapshot_and_not_the_export(store, coview):
    versions, export = store.snapshots.versions(), store.exports.current()
    assert coview("snapshots", "rollback") == {"current": versions[2], "previous": versions[3]}
    assert versions[2] in coview("similar", "0").values()
    states = [each["state"] for each in coview("snapshots", "list")["snapshots"]]
    assert states == ["served before", "rollback target", "current", "rolled back"]
    assert coview("snapshots", "promote", versions[0])["current"] == versions[0]
    assert coview("snapshots", "promote")["current"] == versions[3]
    assert store.current() == (export, versions[3])


def test_a_damaged_or_unknown_snapshot_is_not_promoted(store, coview):
    oldest, *_, newest = store.snapshots.versions()
    store.snapshots.place.write(f"{oldest}/vectors.npy", b"")
    assert "checksum" in coview("snapshots", "promote", oldest)
    assert "no version 'latest'" in coview("snapshots", "promote", "latest")
    assert "use `promote" in coview("snapshots", "rollback", oldest)
    assert store.snapshots.current() == newest


def test_prune_keeps_one_to_roll_back_to(store, coview):
    versions = store.snapshots.versions()
    assert coview("snapshots", "prune", "--dry-run")["snapshots"] == versions[:1]
    arms = json.dumps([{"name": "old", "share": 0.5, "snapshot": versions[0]}])
    assert coview("snapshots", "prune", "--experiment", "e", "--arms", arms)["snapshots"] == []
    assert coview("snapshots", "prune", "--keep", "1") == {"snapshots": versions[:2], "exports": []}
    assert coview("snapshots", "rollback")["current"] == versions[2]
    assert "no earlier release" in coview("snapshots", "rollback")


def test_the_list_is_a_table(store, capsys):
    assert main(["snapshots", "list", "--store", store.url]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert any(store.snapshots.current() in line and "current" in line for line in lines)
