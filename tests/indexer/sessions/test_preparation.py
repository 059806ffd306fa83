from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, date, datetime, timedelta
from multiprocessing import get_context

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coview.core.days import day_of
from coview.indexer.inputs.read import read_interactions
from coview.indexer.inputs.settings import ReadingSettings
from coview.indexer.sessions import preparation
from coview.indexer.sessions.preparation import prepare_sessions
from coview.indexer.sessions.sessions import NO_ROW
from coview.indexer.settings import SessionSettings
from coview.indexer.workers import Workers
from tests.support.sessions import as_lists

NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)
MINUTE, WEEK = 60, 7 * 86_400


def seen(visitor, listing, seconds=0, kind="view", **more):
    moment = NOW + timedelta(seconds=seconds)
    return {
        "visitor_id": visitor,
        "listing_id": str(listing),
        "timestamp": moment,
        "kind": kind,
    } | more


@pytest.fixture
def prepare(tmp_path):
    def prepare(rows, **options):
        names = {name for row in rows for name in row}
        file = tmp_path / "log.parquet"
        pq.write_table(pa.table({name: [row.get(name) for row in rows] for name in names}), file)
        with read_interactions([file], pa.array(map(str, range(20))), ReadingSettings()) as log:
            return prepare_sessions(log, SessionSettings(), **options)

    return prepare


def test_a_session_ends_after_thirty_idle_minutes_or_at_a_booking(prepare):
    trip = {"check_in": date(2026, 7, 1), "check_out": date(2026, 7, 4), "guests": 3}
    rows = [
        seen("a", 1),
        seen("b", 7, 5),
        seen("a", 1, 10),
        seen("a", 2, 29 * MINUTE, "save"),
        seen("a", 9, 30 * MINUTE, "dislike"),
        seen("a", 3, 60 * MINUTE, **trip),
        seen("a", 4, 61 * MINUTE),
        seen("a", 3, 62 * MINUTE, "book"),
        seen("a", 5, 63 * MINUTE),
        seen("a", 3, 64 * MINUTE, "cancel"),
    ]
    sessions, _ = prepare(rows[::-1])

    assert as_lists(sessions) == [[7], [1, 2], [3, 4, 3], [5]]
    assert sessions.booked.tolist() == [NO_ROW, NO_ROW, 3, NO_ROW]
    assert sessions.times[2] == NOW.timestamp() + 62 * MINUTE
    assert sessions.check_ins.tolist() == [0, 0, day_of(trip["check_in"]), 0]
    assert (sessions.nights[2], sessions.guests[2]) == (3, 3)
    assert sessions.visitors[0] != sessions.visitors[1] == sessions.visitors[3]


def test_a_supplied_session_is_taken_as_given(prepare):
    rows = [seen("a", 1, 0, "book"), seen(None, 2, 3 * 3600), seen("a", 3, 4 * 3600)]
    sessions, _ = prepare([row | {"session_id": "s"} for row in rows] + [seen("a", 4, 60)])

    assert as_lists(sessions) == [[4], [1, 2, 3]]
    assert sessions.booked.tolist() == [NO_ROW, 1]


def test_with_no_times_the_file_gives_the_order(prepare):
    rows = [("z", 5), ("y", 3), ("z", 1), ("x", 2), ("y", 0), *[("w", n % 20) for n in range(150)]]
    sessions, _ = prepare([{"session_id": name, "listing_id": str(row)} for name, row in rows])

    assert as_lists(sessions[:3]) == [[5, 1], [2], [3, 0]]
    assert sessions.lengths[3] == 150
    assert not sessions.timed
    assert (sessions.weights == 1).all()


def test_only_long_and_hurried_sessions_are_crawlers(prepare):
    paces = {"crawler": (101, 1), "short": (100, 1), "patient": (102, 2)}
    rows = [seen(who, n % 20, n * gap) for who, (views, gap) in paces.items() for n in range(views)]
    sessions, report = prepare(rows)

    assert sessions.lengths.tolist() == [100, 102]
    assert (report["crawler_sessions"], report["crawler_interactions"]) == (1, 101)


def test_times_in_whole_minutes_accuse_nobody_of_crawling(prepare):
    sessions, _ = prepare([seen("a", n % 20, n // 5 * MINUTE) for n in range(150)])
    assert sessions.lengths.tolist() == [150]


def test_sessions_fade_and_leave_the_window_but_for_last_years_season(prepare):
    ages = [53, 50, 40, 27, 24, 8, 0]
    rows = [seen("a", number, -age * WEEK) for number, age in enumerate(ages)]
    sessions, report = prepare(rows)

    assert sessions.rows.tolist() == [1, 4, 5, 6]
    assert sessions.weights.tolist() == [0.5, 0.125, 0.5, 1]
    assert report["sessions_outside_window"] == 3
    assert len(prepare(rows, window=False)[0]) == len(ages)


def test_a_wrong_clock_does_not_push_the_log_out_of_the_window(prepare):
    sessions, report = prepare([seen(f"v{n}", 1) for n in range(200)] + [seen("a", 2, 500 * WEEK)])
    assert (len(sessions), report["sessions_outside_window"]) == (200, 1)


def test_a_log_with_no_views_has_no_sessions(prepare):
    assert len(prepare([seen("a", 1, kind="dislike")])[0]) == 0


def test_partitions_in_other_processes_give_the_same_sessions(prepare, monkeypatch):
    draws = np.random.default_rng(0).integers([40, 20, 300], size=(2000, 3)).tolist()
    rows = [seen(f"v{who}", row, when * 600, "view" if row else "book") for who, row, when in draws]
    whole, report = prepare(rows)

    monkeypatch.setattr(preparation, "PARTITION_INTERACTIONS", 300)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        parts, parts_report = prepare(rows, workers=Workers(executor=pool))
    np.testing.assert_equal(vars(parts), vars(whole))
    assert parts_report == report
