import json

import numpy as np
import pytest
from scipy import stats

from coview.cli.main import main
from coview.lab.experiments.statistics import SampleMoments, compare
from tests.support.logs import MadeUpLogs, run_json


def arms(**shares):
    return ["--arms", json.dumps([{"name": name, "share": x} for name, x in shares.items()])]


def crowd(logs, experiment, arm, visitors, bookers, day=1):
    for number in range(visitors):
        visitor = f"{experiment}-{arm}-{number}"
        logs.strip(day, visitor, experiment=experiment, arm=arm)
        if number < bookers:
            logs.act(day + 0.1, visitor, "book")


def analyze(capsys, logs, *flags):
    return run_json(capsys, "experiment", "analyze", *logs.write(), *flags)


def test_size(capsys):
    flags = ["experiment", "size", "--baseline", 0.048, "--std-dev", 0.26, "--effect", 0.01]
    size = run_json(capsys, *flags, "--daily-visitors", 500_000)
    assert (size["visitors_per_arm"], size["days"]) == (pytest.approx(4.7e6, rel=0.005), 19)
    assert run_json(capsys, *flags, "--power", 0.9)["visitors_per_arm"] > 6e6
    assert main(["experiment", "size", "--baseline", "0.048"]) == 1
    assert "--std-dev" in capsys.readouterr().err


def test_a_feed_that_an_arm_served_is_an_exposure(tmp_path, capsys):
    logs = MadeUpLogs(tmp_path)
    crowd(logs, "x", "control", 20, 5)
    crowd(logs, "x", "rule", 20, 5)
    for visitor, arm in ("reader", "rule"), ("outsider", None):
        logs.strip(1, visitor, experiment=arm and "x", arm=arm, surface="feed", anchor_id=None)
        logs.act(1.1, visitor, "book")
    _, rule = analyze(capsys, logs)["arms"]
    assert rule["visitors"] == 21
    assert rule["per_visitor"]["bookings"]["value"] == pytest.approx(6 / 21)


def test_the_comparison_is_welchs():
    draws = np.random.default_rng(0).poisson([[0.4], [0.3]], (2, 4000))
    first, second = draws[0, :600], draws[1]
    effect = compare(
        *(SampleMoments(len(x), x.mean(), x.var(ddof=1)) for x in (first, second)), 0.05
    )
    expected = stats.ttest_ind(first, second, equal_var=False)
    assert effect.p_value == pytest.approx(expected.pvalue)
    assert (effect.difference.low, effect.difference.high) == pytest.approx(
        expected.confidence_interval()
    )
    assert compare(SampleMoments(50, 0, 0), SampleMoments(50, 0, 0), 0.05) is None


@pytest.mark.parametrize("visitors", [20, 100, 600])
def test_a_small_arm_raises_no_false_alarms(visitors):
    control = SampleMoments(20_000, 0.05, 0.05)
    arms = np.random.default_rng(0).poisson(0.05, (400, visitors))
    effects = [
        compare(SampleMoments(visitors, x.mean(), x.var(ddof=1)), control, 0.05) for x in arms
    ]
    assert np.mean([effect.significant for effect in effects]) < 0.06
    assert min(effect.lift.low for effect in effects) >= -1


def test_the_lift_leaves_out_zero_just_when_the_test_is_significant():
    control = SampleMoments(1000, 0.03, 0.03)
    means = np.linspace(0, 0.07, 71)
    effects = [compare(SampleMoments(1000, mean, mean), control, 0.05) for mean in means]
    assert {(x.significant, x.lift.excludes_zero) for x in effects} == {
        (True, True),
        (False, False),
    }


def test_a_control_with_no_bookings_still_loses(tmp_path, capsys):
    logs = MadeUpLogs(tmp_path)
    crowd(logs, "x", "control", 200, 0)
    crowd(logs, "x", "new", 200, 40)
    assert "raises bookings per visitor: +0.2000 each" in analyze(capsys, logs)["verdict"]


def test_which_bookings_and_visitors_count(tmp_path, capsys):
    logs, new = MadeUpLogs(tmp_path), {"experiment": "x", "arm": "new"}
    crowd(logs, "x", "control", 4, 1)
    for visitor in "early", "regrets", "twice", "delisted", "after", "mixed":
        request_id = logs.strip(2, visitor, anchor="gone", **new)
    logs.strip(2, "by session", session_id="s", **new)
    logs.strip(3, "mixed", experiment="x", arm="control")
    logs.act(2.1, "mixed", "book", request_id=request_id)
    logs.act(1.9, "early", "book")
    logs.act(2.2, "early", "cancel")
    logs.act(2.1, "regrets", "book", check_in="2027-08-01", check_out="2027-08-03")
    logs.act(9, "the host", "cancel", check_in="2027-08-01", check_out="2027-08-03")
    for day, kind in (2.1, "book"), (2.1, "book"), (2.2, "book"), (2.3, "cancel"):
        logs.act(day, "twice", kind)
    logs.act(2.1, "delisted", "book", "gone")
    logs.act(2.1, "", "book", session_id="s")
    logs.act(8, "after", "book")
    clicked = logs.strip(2.5, "twice", **new)
    for listing in 1, 1, 7:
        logs.act(2.6, "twice", listing=listing, request_id=clicked)

    result = analyze(capsys, logs)
    control, treated = result["arms"]
    assert (control["visitors"], treated["visitors"], result["visitors_in_two_arms"]) == (4, 6, 1)
    totals = {name: round(6 * mean["value"]) for name, mean in treated["per_visitor"].items()}
    assert totals == {"bookings": 3, "gross_bookings": 5, "cancellations": 2, "clicks": 1}
    assert treated["effects"]["bookings"]["difference"]["value"] == pytest.approx(1 / 4)
    assert result["sample_ratio"] is None
    assert not result["trustworthy"]


def test_a_lopsided_split_is_not_trusted(tmp_path, capsys):
    logs = MadeUpLogs(tmp_path)
    crowd(logs, "x", "old", 1000, 100)
    crowd(logs, "x", "<new>", 800, 160)
    page = tmp_path / "page.html"
    even = analyze(
        capsys, logs, "--experiment", "x", *arms(old=0.5, **{"<new>": 0.5}), "--html", page
    )
    assert even["sample_ratio"]["mismatch"]
    assert even["verdict"].startswith("Do not trust")
    assert "&lt;new&gt;" in page.read_text()
    meant = analyze(capsys, logs, "--experiment", "x", *arms(old=0.25, **{"<new>": 0.2}))
    assert meant["verdict"].startswith("<new> beats ")
    assert "<new> raises bookings per visitor: +100.0%" in meant["verdict"]


@pytest.mark.parametrize(("bookers_at_half", "found"), [(210, True), (400, False)])
def test_a_lift_that_shrinks_with_its_share_is_interference(
    tmp_path, capsys, bookers_at_half, found
):
    logs = MadeUpLogs(tmp_path)
    crowd(logs, "five", "control", 3800, 760)
    crowd(logs, "five", "new", 200, 80)
    crowd(logs, "half", "control", 1000, 200, day=10)
    crowd(logs, "half", "new", 1000, bookers_at_half, day=10)
    (pair,) = analyze(capsys, logs)["interference"]
    assert (pair["small"]["share"], pair["large"]["share"], pair["found"]) == (0.05, 0.5, found)


def test_two_shares_of_one_treatment_are_compared(tmp_path, capsys):
    logs = MadeUpLogs(tmp_path)
    for arm, visitors, bookers in ("old", 900, 180), ("few", 100, 50), ("many", 1000, 200):
        crowd(logs, "x", arm, visitors, bookers)
    result = analyze(capsys, logs, "--experiment", "x", *arms(old=0.45, few=0.05, many=0.5))
    (pair,) = result["interference"]
    assert (pair["gap"]["value"], pair["found"]) == (pytest.approx(1.5), True)
    assert result["confidence"] == 0.975


@pytest.mark.parametrize(
    ("day", "visitor", "flags", "message"),
    [
        (0, "x-a-0", [], "before the experiment began"),
        (2, "stranger", [], "no visitor of the experiment"),
        (2, "x-a-0", [], "Pass --control with one of: a, b"),
        (2, "x-a-0", ["--experiment", "y"], "no experiment 'y', only x"),
    ],
)
def test_what_cannot_be_analyzed_is_refused(tmp_path, capsys, day, visitor, flags, message):
    logs = MadeUpLogs(tmp_path)
    crowd(logs, "x", "a", 3, 0)
    crowd(logs, "x", "b", 3, 0)
    logs.act(day, visitor, "book")
    assert main(["experiment", "analyze", *logs.write(), *flags]) == 1
    assert message in capsys.readouterr().err


def test_search_results_in_the_log_change_nothing(tmp_path, capsys):
    logs = MadeUpLogs(tmp_path)
    crowd(logs, "x", "control", 20, 5)
    crowd(logs, "x", "other", 20, 8)
    without = analyze(capsys, logs)
    logs.act(9, "x-other-0", "Shown")
    logs.act(9, "x-other-0", "shown", listing="gone")
    assert analyze(capsys, logs) == without
