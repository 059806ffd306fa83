import json
import os
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest
import yaml
from filelock import FileLock
from platformdirs import user_cache_path
from prometheus_client import REGISTRY

from tests.support.kubernetes import CHART

ALERTS, DASHBOARD = CHART / "monitoring/alerts.yaml", CHART / "monitoring/dashboard.json"
CALLS = "coview_request_duration_seconds"
STRIP = 'method="GetSimilarListings"'

# For each alert, series a minute apart: in trouble, and just short of it.
CASES = {
    "CoviewRegionDown": ({"coview_ready": "1x30 _x30"}, {"coview_ready": "1x59 0"}),
    "CoviewCalendarStale": (
        {"coview_calendar_stale": "1x60", "coview_ready": "1x60"},
        {"coview_calendar_stale": "0x59 1", "coview_ready": "1x60"},
    ),
    "CoviewCallsFailing": (
        {f'{CALLS}_count{{code="OK"}}': "0+98x60", f'{CALLS}_count{{code="INTERNAL"}}': "0+2x60"},
        {f'{CALLS}_count{{code="OK"}}': "0+50x60", f'{CALLS}_count{{code="NOT_FOUND"}}': "0+9x60"},
    ),
    "CoviewOverloaded": tuple(
        {f'{CALLS}_count{{code="OK"}}': ok, f'{CALLS}_count{{code="RESOURCE_EXHAUSTED"}}': "0+2x60"}
        for ok in ("0+98x60", "0+998x60")
    ),
    "CoviewSlowStrips": tuple(
        {
            f'{CALLS}_bucket{{{STRIP},le="0.025"}}': quick,
            f'{CALLS}_bucket{{{STRIP},le="0.5"}}': "0+1000x60",
            f'{CALLS}_bucket{{{STRIP},le="+Inf"}}': "0+1000x60",
        }
        for quick in ("0+950x60", "0+995x60")
    ),
    "CoviewShortStrips": tuple(
        {"coview_short_strips_total": short, "coview_eligible_listings_count": "0+100x60"}
        for short in ("0+30x60", "0+20x60")
    ),
    "CoviewConsumerBehind": tuple(
        {"coview_consumer_lag_events": lag} for lag in ("20000x60", "0x57 20000x2")
    ),
    "CoviewDeadLetters": tuple({"coview_dead_letters_total": n} for n in ("0x55 1x4", "0 1x59")),
    "CoviewExportOld": tuple(
        {"coview_export_age_seconds": age, "coview_kafka_retention_seconds": "600000x60"}
        for age in ("310000x60", "290000x60")
    ),
    "CoviewReleaseRefused": tuple({"coview_release_refused": n} for n in ("1x60", "1x30 0x29")),
    "CoviewStripsNotLogged": (
        {"coview_strips_dropped_total": "0x60", "coview_strip_archive_failures_total": "0+1x60"},
        {"coview_strips_dropped_total": "7x60"},
    ),
    "CoviewVisitorsNotStored": tuple(
        {"coview_visitor_failures_total": n} for n in ("0+1x60", "0x50 1x9")
    ),
    "CoviewHousekeepingFailing": tuple(
        {"coview_housekeeping_failures_total": n} for n in ("0+1x60", "0x50 1x9")
    ),
}


@pytest.fixture(scope="module")
def promtool():
    """conda-forge's Prometheus lacks it, so Debian's is unpacked unless one is installed.

    apt is given lists and a cache of its own, and so needs neither root nor an earlier update.
    """
    folder = user_cache_path("coview") / "programs" / "promtool"
    binary = Path(shutil.which("promtool") or folder / "usr/bin/promtool")
    (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not binary.exists():
            if not shutil.which("apt-get"):
                give_up = pytest.fail if os.environ.get("CI") else pytest.skip
                give_up("it needs apt, or else promtool, which comes with Prometheus")
            own = ["-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
            subprocess.run(["apt-get", *own, "update"], check=True)
            # It has had a package of its own since Debian 13.
            download = partial(subprocess.call, cwd=folder)
            names = "promtool", "prometheus"
            assert any(download(["apt-get", *own, "download", name]) == 0 for name in names)
            subprocess.run(["dpkg-deb", "--extract", max(folder.glob("*.deb")), folder], check=True)

    def run(*words):
        done = subprocess.run([binary, *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def rules():
    return {
        rule["alert"]: rule for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    }


def in_region(series, region):
    name, _, labels = series.rstrip("}").partition("{")
    return f'{name}{{region="{region}",{labels}}}'


def test_alerts_and_dashboard_with_promtool(promtool, tmp_path):
    each_alert_fires_for_the_troubled_region_alone(promtool, tmp_path)
    the_dashboards_queries_parse(promtool, tmp_path)


def each_alert_fires_for_the_troubled_region_alone(promtool, tmp_path):
    tests = []
    for alert, rule in rules().items():
        regions = zip(("east", "west"), CASES[alert], strict=True)
        summary = rule["annotations"]["summary"].replace("{{ $labels.region }}", "east")
        fired = {"exp_labels": rule["labels"] | {"region": "east"}}
        fired["exp_annotations"] = {"summary": summary}
        series = [
            {"series": in_region(name, region), "values": values}
            for region, case in regions
            for name, values in case.items()
        ]
        check = {"alertname": alert, "eval_time": "60m", "exp_alerts": [fired]}
        tests.append({"interval": "1m", "input_series": series, "alert_rule_test": [check]})
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    promtool("test", "rules", tmp_path / "test.json")


def the_dashboards_queries_parse(promtool, tmp_path):
    panels = json.loads(DASHBOARD.read_text())["panels"]
    queries = [
        each["expr"].replace("$__rate_interval", "1m") for p in panels for each in p["targets"]
    ]
    group = {
        "name": "panels",
        "rules": [{"record": f"q{n}", "expr": q} for n, q in enumerate(queries)],
    }
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [group]}))
    promtool("check", "rules", tmp_path / "rules.json")


def test_alerts_and_panels_read_metrics_that_exist_and_alerts_have_remedies():
    import coview.consumer.events
    import coview.consumer.strips
    import coview.consumer.visitors
    import coview.server.worker  # noqa: F401

    used = re.findall(r"coview_\w+", ALERTS.read_text() + DASHBOARD.read_text())
    known = {family.name for family in REGISTRY.collect()}
    assert {re.sub("_(bucket|count|total)$", "", name) for name in used} <= known
    runbook = (CHART.parent / "docs/operations.md").read_text()
    assert [alert for alert in rules() if alert not in runbook] == []
