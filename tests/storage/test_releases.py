import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from coview.core.errors import CorruptReleaseError, InputError, NotFoundError, UnavailableError
from coview.core.parts import Bundle
from coview.storage import releases
from coview.storage.locations import RemotePlace
from coview.storage.releases import Store

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def bundle(number, **facts):
    parts = {"values": np.full(1000, number), "names": pa.table({"name": [str(number)]})}
    return Bundle(parts, {"number": number, **facts})


def export(hours):
    as_of = None if hours is None else NOON + timedelta(hours=hours)
    now = datetime.now(UTC)
    stored = bundle(hours or 0, as_of=as_of and as_of.isoformat(), read_at=now.isoformat())
    return SimpleNamespace(as_of=as_of, read_at=now, to_bundle=lambda: stored)


def publish(shelf, count):
    versions = [shelf.write(bundle(number)) for number in range(count)]
    for version in versions:
        shelf.point_to(version)
    return versions


def test_another_process_reads_what_was_published(any_url):
    reader = pickle.loads(pickle.dumps(Store(any_url)))
    with pytest.raises(NotFoundError, match="coview build"):
        reader.current()
    for _ in range(2):
        versions = publish(Store(any_url).snapshots, 2)
        assert reader.snapshots.current() == versions[-1] == reader.snapshots.versions()[-1]
    parts, facts = reader.snapshots.read(versions[-1])
    assert (parts["values"] == 1).all() and parts["names"]["name"].to_pylist() == ["1"]
    assert facts == {"number": 1}


def test_a_damaged_or_half_written_release_is_refused(any_url):
    shelf = Store(any_url).snapshots
    damaged, unfinished = shelf.write(bundle(1)), shelf.write(bundle(2))
    intact = shelf.place.read(f"{damaged}/values.npy")
    shelf.place.write(f"{damaged}/values.npy", intact[:-1] + b"x")
    shelf.place.remove(f"{unfinished}/manifest.json")
    with pytest.raises(CorruptReleaseError, match="checksum"):
        shelf.read(damaged)
    with pytest.raises(CorruptReleaseError, match="incomplete"):
        shelf.point_to(unfinished)
    with pytest.raises(NotFoundError):
        shelf.point_to("../exports")
    shelf.place.write(f"{damaged}/values.npy", intact)
    assert shelf.read(damaged).facts == {"number": 1}


def test_racing_indexers_lose_no_move_and_never_move_the_cut_back(any_url):
    def indexer(hours):
        store = Store(any_url)
        store.publish_export(export(hours))
        version = store.snapshots.write(bundle(hours))
        store.snapshots.point_to(version)
        return version

    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(indexer, [3, 7, 1, 6, 0, 5, 2, 4]))
    store = Store(any_url)
    at = store.snapshots.position()
    assert sorted([*at.earlier, at.version]) == sorted(versions)
    at = store.exports.position()
    cuts = [store.exports.read(version).facts["number"] for version in (*at.earlier, at.version)]
    assert cuts == sorted(cuts) and cuts[-1] == 7
    assert len(store.exports.versions()) == len(cuts)
    assert store.publish_export(export(None)) is None


def test_of_two_exports_with_no_as_of_the_one_that_was_read_later_stays(tmp_path):
    store, slow, quick = Store(tmp_path), export(None), export(None)
    assert store.publish_export(quick)
    assert store.publish_export(slow) is None


def test_an_export_overtaken_while_it_is_written_is_withdrawn(any_url):
    slow = export(1)
    stored = slow.to_bundle()
    slow.to_bundle = lambda: Store(any_url).publish_export(export(2)) and stored
    store = Store(any_url)
    assert store.publish_export(slow) is None
    assert [store.exports.facts(each)["number"] for each in store.exports.versions()] == [2]


def test_rollbacks_walk_back_and_stop_at_a_damaged_release(tmp_path):
    shelf = Store(tmp_path).snapshots
    versions = publish(shelf, 4)
    assert [shelf.roll_back(), shelf.roll_back()] == [versions[2], versions[1]]
    shelf.place.write(f"{versions[0]}/values.npy", b"")
    with pytest.raises(CorruptReleaseError):
        shelf.roll_back()
    assert shelf.current() == versions[1]


def test_prune_spares_the_current_its_rollback_and_the_unpublished(any_url, monkeypatch):
    shelf = Store(any_url).snapshots
    versions = publish(shelf, 4)
    shelf.roll_back()
    unpublished = shelf.write(bundle(9))
    assert shelf.prune(keep=1) == [versions[0], versions[3]]
    assert shelf.versions() == [versions[1], versions[2], unpublished]
    assert shelf.roll_back() == versions[1]
    monkeypatch.setattr(releases, "UNPUBLISHED_GRACE", timedelta(minutes=-1))
    assert shelf.prune(keep=1) == [versions[2], unpublished]


def test_a_release_that_a_prune_has_claimed_cannot_be_promoted(tmp_path, monkeypatch):
    shelf = Store(tmp_path).snapshots
    oldest = publish(shelf, 3)[0]
    monkeypatch.setattr(shelf.place, "remove", lambda version: None)
    assert shelf.prune(keep=2) == [oldest]
    with pytest.raises(NotFoundError, match="pruned"):
        shelf.point_to(oldest)


def test_a_newer_pointer_is_refused(tmp_path):
    shelf = Store(tmp_path).snapshots
    (shelf.place / "pointer").write("00000001.json", json.dumps({"format": 2}).encode())
    with pytest.raises(CorruptReleaseError, match="Upgrade coview"):
        shelf.current()


def test_storage_that_ignores_conditional_writes_is_refused(s3_url, monkeypatch):
    shelf = Store(s3_url).snapshots
    monkeypatch.setattr(RemotePlace, "create", lambda *file: RemotePlace.write(*file) or True)
    with pytest.raises(InputError, match="conditional writes"):
        shelf.point_to(shelf.write(bundle(1)))


def test_wrong_credentials_do_not_look_like_an_empty_store(s3_url, monkeypatch):
    import s3fs

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    s3fs.S3FileSystem.clear_instance_cache()
    try:
        with pytest.raises(UnavailableError, match="cannot use s3://"):
            Store(s3_url).current()
    finally:
        s3fs.S3FileSystem.clear_instance_cache()
