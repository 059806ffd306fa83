"""One simulated marketplace, with a fault planted in each of its last weeks."""

from datetime import date, timedelta

import numpy as np
import pytest

from tests.support.closed_loop import Site
from tests.support.logs import run_json
from tests.support.twin_days import bookings_lost, days_saved, live_twice


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    site = Site(folder, date(2027, 7, 10), listings=1500, sessions=226 * 90, days=226, seed=3)
    site.browse(45)
    site.build(epochs=4, query_tower=False, ranker=False)
    ends = {}
    for name, days, fault in [
        ("healthy", 14, {}),
        ("stale", 7, {"hears_bookings": False}),
        ("collapse", 7, {"snapshot": site.collapsed()}),
    ]:
        site.serve(days, **fault)
        ends[name] = site.simulation.today - timedelta(1)
    site.browse(143)
    site.serve(10)
    flags = [*site.write(), "--reviews", folder / "reviews.parquet", "--html", folder / "page.html"]
    return flags, ends


def test_a_healthy_week_breaks_nothing(history, capsys):
    flags, ends = history
    report = run_json(capsys, "report", *flags, "--until", ends["healthy"])
    statuses = [guardrail["status"] for guardrail in report["guardrails"].values()]
    assert report["ok"]
    assert statuses.count("ok") >= 8


def test_a_stale_calendar_is_flagged(history, capsys):
    flags, ends = history
    report = run_json(capsys, "report", *flags, "--until", ends["stale"], status=3)
    assert report["broken"] == ["booked_homes_shown"]


def test_a_collapse_of_popularity_is_flagged(history, capsys):
    flags, ends = history
    report = run_json(capsys, "report", *flags, "--until", ends["collapse"], status=3)
    assert set(report["broken"]) - {"host_gini"} == {"top_1_percent_share"}


def test_a_change_of_season_is_flagged_and_the_explore_slot_is_priced(history, capsys):
    flags, _ = history
    report = run_json(capsys, "report", *flags, status=3)
    assert "population_stability" in report["broken"]
    assert report["drift"][0]["feature"] == "market"
    found = report["exploration"]
    assert found["cost"]["slots"] > 1000
    assert found["gain"]["days_without"]["value"] >= found["gain"]["days"]["value"] > 0
    page = flags[-1].read_text()
    assert "Broken: " in page
    assert "<script" not in page
    assert "://" not in page


def test_twin_days_differ_in_nothing_but_the_slot(tmp_path):
    site = Site(tmp_path, date(2027, 3, 1), listings=500, sessions=500, days=2, booking_rate=0.4)
    site.know_tastes()
    bookings, hosts = live_twice(site, 2, explore_slots=0)
    assert bookings.min() > 50
    assert (bookings_lost(bookings), days_saved(hosts)) == ((0, 0, 0), (0, 0, 0))
    # Half of the hosts are booked on their first day, and only with the slot.
    hosts = np.zeros((100, 3, 30))
    hosts[:50, 0], hosts[50:, :2, 0] = 1, 1
    assert days_saved(hosts) == pytest.approx((15, 12, 18), abs=0.4)
