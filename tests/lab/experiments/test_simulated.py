"""Experiments on simulated travellers, where the truth is known."""

from collections import Counter
from dataclasses import asdict
from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from coview.core.strip.arms import Assignment
from coview.core.strip.settings import ExperimentSettings
from coview.lab.experiments.statistics import SampleMoments, compare
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.simulation import Simulation
from tests.support.closed_loop import Site
from tests.support.logs import run_json

END = date(2027, 3, 1)
ARMS = [{"name": "none", "share": 0.5, "strip": False}, {"name": "strip", "share": 0.5}]


def run_experiment(site, capsys):
    site.serve(1, experiment=ExperimentSettings(experiment="x", arms=ARMS))
    result = run_json(capsys, "experiment", "analyze", *site.write())
    assert (result["control"], result["trustworthy"]) == ("none", True)
    return result["arms"][1]["effects"]


def bookings_of(days):
    """By visitor."""
    log = pa.concat_tables(days).to_pydict()
    booked = Counter(dict.fromkeys(log["visitor_id"], 0))
    booked.update(x for x, y in zip(log["visitor_id"], log["kind"], strict=True) if y == "book")
    return booked


def effect_of(experiment, with_strip, without):
    """Given what each visitor would book in either arm."""
    arm_of = Assignment(ExperimentSettings(experiment=experiment, arms=ARMS)).arm_of
    treated = np.array([arm_of(visitor).strip for visitor in without])
    bookings = np.array([(with_strip[visitor], count) for visitor, count in without.items()])
    arms = bookings[treated, 0], bookings[~treated, 1]
    return compare(*(SampleMoments(len(x), x.mean(), x.var(ddof=1)) for x in arms), 0.05)


def test_one_in_twenty_tests_of_nothing_is_significant():
    simulation = Simulation(
        SimulationSettings(listings=400, sessions=4000, days=30, search_results=False), END
    )
    booked = bookings_of(simulation.run())
    significant = sum(effect_of(str(n), booked, booked).significant for n in range(1000))
    assert 33 <= significant <= 69  # 99% of runs


def test_a_planted_lift_is_covered_by_its_interval(tmp_path, capsys):
    """Within one day the same travellers come with the same luck, whatever the strip does. So the
    truth is known for each, and one marketplace can be dealt into arms many times."""
    world = {"listings": 750, "sessions": 1500, "days": 1, "booking_rate": 0.3}
    everyone, nobody, split = (
        Site(tmp_path / name, END, undecided_share=1, **world) for name in "abc"
    )
    for site in everyone, split:
        site.know_tastes()
    nobody.browse(1)
    everyone.serve(1)
    with_strip, without = bookings_of(everyone.days), bookings_of(nobody.days)
    truth = with_strip.total() / without.total() - 1
    assert truth > 0.05

    lifts = [effect_of(str(n), with_strip, without).lift for n in range(400)]
    assert 367 <= sum(lift.low < truth < lift.high for lift in lifts) <= 392  # 99.7% of runs
    # The arms of a real test take some of each other's homes, and differ in nothing else.
    found = run_experiment(split, capsys)["bookings"]["lift"]
    assert found == pytest.approx(asdict(effect_of("x", with_strip, without).lift), abs=0.03)
    assert found["low"] < truth < found["high"]


def test_a_strip_that_only_moves_bookings_gets_clicks_and_no_lift(tmp_path, capsys):
    site = Site(
        tmp_path, END, listings=750, sessions=1500, days=1, booking_rate=0.4, undecided_share=0
    )
    site.know_tastes()
    effects = run_experiment(site, capsys)
    assert effects["clicks"]["difference"]["low"] > 0.3
    assert not effects["bookings"]["significant"]
    assert effects["bookings"]["lift"]["high"] < 0.2
