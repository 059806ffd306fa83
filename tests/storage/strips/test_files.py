from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pyarrow.dataset
import pytest

from coview.core.errors import CorruptReleaseError
from coview.storage import erasures
from coview.storage.strips import files as module
from coview.storage.strips.files import Batch, StripFiles
from coview.storage.strips.settings import StripFileSettings
from tests.support.strips import logged, strips_of


def files_at(url, **settings):
    return StripFiles(StripFileSettings(store=str(url), **settings))


def days_ago(days):
    return {"served_at": datetime.now(UTC) - timedelta(days=days)}


def test_strips_are_filed_by_day_and_expire(any_url):
    files = files_at(any_url, strip_retention_days=3)
    files.write(strips_of(*({"anchor_id": str(days)} | days_ago(days) for days in (0, 2, 5))))
    assert len([name for name in files.place.names() if name.startswith("day=")]) == 3
    files.expire()
    assert logged(files.place, "anchor_id") == ["2", "0"]


def test_rival_writers_of_overlapping_batches_store_each_once(any_url):
    batches = [Batch(sender, n, strips_of(count=3)) for n in range(6) for sender in "ab"]

    def consumer(step):
        for start in range(0, len(batches), step):
            resent = batches[max(start - 1, 0) : start + step]
            files_at(any_url).append(0, batches[0].day, resent + resent[-1:])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(consumer, [2, 3, 5]))
    sent = [each for batch in batches for each in batch.strips["request_id"].to_pylist()]
    assert logged(files_at(any_url).place) == sent


def test_erasure_takes_the_visitors_strips_and_their_unnamed_ones(any_url):
    files = files_at(any_url)
    files.write(strips_of({"anchor_id": "before signing in", "session_id": "s"}))
    batch = Batch(
        "a",
        0,
        strips_of(
            {"anchor_id": "theirs", "visitor_id": "007", "session_id": "s"},
            {"anchor_id": "another's", "visitor_id": "7", "session_id": "s"},
            {"anchor_id": "nobody's"},
        ),
    )
    files.append(0, batch.day, [batch])
    on_its_way = strips_of({"anchor_id": "late", "visitor_id": "007"})
    files.erasures.record("007")
    assert (files.sweep(), files.sweep()) == (2, 0)
    files.append(0, batch.day, [batch, Batch("a", 1, on_its_way)])
    files.write(strips_of({"anchor_id": "a new visit", "visitor_id": "007"} | days_ago(-1)))
    assert logged(files.place, "anchor_id") == ["another's", "nobody's", "a new visit"]


def test_a_session_is_erased_across_midnight_even_after_a_failed_sweep(tmp_path, monkeypatch):
    files, encode = files_at(tmp_path), module._parquet
    for days, visitor in (3, "v"), (2, None), (4, None):
        files.write(strips_of({"session_id": "s", "visitor_id": visitor} | days_ago(days)))
    files.write(strips_of({"session_id": "another"} | days_ago(2)))
    files.erasures.record("v")
    encoders = iter([encode, encode])
    monkeypatch.setattr(module, "_parquet", lambda table: next(encoders)(table))
    with pytest.raises(StopIteration):
        files.sweep()
    monkeypatch.undo()
    files.sweep()
    assert logged(files.place, "session_id") == ["another"]


def test_an_erasure_while_a_file_is_being_written_is_not_missed(tmp_path, monkeypatch):
    files, encode = files_at(tmp_path), module._parquet

    def erase_meanwhile(table):
        monkeypatch.undo()
        files.erasures.record("v")
        files.sweep()
        return encode(table)

    monkeypatch.setattr(module, "_parquet", erase_meanwhile)
    files.write(strips_of({"visitor_id": "v"}, {"visitor_id": "w"}))
    assert logged(files.place, "visitor_id") == ["w"]


def test_an_old_erasure_is_forgotten_only_when_every_region_has_done_it(tmp_path, monkeypatch):
    record = files_at(tmp_path).erasures
    record.record("first")
    record.carry_out("region-west", len)
    waiting = record.record("second")
    assert record.carry_out("region-east", len) == 2
    monkeypatch.setattr(erasures, "_KEPT_SECONDS", -60)
    record.expire()
    assert record.recorded() == [waiting]


def test_small_files_do_not_pile_up_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_MANY_FILES", 3)
    files, moment = files_at(tmp_path), days_ago(0)
    for _ in range(8):
        files.write(strips_of(moment, moment))
    dataset = pyarrow.dataset.dataset(tmp_path / "strips")
    assert (len(dataset.files), dataset.count_rows()) == (3, 16)


def test_sweeping_the_wrong_log_leaves_the_erasure_waiting_for_the_right_one(tmp_path):
    right = files_at(tmp_path, strip_log=str(tmp_path / "elsewhere"))
    right.write(strips_of({"visitor_id": "v"}))
    right.erasures.record("v")
    assert (files_at(tmp_path).sweep(), right.sweep()) == (0, 1)


def test_a_file_that_cannot_be_swept_is_named_and_the_erasure_waits(tmp_path):
    files, moment = files_at(tmp_path), days_ago(0)
    files.write(strips_of({"visitor_id": "v"} | moment))
    day = files.place / f"day={moment['served_at'].date()}"
    day.write("stray.parquet", b"not Parquet at all")
    files.erasures.record("v")
    with pytest.raises(CorruptReleaseError, match=r"stray\.parquet"):
        files.sweep()
    day.remove("stray.parquet")
    assert files.sweep() == 1
