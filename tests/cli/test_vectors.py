import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from coview.cli.main import main
from tests.support.catalogue import export_of, home, snapshot_of, store_of

EXPORT = export_of([home("007"), home("9007199254740993"), home("b", "Porto")])


@pytest.fixture
def store(tmp_path):
    return store_of(tmp_path / "store", EXPORT)


def write(store, out, *flags):
    return main(["vectors", "--store", store.url, "--out", str(out), *flags])


def test_writes_ids_vectors_and_the_models_identity(store, tmp_path, capsys):
    out, snapshot = tmp_path / "new" / "vectors.parquet", snapshot_of(EXPORT)
    assert not write(store, out, "--json")
    table = pq.read_table(out)
    assert table["listing_id"].to_pylist() == ["007", "9007199254740993", "b"]
    np.testing.assert_allclose(table["vector"].to_pylist(), snapshot.vectors, atol=1e-3)
    assert table["model"].to_pylist() == [snapshot.identity] * 3
    assert json.loads(capsys.readouterr().out)["snapshot_version"] == store.current()[1]


def test_another_snapshot_replaces_the_file_under_another_identity(store, tmp_path):
    out, other = tmp_path / "vectors.parquet", snapshot_of(EXPORT, seed=1)
    assert not write(store, out)
    assert not write(store, out, "--snapshot", store.snapshots.write(other.to_bundle()))
    assert pq.read_table(out)["model"][0].as_py() == other.identity != snapshot_of(EXPORT).identity


def test_a_file_of_something_else_is_not_overwritten(store, tmp_path, capsys):
    out = tmp_path / "listings.parquet"
    pq.write_table(EXPORT.listings, out)
    assert write(store, out)
    assert "is not a file of vectors" in capsys.readouterr().err
    assert pq.read_table(out).column_names == EXPORT.listings.column_names
