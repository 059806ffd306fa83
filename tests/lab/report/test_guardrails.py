"""Made-up logs of five weeks. Days 28 to 34 are the report's."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coview.cli.main import main
from coview.lab.report.drift import stability
from coview.lab.report.exposure import gini
from coview.lab.report.newcomers import HostWaits
from coview.storage.strips.files import StripFiles
from coview.storage.strips.log import STRIPS
from coview.storage.strips.settings import StripFileSettings
from tests.support.catalogue import home, homes
from tests.support.logs import START, MadeUpLogs, run_json

STAY = {"check_in": date(2027, 8, 1), "check_out": date(2027, 8, 4)}


@pytest.fixture
def report(capsys, monkeypatch):
    monkeypatch.setattr("coview.reporting.page.draw", lambda plot: "")  # Drawing is slow.

    def run(logs, *flags, status=0):
        page = ["--html", logs.folder / "page.html", "--today", START.date()]
        return run_json(capsys, "report", *logs.write(), *page, *flags, status=status)

    return run


def test_with_strips_alone_the_rest_says_what_it_needs(tmp_path, report):
    logs = MadeUpLogs(tmp_path)
    logs.strip(1, "a")
    logs.strip(1, "feed", anchor_id=None)
    logs.strip(1, "no strip", shown=(), count=0)
    found = report(logs)
    guardrails = found["guardrails"]
    assert found["strips"] == 1
    assert (guardrails["eligible_median"]["value"], guardrails["eligible_median"]["status"]) == (
        19,
        "not judged",
    )
    for name, need in (
        ("cancellations", "cancel"),
        ("review_score", "--reviews"),
        ("host_gini", "host_id"),
    ):
        assert guardrails[name]["status"] == "not measured"
        assert need in guardrails[name]["needs"]
    assert report(logs, "--limits", '{"eligible_median": 20}', status=3)["broken"] == [
        "eligible_median"
    ]


def test_a_report_that_can_judge_nothing_does_not_pass(tmp_path, report):
    logs = MadeUpLogs(tmp_path)
    logs.act(1, "a")
    assert report(logs, status=4)["ok"] is False
    assert "No guardrail could be judged" in (tmp_path / "page.html").read_text()


def test_a_log_that_ended_weeks_ago_does_not_pass_for_this_week(tmp_path, report):
    logs = MadeUpLogs(tmp_path)
    logs.strip(1, "a")
    assert report(logs, "--today", "2027-05-09")["ok"]
    assert report(logs, "--today", "2027-05-10", status=4)["ended"] == "2027-05-02"
    assert report(logs, "--today", "2027-05-10", "--until", "2027-05-02")["ok"]


def test_old_bookings_do_not_vouch_for_the_calendar_of_this_week(tmp_path, report):
    logs = MadeUpLogs(tmp_path)
    logs.act(1, "a", "book", **STAY)
    logs.strip(30, "b", **STAY)
    assert report(logs)["guardrails"]["booked_homes_shown"]["status"] == "not measured"


def test_a_new_surface_is_no_fault_of_the_listing_page(tmp_path, report):
    logs = MadeUpLogs(tmp_path)
    for visitor in range(350):
        logs.strip(visitor / 10, visitor, (visitor % 20,))
    for visitor in range(100):
        logs.strip(34, visitor, (), eligible_count=0, surface="nearby_destinations")
    assert report(logs)["strips"] == 70
    assert "no click is known" in (tmp_path / "page.html").read_text()
    nearby = report(logs, "--surface", "nearby-destinations", status=3)
    assert (nearby["strips"], nearby["broken"]) == (100, ["eligible_median"])


def test_a_limit_that_could_not_be_broken_is_not_said_to_hold(tmp_path, report):
    logs = MadeUpLogs(tmp_path)
    for visitor in range(350):
        logs.strip(visitor / 10, visitor, (visitor % 20,), eligible_count=visitor % 10)
    assert report(logs)["guardrails"]["eligible_first_percentile"]["status"] == "not judged"


def test_a_bad_week_for_guests(tmp_path, report):
    logs = MadeUpLogs(tmp_path, [home(n, latitude=38 + n / 111.2, longitude=-9) for n in range(20)])
    for visitor in range(700):
        day, bad = visitor / 20, visitor >= 560
        logs.strip(day, visitor, eligible_count=4 if bad else 40, calendar_age=90 * bad)
        logs.act(day, visitor, listing=0)
        logs.act(day + 0.01, visitor, "book", 5 if bad else 1, score=3 if bad else 4 + visitor % 2)
        if visitor % (2 if bad else 20) == 0:
            logs.act(day + 0.02, visitor, "cancel", 5 if bad else 1)
    assert report(logs, "--until", START.date() + timedelta(27))["ok"]
    found = report(logs, status=3)
    assert set(found["broken"]) == {
        *("stale_strips", "eligible_median", "eligible_first_percentile"),
        *("cancellations", "review_score", "anchor_to_booked_km"),
    }
    assert found["guardrails"]["anchor_to_booked_km"]["value"] == 5


def test_only_slots_on_nights_that_were_booked_at_the_time_count(tmp_path, report):
    logs = MadeUpLogs(tmp_path)
    for listing in 1, 2, 3, 4:
        logs.act(1, listing, "book", listing, **STAY)
    logs.act(2, 4, "cancel", 4)
    logs.act(3, 0)
    logs.strip(0.5, "before", (1, 2, 3), **STAY)
    logs.strip(1.0001, "a moment after", (1, 2, 3), **STAY)
    logs.strip(
        3,
        "arrives as they leave",
        (1, 2, 3),
        check_in=STAY["check_out"],
        check_out=date(2027, 8, 9),
    )
    logs.strip(3, "cancelled", (4,), **STAY)
    assert report(logs)["guardrails"]["booked_homes_shown"]["value"] == 0
    logs.strip(3, "misled", (1, 2, 3, 4, 5), **STAY)
    assert report(logs, status=3)["guardrails"]["booked_homes_shown"]["value"] == 3 / 15


def test_a_collapse_is_flagged_with_no_baseline_but_one_narrow_trip_is_not(tmp_path, report):
    for name, status in ("narrow", 0), ("collapsed", 3):
        logs = MadeUpLogs(tmp_path / name, homes(1000))
        for visitor in range(500):
            trip = {"guests": 1 + visitor % 50, "eligible_count": 300} if status else {}
            logs.strip(1, visitor, range(10), anchor=visitor, **trip)
        assert report(logs, status=status)["guardrails"]["top_1_percent_share"]["value"] == 1


def test_random_slots_are_weighted_within_their_pool_and_priced(tmp_path, report):
    joined = [home(n, host_id=str(n), host_since=START.date()) for n in (2, 3)]
    logs = MadeUpLogs(tmp_path, [*homes(2), *joined])

    def drawn(visitor, probability, **more):
        slots = {"explore": [False, True], "probabilities": [1, probability]}
        return logs.strip(4, visitor, session_id=visitor, **slots | more)

    logs.act(0, "first")
    drawn("a", 1 / 10)
    logs.act(4, "a", listing=2, request_id=drawn("a", 1 / 10))  # After a refresh.
    logs.act(4.1, "a", "book", 2)
    for visitor in "bc":
        logs.act(4, visitor, listing=1, request_id=drawn(visitor, 1 / 45))
        logs.act(4.1, visitor, "book", 1)
    logs.act(4, "d", listing=2, request_id=drawn("d", 1 / 500, explore_all=True))
    logs.act(20, "last")

    found = report(logs)["exploration"]
    cold, everything = (each for each in found["estimates"] if each["homes"] == "all")
    assert (cold["draws"], cold["click_rate"]["value"]) == (3, pytest.approx(0.1))
    assert (everything["click_rate"]["value"], everything["booking_rate"]["value"]) == (1, 0)
    lost, share = found["cost"]["lost"], found["cost"]["lost_share"]
    assert (lost["value"], share["value"]) == (1 / 4, 1 / 3)
    assert share["low"] < 0 < share["high"]
    # One of two hosts waited 4 of 20 days, and would have waited them all.
    saved = found["gain"]["days_saved"]
    assert (found["gain"]["days"]["value"], saved["value"], saved["low"]) == (12, 8, 0)


def test_new_hosts_who_wait_longer_than_earlier_ones(tmp_path, report):
    days = [1] * 40 + [36] * 40
    hosts = [
        home(n, host_id=str(n), host_since=START.date() + timedelta(x)) for n, x in enumerate(days)
    ]
    logs = MadeUpLogs(tmp_path, hosts)
    logs.act(0, "first")
    for number, day in enumerate(days):
        logs.act(day + (20 if day > 1 else 5) + number % 3, number, "book", number)
    logs.act(69.9, "last")
    wait = report(logs, status=3)["guardrails"]["new_host_days_to_first_booking"]
    assert (wait["status"], round(wait["value"]), round(wait["baseline"]["value"])) == (
        "broken",
        21,
        6,
    )


def test_the_arithmetic():
    assert gini(np.array([5, 5, 5, 5])) == 0
    assert gini(np.array([0, 0, 0, 8])) == 0.75
    psi = stability(np.array([5e6, 5e6]), np.array([2e6, 8e6])).value
    assert psi == pytest.approx(0.3 * np.log(4), rel=1e-3)
    rng = np.random.default_rng(0)
    assert max(stability(*rng.multinomial(60, [0.1] * 10, 2)).low for _ in range(300)) < 0.25
    # The host who was followed for two days says nothing of the later ones.
    waits = HostWaits(np.arange(3), np.array([2.0, 4, 10]), np.array([False, True, False]))
    assert waits.mean(10).value == 4 + 6 / 2


def test_logs_that_cannot_be_read_are_refused(tmp_path, capsys):
    logs = MadeUpLogs(tmp_path)

    def refusal():
        assert main(["report", *logs.write(), "--html", str(tmp_path / "page.html")]) == 1
        return capsys.readouterr().err

    assert "nothing to report on" in refusal()
    logs.strip(1, "a")
    logs.write()
    (file,) = tmp_path.glob("store/strips/*/*.parquet")
    pq.write_table(
        pq.ParquetFile(file).read().replace_schema_metadata({"coview_format": "99"}), file
    )
    assert "newer coview" in refusal()
    file.write_bytes(b"half a file")
    assert file.name in refusal()


def test_a_strip_log_in_object_storage(tmp_path, report, s3_url):
    logs = MadeUpLogs(tmp_path)
    logs.strip(1, "a")
    logs.strip(2, "b")
    StripFiles(StripFileSettings(store=s3_url)).write(pa.Table.from_pylist(logs.strips, STRIPS))
    logs.strips.clear()
    assert report(logs, "--strip-log", f"{s3_url}/strips")["strips"] == 2


def test_pinned_slots_are_not_the_models_work(tmp_path, report):
    logs = MadeUpLogs(tmp_path, homes(100))
    for visitor in range(200):
        shown = visitor % 99 + 1, 0, (visitor + 50) % 99 + 1
        slots = {"promoted": [False, True, False], "explore": [False, False, True]}
        request_id = logs.strip(1, visitor, shown, anchor=(visitor + 7) % 100, **slots)
        for listing in [0] * (visitor < 100) + [shown[0]] * (visitor < 20):
            logs.act(1.1, visitor, listing=listing, request_id=request_id)
            logs.act(1.2, visitor, "book", listing)
    logs.strip(1.3, "last", ())
    found = report(logs)
    assert found["pinned"] == {"slots": 200, "share": 1 / 3, "clicks": 100, "bookings": 100}
    assert found["days"][0]["click_rate"] == pytest.approx(20 / 201)
    assert found["guardrails"]["top_1_percent_share"]["value"] < 0.02
    assert found["exploration"]["cost"]["ranked"]["value"] == pytest.approx(0.1)


def test_a_booking_counts_against_the_dates_offered_and_not_against_a_hotel(tmp_path, report):
    logs = MadeUpLogs(tmp_path, [*homes(4), home("hotel", identical_units=20)])
    for listing in 1, 2, 3, "hotel":
        logs.act(1, f"guest of {listing}", "book", listing, **STAY)
    logs.strip(1.5, "a", (1, 2, 3, "hotel"), shifts=[3, -3, 2, 0], **STAY)
    assert report(logs)["guardrails"]["booked_homes_shown"]["details"]["slots"] == 1


def test_a_log_with_none_of_the_newer_columns_is_read(tmp_path, report):
    logs = MadeUpLogs(tmp_path)
    logs.act(1, "b", "book", 1, **STAY)
    logs.act(1.6, "a", request_id=logs.strip(1.5, "a", **STAY))
    logs.write()
    (file,) = tmp_path.glob("store/strips/*/*.parquet")
    newer = ["nightly_prices", "total_prices", "currencies", "shifts", "promoted", "rules", "where"]
    pq.write_table(pq.ParquetFile(file).read().drop_columns(newer), file)
    found = report(logs)
    assert (found["pinned"], found["days"][0]["click_rate"]) == (None, 1)
    assert found["guardrails"]["booked_homes_shown"]["details"]["slots"] == 1
